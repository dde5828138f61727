import type { Pinned } from "../domain/change.js";
import type { Message } from "../domain/message.js";
import type { ChildSpec } from "../engine/context.js";
import { agentInput } from "./agent/history.js";
import { type Briefing, briefingFact } from "./briefing.js";

/** The child run of a pinned agent, whether it is a sub-agent, a seat or a workflow's node. */
export function agentChild(name: string, definition: Pinned, messages: Message[], briefing?: Briefing): ChildSpec {
  const input = [...(briefing ? [briefingFact(briefing)] : []), ...agentInput(messages)];
  return { kind: "agent", agent: name, definition, input };
}
