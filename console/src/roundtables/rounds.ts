import type { Fact } from "../../../src/domain/fact.ts";
import { isJsonObject, parseJson } from "../../../src/domain/json.ts";
import type { RoundtableStart, TurnEnd, TurnStart } from "../../../src/domain/roundtable.ts";

export type Turn = TurnStart & Partial<TurnEnd> & { at: string; ended_at?: string };

/** A roundtable's run, as its journal tells it. */
export function sittingOf(facts: readonly Fact[]) {
  const turns = new Map<unknown, Turn>();
  for (const { type, data, at } of facts) {
    const begun = turns.get(data.child_run_id);
    if (type === "turn.started") turns.set(data.child_run_id, { ...(data as TurnStart), at });
    if (type === "turn.ended" && begun) Object.assign(begun, data, { ended_at: at });
  }
  const rounds = new Map<number, Turn[]>();
  for (const turn of turns.values()) {
    if (turn.role !== "reporter") rounds.set(turn.round, [...(rounds.get(turn.round) ?? []), turn]);
  }
  const asked = facts.filter(({ type, data }) => type === "message" && data.role === "user");
  return {
    table: facts.find(({ type }) => type === "roundtable.started")?.data as RoundtableStart | undefined,
    task: asked.map(({ data }) => String(data.content)).join("\n\n"),
    rounds: [...rounds],
    reporter: [...turns.values()].findLast(({ role }) => role === "reporter"),
  };
}

/** A manager answers in JSON. One that is a plugin may answer anything, which is then given as it is. */
export function wordPick(text: string): string {
  try {
    const pick = parseJson(text.replace(/^\s*```(?:json)?|```\s*$/g, ""));
    if (!isJsonObject(pick) || !Array.isArray(pick.next)) return text;
    if (pick.next.length === 0) return "Ends the table.";
    return `Calls on ${pick.next.join(", then ")}${typeof pick.instruction === "string" ? `: ${pick.instruction}` : "."}`;
  } catch {
    return text;
  }
}
