import { type ActionRecord, isSettled } from "../../../core/model/action.js";
import { factAt } from "../../../core/model/fact.js";
import { journalPages, type WorkspaceReader } from "../../../core/model/reader.js";
import { hasEnded, type RunRecord } from "../../../core/model/run.js";
import { pagesOf } from "../../../lib/clock.js";
import { invariant } from "../../../lib/errors.js";
import { cutMiddle } from "../../../lib/text.js";
import { tellAction } from "../../agents/index.js";
import { type CellCall, type CellOutcome, type CellResult, execOptionsOf } from "../contract.js";
import { callKey, INPUT_KEY, type StepRecord } from "./journal.js";

/** No one tokenizer serves every model, and this is the usual estimate. */
const CHARACTERS_IN_A_TOKEN = 4;
const MOST_NOTE_CHARACTERS = 500;

export function completedResult(
  cell_id: string,
  source: string,
  steps: readonly StepRecord[],
  actions: readonly ActionRecord[],
): CellResult & { result: CellOutcome } {
  const { end, has_diverged } = steps.at(-1) ?? {};
  invariant(end, "the cell has not ended");
  const texts = steps.flatMap((step) => step.texts);
  const result = withTally(end, actions, has_diverged);
  const calls = callsOf(actions, end.ok ? overtaken(steps, actions) : "all");
  return { cell_id, state: "completed", result, ...calls, content: contentOf(texts, source) };
}

/**
 * A cell's result as the store has it now, whether it is at work, has ended, or was ended from outside.
 * `shown` of its texts are left out, and `printed` says how many there are in all.
 */
export async function resultSoFar(
  reader: WorkspaceReader,
  run: RunRecord,
  shown = 0,
): Promise<{ output: CellResult; printed: number }> {
  const texts: string[] = [];
  let source: string | undefined;
  for await (const facts of journalPages(reader, run.id)) {
    for (const { type, data } of facts) if (type === "cell.step") for (const text of data.texts) texts.push(text);
    source ??= factAt(facts, INPUT_KEY)?.data.source;
  }
  const content = contentOf(texts.slice(shown), source ?? "");
  const printed = texts.length;
  if (run.output !== null) return { output: { ...(run.output as CellResult), content }, printed };
  const actions: ActionRecord[] = [];
  // A result is told only of a call that did not go as written, and the others may add up to any size.
  for await (const page of pagesOf((page) => reader.actions({ under: run }, page)))
    for (const action of page) actions.push(wentAsWritten(action) ? { ...action, result: null } : action);
  const error = { kind: "execution_error" as const, message: `The cell was stopped. ${run.error?.message}` };
  const result = hasEnded(run) ? withTally({ ok: false, error }, actions) : null;
  const state = result ? "completed" : run.status === "waiting" ? "waiting" : "running";
  return { output: { cell_id: run.id, state, result, ...callsOf(actions, "all"), content }, printed };
}

/** Whoever reads only the error must still learn that running the cell again would repeat something. */
function withTally(outcome: CellOutcome, actions: readonly ActionRecord[], hasDiverged = false): CellOutcome {
  const hasWritten = actions.some(({ side_effect, attempt_count }) => side_effect === "write" && attempt_count > 0);
  // An error that imitates a tally is followed by the real one.
  if (outcome.ok || !(hasWritten || hasDiverged || /its calls:/i.test(outcome.error.message))) return outcome;
  const undone = actions.some(({ undoes }) => undoes) ? "Only a plan's own steps were undone" : "Nothing was undone";
  const warning = hasWritten ? ` ${undone}, so do not repeat the writes that were made.` : "";
  const message = `${outcome.error.message}\nIts calls: ${tally(actions)}.${warning}`;
  return { ok: false, error: { ...outcome.error, message } };
}

export function tally(calls: readonly Pick<CellCall, "tool" | "status">[]): string {
  const counts = new Map<string, number>();
  for (const { tool, status } of calls) counts.set(`${tool} ${status}`, (counts.get(`${tool} ${status}`) ?? 0) + 1);
  return [...counts].map(([what, count]) => `${what} (${count})`).join(", ") || "none";
}

/**
 * The keys of the calls that were open when a timer fired or another call failed. The cell may have stopped waiting
 * for them then, as under a timeout or `Promise.all`, and have printed that they failed.
 */
function overtaken(steps: readonly StepRecord[], actions: readonly ActionRecord[]): Set<string> {
  const gaveResult = new Set(actions.filter(hasResult).map(({ key }) => key));
  const [open, found] = [new Set<string>(), new Set<string>()];
  for (const { answered, asks } of steps) {
    const key = callKey(answered ?? 0);
    open.delete(key);
    if (!gaveResult.has(key)) {
      for (const other of open) found.add(other);
      open.clear();
    }
    for (const ask of asks) if (ask.kind === "call") open.add(callKey(ask.id));
  }
  return found;
}

export const hasResult = ({ status }: ActionRecord) => status === "succeeded" || status === "answered";

/** A cell can swallow an error, and cannot see an edit. So a call that did not go as written is always listed. */
function callsOf(actions: readonly ActionRecord[], also: Set<string> | "all"): Pick<CellResult, "calls"> {
  const calls = actions
    .filter((action) => action.side_effect === "write" || action.approval_id !== null)
    .filter((action) => also === "all" || also.has(action.key) || !wentAsWritten(action))
    .map(callOf);
  return calls.length > 0 ? { calls } : {};
}

function wentAsWritten({ status, original_args, resolution }: ActionRecord): boolean {
  return status === "succeeded" && original_args === null && resolution?.outcome !== "happened";
}

function callOf(action: ActionRecord): CellCall {
  const { tool, args, status, call_site } = action;
  const call = { line: call_site?.line ?? null, tool, args, status };
  if (wentAsWritten(action) || (!isSettled(action) && action.attempt_count === 0)) return call;
  return { ...call, note: cutMiddle([tellAction(action).text], MOST_NOTE_CHARACTERS).join(" ") };
}

function contentOf(texts: readonly string[], source: string): CellResult["content"] {
  const { max_output_tokens = Number.POSITIVE_INFINITY } = execOptionsOf(source);
  return cutMiddle(texts, max_output_tokens * CHARACTERS_IN_A_TOKEN).map((text) => ({ kind: "text", text }));
}
