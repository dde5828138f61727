import type { Start } from "../../domain/change.js";
import type { JsonObject } from "../../domain/json.js";
import type { Prompt } from "../../domain/plugin.js";
import { type PinnedRunner, settingOfType } from "../../domain/runner-agent.js";
import type { RunContext } from "../../engine/context.js";
import { briefingOf } from "../briefing.js";

/** What a runner's run may be started with, beside its messages. */
export type Opening = {
  prompt?: Prompt;
  /** In place of messages. */
  event?: JsonObject;
  conversation_id?: string;
  /** The prompt that is pulled and every event are kept in the journal. */
  debug?: boolean;
};

const KEY = "runner/opening";

/** The types of a debug run's facts. */
export const TRACE = { prompt: "runner.prompt", event: "runner.event" };

export function openingFact(opening: Opening): Start["facts"][number] {
  return { key: KEY, type: "runner.opening", data: opening };
}

export function openingOf(context: RunContext): Opening {
  return context.peek(KEY)?.data ?? {};
}

export function trace(context: RunContext, type: string, data: JsonObject): void {
  if (openingOf(context).debug) void context.append({ facts: [{ run_id: context.run.id, type, data }] });
}

export const eventIdOf = (runId: string) => runId.replace(/^run/, "evt");

/** A prompt that came with the run wins, even an empty one. A bare event has none. */
export function promptOf(context: RunContext, runner: PinnedRunner): Prompt {
  const { prompt, event } = openingOf(context);
  const { instructions } = briefingOf(context);
  if (prompt) return prompt;
  if (instructions !== undefined) return instructions ? [{ role: "system", content: instructions }] : [];
  return event ? [] : ((settingOfType(runner, "prompt-editor") ?? []) as Prompt);
}
