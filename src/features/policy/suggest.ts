// Proposes rules from past decisions. Each is then replayed as the backtest would replay it, and that gives its figures.

import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { type Call, operation, READERS } from "../../api/operation.js";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import type { ActionRecord } from "../../core/model/action.js";
import { SUBMIT_PLAN } from "../../core/model/plan.js";
import { type Policy, policySchema, type Rule } from "../../core/model/rules.js";
import type { Verdict } from "../../core/policy/policy.js";
import { firstIdAt, isoTime } from "../../lib/clock.js";
import { PAGE_ROOM, stringifyJson } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { keptIn } from "../../lib/once-per.js";
import { timeSchema } from "../../lib/schemas.js";
import { clip } from "../../lib/text.js";
import { checkPeriod, periodShape } from "./backtest.js";
import { candidateRules, LEAST_APPROVED } from "./candidates.js";
import { Cases } from "./cases.js";
import { longestWindow } from "./expiry.js";
import { storedPolicy } from "./operations.js";
import { asProposed, judgedActions, judgeWith, overruling, replayStart } from "./replay.js";

const MOST_SUGGESTIONS = 5;
const PLANS_AT_ONCE = 20;
const MOST_CALLS = 100;
const LONGEST_SUMMARY = 300;

const suggestionSchema = z.object({
  rule: policySchema.shape.rules.unwrap().element.describe("To add to the stored policy."),
  saved: z.int().describe("The questions that it would have saved."),
  approved: z.int().describe("Of those, the calls that people approved. Nobody decided the rest."),
  calls: z
    .array(z.object({ action_id: z.string(), created_at: timeSchema, summary: z.string() }))
    .describe("The latest 100 of the approved calls, newest first, each with the start of its arguments as JSON."),
});
export type Suggestion = z.output<typeof suggestionSchema>;

const inputSchema = z.strictObject(periodShape).superRefine(checkPeriod);
type Period = z.output<typeof inputSchema>;

export const suggestRules = operation("GET", "/v1/policy/suggestions", {
  summary: "Propose allow rules from past decisions. Nothing is changed",
  uses: ["catalogue"],
  roles: READERS,
  input: inputSchema,
  output: z.object({
    suggestions: z.array(suggestionSchema).describe("Those that save most come first."),
    already_saved: z.int().describe("The questions that the present policy saves. A backtest adds these to `saved`."),
  }),
  async handle(call, { since, until = isoTime(call.ambient.clock.now() + 1) }) {
    const stored = (await storedPolicy(call))?.body ?? {};
    const { byTool, saved } = await readCases(call, stored, { since, until });
    const names = await call.catalogue.names();
    const candidates = [];
    for (const [tool, cases] of byTool) {
      for (const candidate of await candidateRules(tool, cases)) {
        // Its tool may be gone.
        if ((await ruleProblems({ rules: [candidate.rule] }, names)).length === 0) candidates.push(candidate);
      }
    }
    const best = candidates.sort((one, other) => other.approved - one.approved).slice(0, MOST_SUGGESTIONS);
    const rules = best.map(({ rule }) => rule);
    const suggestions = rules.length > 0 ? await replayEach(call, stored, rules, { since, until }, saved) : [];
    return { suggestions: suggestions.sort((one, other) => other.saved - one.saved), already_saved: saved.size };
  },
});

/** Consent is stored once the last vote that the call needed is cast. */
const wasApproved = (action: ActionRecord) => action.approval_id !== null && !!action.consent && !overruling(action);

/** An allow rule cannot lift what another rule, an agent's policy or the tool itself asks. */
const isAskedByDefault = (verdict: Verdict) =>
  verdict.then === "ask" && verdict.asks.every(({ rule_id }) => rule_id.startsWith("write_policy:"));

/** The period's writes, and the ids of the calls whose questions the present policy saves. */
async function readCases(call: Call<"catalogue">, stored: Policy, { since = "", until }: Period) {
  const present = await call.catalogue.proposedPolicy(stored);
  const judge = judgeWith(call, present);
  const window = await longestWindow(call.catalogue, present);
  const byTool = new Map<string, Cases>();
  const saved = new Set<string>();
  for await (const action of inSlices(judgedActions(call, replayStart(since, window), until))) {
    const { verdict } = await judge(action);
    const { id, tool, root_run_id, created_at } = action;
    if (created_at < since) continue;
    if (action.approval_id !== null && verdict.then === "allow") saved.add(id);
    // A rule would take a `*` in a name for a wildcard.
    if (action.side_effect !== "write" || tool.includes("*")) continue;
    const cases = keptIn(byTool, tool, () => new Cases());
    const known = { root_run_id, at_ms: Date.parse(created_at) };
    const isEdited = action.original_args !== null;
    if (isEdited) {
      const { args, context } = await asProposed(call.reader, action);
      cases.add({ ...known, outcome: "overruled" }, args, context);
    }
    // An edit overrules only what was first proposed.
    const isOverruled = overruling({ ...action, original_args: null }) !== undefined;
    const isEvidence = wasApproved(action) && isAskedByDefault(verdict);
    const outcome = isOverruled ? "overruled" : isEvidence ? "approved" : "other";
    cases.add({ ...known, outcome }, action.args, action.context);
  }
  for await (const { step, root_run_id, at_ms } of overruledSteps(call, { since, until })) {
    const known = { outcome: "overruled", root_run_id, at_ms } as const;
    byTool.get(step.tool)?.add(known, step.original_args ?? step.args, step.context ?? null);
  }
  return { byTool, saved };
}

/** A step that was struck, or whose plan was rejected, never became an action. */
async function* overruledSteps({ reader }: Call, { since, until }: Period) {
  for (let cursor = firstIdAt("apr", replayStart(since, 0)); ; await setImmediate()) {
    const page = { order: "asc", limit: PLANS_AT_ONCE, cursor, room: PAGE_ROOM } as const;
    const plans = await reader.approvals({ tool: SUBMIT_PLAN }, page);
    if (plans.length === 0) return;
    for (const { id, status, steps = [], root_run_id, created_at } of plans) {
      if (until && created_at >= until) return;
      cursor = id;
      const overruled = steps.filter((step) => status === "rejected" || step.is_struck || step.original_args);
      yield* overruled.map((step) => ({ step, root_run_id, at_ms: Date.parse(created_at) }));
    }
  }
}

/** Replays each rule as the last of the stored policy, and drops any that the replay does not bear out. */
async function replayEach(call: Call<"catalogue">, stored: Policy, rules: Rule[], period: Period, saved: Set<string>) {
  const { catalogue } = call;
  const { since = "", until } = period;
  const sharesTotals = (await longestWindow(catalogue)) > 0;
  const trials = await Promise.all(
    rules.map(async (rule) => {
      const policy = await catalogue.proposedPolicy({ ...stored, rules: [...(stored.rules ?? []), rule] });
      const suggestion: Suggestion = { rule, saved: 0, approved: 0, calls: [] };
      const fromMs = replayStart(since, await longestWindow(catalogue, policy));
      return { id: policy.rules.at(-1)?.id ?? "", judge: judgeWith(call, policy), fromMs, suggestion, isSound: true };
    }),
  );
  for await (const action of inSlices(judgedActions(call, Math.min(...trials.map(({ fromMs }) => fromMs)), until))) {
    const { id, tool, args, created_at } = action;
    for (const trial of trials) {
      const { suggestion } = trial;
      if (Date.parse(created_at) < trial.fromMs || (tool !== suggestion.rule.tool && !sharesTotals)) continue;
      const { verdict, faults } = await trial.judge(action);
      if (created_at < since) continue;
      const isByRule = verdict.then === "allow" && verdict.rule_id === trial.id;
      if (faults.has(trial.id) || (isByRule && overruling(action))) trial.isSound = false;
      if (action.approval_id === null) continue;
      suggestion.saved += Number(verdict.then === "allow") - Number(saved.has(id));
      if (!isByRule || saved.has(id) || !wasApproved(action)) continue;
      suggestion.approved += 1;
      suggestion.calls.unshift({ action_id: id, created_at, summary: clip(stringifyJson(args), LONGEST_SUMMARY) });
      suggestion.calls.splice(MOST_CALLS);
    }
  }
  return trials.flatMap(({ isSound, suggestion }) =>
    isSound && suggestion.approved >= LEAST_APPROVED ? suggestion : [],
  );
}
