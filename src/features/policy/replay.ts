// Judges past calls again, under a policy that they never met.

import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Call } from "../../api/operation.js";
import { CHECK_FAILED } from "../../core/gate/evidence.js";
import { Histories } from "../../core/gate/histories.js";
import { NEEDS_APPROVAL, subjectOf, verdictIn } from "../../core/gate/judge.js";
import { type ActionRecord, mayHaveHappened, replayAction, versionKey } from "../../core/model/action.js";
import { isAboutRepeat } from "../../core/model/built-in-asks.js";
import { factAt } from "../../core/model/fact.js";
import { Ledger, type Share } from "../../core/model/total.js";
import { Meter } from "../../core/policy/limits.js";
import type { CompiledPolicy, Verdict } from "../../core/policy/policy.js";
import { Recall } from "../../core/policy/recall.js";
import { firstIdAt, isoTime } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import { PAGE_ROOM, weightOf } from "../../lib/json.js";

const ACTIONS_AT_ONCE = 20;
const FACTS_AT_ONCE = 100;
const RUNS_KEPT = 100;
const TOOLS_KEPT = 1000;
/** An id may be a little older than its action. */
const ID_SLACK_MS = 60_000;

/** Oldest first, up to the newest that there was at the start. */
export async function* judgedActions(
  { reader, signal }: Call,
  fromMs: number,
  until?: string,
): AsyncIterable<ActionRecord> {
  const [newest] = await reader.actions({}, { order: "desc", limit: 1, longest: 0 });
  const since = isoTime(fromMs);
  let cursor = firstIdAt("act", Math.max(fromMs - ID_SLACK_MS, 0));
  while (newest && cursor < newest.id) {
    const page = await reader.actions({}, { order: "asc", limit: ACTIONS_AT_ONCE, cursor, room: PAGE_ROOM });
    const early = page.filter(({ created_at }) => !until || created_at < until);
    if (early.length === 0) return;
    // A call to an unknown tool, or with invalid arguments, never reached the policy.
    yield* early.filter(({ created_at, schema_digest }) => schema_digest !== null && created_at >= since);
    cursor = page.at(-1)?.id ?? newest.id;
    await setImmediate();
    signal?.throwIfAborted();
  }
}

/** Give it the calls in order, since each adds to the totals that the next one meets. */
export function judgeWith({ reader, catalogue }: Call<"catalogue">, proposed: CompiledPolicy) {
  const histories = new Histories({ in: () => reader });
  const ledger = new Ledger();
  const readsUndo = proposed.rules.some(({ when }) => when?.includes("can_undo"));
  const undoable = new LRUCache({
    max: TOOLS_KEPT,
    memoMethod: async (name: string) =>
      (await catalogue.tools([name])).tools.some(({ spec, undo }) => spec.name === name && undo !== undefined),
  });
  const runs = new LRUCache({
    max: RUNS_KEPT,
    async memoMethod(id: string) {
      const run = await reader.run(id);
      invariant(run, `${id} is not in the store`);
      // No rule reads how a run ended.
      return {
        run: { ...run, answer: null, output: null, error: null },
        tighter: (await catalogue.policyOf(run)).slice(1),
      };
    },
  });

  async function judge(action: ActionRecord): Promise<Judged & { shares: Share[] }> {
    const { run, tighter } = await runs.memo(action.run_id);
    if (weightOf(run) > PAGE_ROOM / RUNS_KEPT) runs.delete(action.run_id);
    const subject = subjectOf(action, run, action.context, action.repeat_of);
    // Its tool may have been given an `undo` since.
    if (readsUndo && action.can_undo === undefined) subject.can_undo = await undoable.memo(action.tool);
    const faults = new Map<string, string>();
    const meter = new Meter((window) => ledger.unitsIn(window, Date.parse(action.created_at)));
    const recall = new Recall(action, subject.agent, () => histories.asOf(run, action.id));
    const onFault = (ruleId: string, error: string) => faults.set(ruleId, error);
    const verdict = await verdictIn(run, [proposed, ...tighter], { ...subject, meter, recall, onFault });
    return { verdict, faults, shares: meter.shares };
  }

  return async (action: ActionRecord): Promise<Judged> => {
    const isEdited = action.original_args !== null;
    const judged = await judge(isEdited ? await asProposed(reader, action) : action);
    const verdict = await withUnsavable(reader, action, judged.verdict);
    // A call that it would ask about went as people decided, and one that it would allow, as its tool did.
    const wasMade = mayHaveHappened(action);
    const counts = verdict.then === "ask" ? wasMade : verdict.then === "allow" && (wasMade || isUntried(action));
    const { shares } = counts && isEdited && verdict.then === "ask" ? await judge(action) : judged;
    for (const share of counts ? shares : []) ledger.add(share, Date.parse(action.created_at));
    return { verdict, faults: judged.faults };
  };
}

/** `faults` has the errors of the rules that could not be evaluated, by their ids. */
type Judged = { verdict: Verdict; faults: Map<string, string> };

/** No policy can save a question about a repeat, or one that the tool asked itself. */
async function withUnsavable(reader: Call["reader"], action: ActionRecord, verdict: Verdict): Promise<Verdict> {
  if (verdict.then !== "allow" || action.approval_id === null) return verdict;
  const ballots = (await reader.approval(action.approval_id))?.ballots ?? [];
  const asks = ballots.filter(({ rule_id }) => isAboutRepeat(rule_id) || rule_id === NEEDS_APPROVAL);
  return asks.length > 0 ? { then: "ask", asks } : verdict;
}

/** An edit replaces the arguments and what the rules were shown with them, so the first of each are in the journal. */
export async function asProposed(reader: Call["reader"], action: ActionRecord): Promise<ActionRecord> {
  for (let afterSeq = 0; ; await setImmediate()) {
    const facts = await reader.journal(action.run_id, afterSeq, FACTS_AT_ONCE, PAGE_ROOM);
    const proposal = factAt(facts, versionKey(action.key, 0));
    if (proposal) return replayAction(undefined, proposal);
    const last = facts.at(-1);
    // Retention may have just removed the run.
    if (!last) return { ...action, args: action.original_args };
    afterSeq = last.seq;
  }
}

/** Its tool's `check` refused it before anyone was asked, as it would under any policy. */
export const wasRefused = ({ error, approval_id }: ActionRecord) =>
  error?.code === CHECK_FAILED && approval_id === null;

const isUntried = (action: ActionRecord) => action.attempt_count === 0 && action.error?.code !== CHECK_FAILED;

/** What a person did to stop, change or reverse the call. */
export function overruling({ status, original_args, undone_by }: ActionRecord) {
  if (status === "rejected") return "reject";
  if (status === "answered") return "respond";
  if (original_args !== null) return "edit";
  return undone_by ? "undo" : undefined;
}

/** The calls before a period fill the windows of its limits, so a replay starts this early. */
export const replayStart = (since: string | undefined, windowSeconds: number) =>
  since ? Math.max(Date.parse(since) - 1000 * windowSeconds, 0) : 0;
