import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { boundSchema, type Call, nextCursorSchema, operation, pageShape, READERS } from "../../api/operation.js";
import { combinePolicies } from "../../catalogue/catalogue.js";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import { POLICY_ENTITY } from "../../catalogue/stored-definitions.js";
import { Histories } from "../../core/gate/histories.js";
import { NEEDS_APPROVAL, subjectOf, verdictIn } from "../../core/gate/judge.js";
import { type ActionRecord, mayHaveHappened, replayAction, versionKey } from "../../core/model/action.js";
import { isAboutRepeat } from "../../core/model/built-in-asks.js";
import { factAt } from "../../core/model/fact.js";
import { listedActionSchema, shortenedAction } from "../../core/model/listed.js";
import { type Policy, policySchema } from "../../core/model/rules.js";
import { Ledger, type Share } from "../../core/model/total.js";
import { Meter } from "../../core/policy/limits.js";
import { type CompiledPolicy, compilePolicy, type Verdict } from "../../core/policy/policy.js";
import { Recall } from "../../core/policy/recall.js";
import { firstIdAt, isoTime } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import { PAGE_ROOM, weightOf } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { keptIn } from "../../lib/once-per.js";
import { check, invalidDefinition } from "../../lib/problems.js";
import { longestWindow } from "./expiry.js";
import { checkPolicy, warningsAbout } from "./operations.js";

const ACTIONS_AT_ONCE = 20;
const FACTS_AT_ONCE = 100;
const RUNS_KEPT = 100;
const TOOLS_KEPT = 1000;
/** An id may be a little older than its action. */
const ID_SLACK_MS = 60_000;

const overruledSchema = z.object({
  /** What the person did. */
  decision: z.enum(["reject", "edit", "respond"]),
  /** The proposed rule that would have allowed it. */
  rule_id: z.string(),
  action: listedActionSchema,
});

const unevaluatedSchema = z.object({
  rule_id: z.string(),
  count: z.int().describe("The calls on which it could not be evaluated."),
  error: z.string().describe("Why not, for the first of them."),
  action_id: z.string(),
});

const reportSchema = z.object({
  actions: z.int().describe("The past calls that were replayed."),
  questions_before: z.int().describe("The calls that people were asked about."),
  questions_after: z.int(),
  questions_saved: z.int().describe("Asked about then, and allowed now."),
  questions_added: z.int(),
  newly_denied: z.int(),
  newly_allowed: z.int().describe("Denied then, and allowed now."),
  overruled_count: z.int(),
  overruled: z.array(overruledSchema).describe("Calls it would allow that a person stopped or changed, newest first."),
  unevaluated: z.array(unevaluatedSchema).describe("The rules that failed closed, and so asked or denied."),
  warnings: z.array(z.string()).describe("The rules that do not do what they seem to, each with a better one."),
  next_cursor: nextCursorSchema,
});
export type Report = z.output<typeof reportSchema>;

type Input = z.output<typeof inputSchema>;

async function replayPolicy(call: Call<"catalogue">, proposed: CompiledPolicy, input: Input): Promise<Report> {
  const { limit, cursor, since = "" } = input;
  const report: Report = {
    actions: 0,
    questions_before: 0,
    questions_after: 0,
    questions_saved: 0,
    questions_added: 0,
    newly_denied: 0,
    newly_allowed: 0,
    overruled_count: 0,
    overruled: [],
    unevaluated: [],
    warnings: await warningsAbout(call, input.policy, "", proposed),
    next_cursor: null,
  };
  const judge = judgeWith(call, proposed);
  const unevaluated = new Map<string, Report["unevaluated"][number]>();
  let weight = 0;
  // The calls before the period fill the windows of its limits.
  const fromMs = since ? Date.parse(since) - 1000 * (await longestWindow(call.catalogue, proposed)) : 0;
  for await (const action of inSlices(judgedActions(call, Math.max(fromMs, 0), input.until))) {
    call.signal?.throwIfAborted();
    const { verdict, faults } = await judge(action);
    if (action.created_at < since) continue;
    count(report, action, verdict.then);
    for (const [rule_id, error] of faults) {
      keptIn(unevaluated, rule_id, () => ({ rule_id, count: 0, error, action_id: action.id })).count += 1;
    }
    const decision = overruling(action);
    if (verdict.then !== "allow" || !decision) continue;
    report.overruled_count += 1;
    if (cursor !== undefined && action.id >= cursor) continue;
    const { overruled } = report;
    overruled.unshift({ decision, rule_id: verdict.rule_id, action: shortenedAction(action) });
    weight += weightOf(overruled[0]);
    while (overruled.length > limit || (weight > PAGE_ROOM && overruled.length > 1)) {
      weight -= weightOf(overruled.pop());
      report.next_cursor = overruled.at(-1)?.action.id ?? null;
    }
  }
  return { ...report, unevaluated: [...unevaluated.values()] };
}

/** Oldest first, up to the newest that there was at the start. */
async function* judgedActions({ reader, signal }: Call, fromMs: number, until?: string): AsyncIterable<ActionRecord> {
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
function judgeWith({ reader, catalogue }: Call<"catalogue">, proposed: CompiledPolicy) {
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
    const counts = verdict.then === "ask" ? wasMade : verdict.then === "allow" && (wasMade || !action.attempt_count);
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
async function asProposed(reader: Call["reader"], action: ActionRecord): Promise<ActionRecord> {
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

function count(report: Report, action: ActionRecord, now: Verdict["then"]): void {
  const wasAsked = action.approval_id !== null;
  const wasDenied = action.status === "denied";
  // The grant would have been given again.
  const isAsked = now === "ask" && (wasAsked || !action.authorized_by?.grant_id);
  report.actions += 1;
  report.questions_before += Number(wasAsked);
  report.questions_after += Number(isAsked);
  report.questions_saved += Number(wasAsked && now === "allow");
  report.questions_added += Number(isAsked && !wasAsked);
  report.newly_denied += Number(now === "deny" && !wasDenied);
  report.newly_allowed += Number(now === "allow" && wasDenied);
}

function overruling({ status, original_args }: ActionRecord): Report["overruled"][number]["decision"] | undefined {
  if (status === "rejected") return "reject";
  if (status === "answered") return "respond";
  return original_args === null ? undefined : "edit";
}

const { limit, cursor } = pageShape("desc");

const inputSchema = z
  .strictObject({
    // Checked by the handler, so that a fault in it is a 422 like any other definition's.
    policy: z.looseObject({}).describe("A policy, as in the config file.") as unknown as typeof policySchema,
    replaces: z
      .enum(["all", "file", "stored"])
      .default("all")
      .describe("It stands for the workspace's whole policy, for the config file's part, or for the stored part."),
    since: boundSchema.optional(),
    until: boundSchema.optional(),
    limit: limit.describe("Pages `overruled`. The counts always cover the whole period."),
    cursor,
  })
  .refine(({ since, until }) => !since || !until || since < until, {
    path: ["until"],
    message: 'expected a time after "since"',
  });

export const testPolicy = operation("POST", "/v1/policy/test", {
  summary: "Replay a proposed policy over past actions. Nothing is changed",
  uses: ["catalogue"],
  roles: READERS,
  input: inputSchema,
  output: reportSchema,
  handle: async (call, input) => replayPolicy(call, await proposal(call, input), input),
});

async function proposal(call: Call<"catalogue">, { policy, replaces }: Input): Promise<CompiledPolicy> {
  const { catalogue } = call;
  if (replaces === "stored") return catalogue.proposedPolicy(await checkPolicy(call, policy));
  const checked = check(policySchema, policy);
  const problems = checked.ok ? await ruleProblems(checked.value, await catalogue.names()) : checked.problems;
  if (!checked.ok || problems.length > 0) throw invalidDefinition(problems);
  const stored = replaces === "file" && (await catalogue.entities.get<Policy>(POLICY_ENTITY.kind, POLICY_ENTITY.id));
  return compilePolicy(stored ? combinePolicies(checked.value, stored.body) : checked.value, "workspace");
}
