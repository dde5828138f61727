import type { FactBody } from "../domain/fact.js";
import type { RunContext } from "../engine/context.js";

/** Adds a fact to the next commit. False, and nothing is added, if this is a replay and the journal has it. */
export function noteOnce(context: RunContext, key: string, fact: FactBody): boolean {
  if (context.peek(key)) return false;
  void context.append({ facts: [{ run_id: context.run.id, key, ...fact }] });
  return true;
}
