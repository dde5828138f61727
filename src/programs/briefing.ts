import type { Start } from "../domain/change.js";
import { invariant } from "../domain/errors.js";
import type { FactBody } from "../domain/fact.js";
import type { MessageRecord } from "../domain/message.js";
import type { RunRecord } from "../domain/run.js";
import type { RunContext } from "../engine/context.js";
import { EVERYTHING } from "../store/store.js";
import { messageOfFact, threadHistory } from "./agent/history.js";
import type { Runtime } from "./runtime.js";

/** What a parent tells a child run beside its input. */
export type Briefing = {
  /** In place of the agent's own. */
  instructions?: string;
  /** The child joins its parent's conversation after this many of the parent's own messages. None is copied. */
  after_messages?: number;
};

const KEY = "briefing";

export function briefingFact(briefing: Briefing): Start["facts"][number] {
  return { key: KEY, type: KEY, data: briefing };
}

export function briefingOf(context: RunContext): Briefing {
  return context.peek(KEY)?.data ?? {};
}

/** The messages from before a run's own: its thread's earlier turns, or the conversation that it joined. */
export function earlierMessages(runtime: Runtime, context: RunContext): Promise<MessageRecord[]> {
  return before(runtime, context.run, context.peek(KEY));
}

async function before(runtime: Runtime, run: RunRecord, briefing: FactBody | undefined): Promise<MessageRecord[]> {
  const reader = runtime.store.in(run.workspace_id);
  if (run.thread_id !== null) {
    return run.turn > 0 ? threadHistory(reader, runtime.limits, run.thread_id, run.turn) : [];
  }
  const { after_messages }: Briefing = briefing?.data ?? {};
  if (after_messages === undefined || run.parent_id === null) return [];
  const parent = await reader.run(run.parent_id);
  invariant(parent, `${run.parent_id} is not in the store`);
  const facts = await reader.journal(parent.id, 0, EVERYTHING.limit);
  const own = facts.filter(({ type }) => type === "message").slice(0, after_messages);
  const parentBriefing = facts.find(({ key }) => key === KEY);
  return [...(await before(runtime, parent, parentBriefing)), ...own.map(messageOfFact)];
}
