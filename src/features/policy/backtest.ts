import { z } from "zod";
import { boundSchema, type Call, nextCursorSchema, operation, pageShape, READERS } from "../../api/operation.js";
import { combinePolicies } from "../../catalogue/catalogue.js";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import { POLICY_ENTITY } from "../../catalogue/stored-definitions.js";
import type { ActionRecord } from "../../core/model/action.js";
import { listedActionSchema, shortenedAction } from "../../core/model/listed.js";
import { type Policy, policySchema } from "../../core/model/rules.js";
import { type CompiledPolicy, compilePolicy, type Verdict } from "../../core/policy/policy.js";
import { PAGE_ROOM, weightOf } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { keptIn } from "../../lib/once-per.js";
import { check, invalidDefinition } from "../../lib/problems.js";
import { longestWindow } from "./expiry.js";
import { checkPolicy, warningsAbout } from "./operations.js";
import { judgedActions, judgeWith, overruling, replayStart, wasRefused } from "./replay.js";

const overruledSchema = z.object({
  /** What the person did. */
  decision: z.enum(["reject", "edit", "respond", "undo"]),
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
  overruled: z
    .array(overruledSchema)
    .describe("Calls it would allow that a person stopped, changed or undid, newest first."),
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
  const fromMs = replayStart(since, await longestWindow(call.catalogue, proposed));
  for await (const action of inSlices(judgedActions(call, fromMs, input.until))) {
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

function count(report: Report, action: ActionRecord, now: Verdict["then"]): void {
  const wasAsked = action.approval_id !== null;
  const wasDenied = action.status === "denied";
  // The grant would have been given again.
  const isAsked = now === "ask" && !wasRefused(action) && (wasAsked || !action.authorized_by?.grant_id);
  report.actions += 1;
  report.questions_before += Number(wasAsked);
  report.questions_after += Number(isAsked);
  report.questions_saved += Number(wasAsked && now === "allow");
  report.questions_added += Number(isAsked && !wasAsked);
  report.newly_denied += Number(now === "deny" && !wasDenied);
  report.newly_allowed += Number(now === "allow" && wasDenied);
}

const { limit, cursor } = pageShape("desc");

export const periodShape = { since: boundSchema.optional(), until: boundSchema.optional() };

export function checkPeriod({ since, until }: { since?: string; until?: string }, context: z.RefinementCtx): void {
  if (!since || !until || since < until) return;
  context.addIssue({ code: "custom", path: ["until"], message: 'expected a time after "since"' });
}

const inputSchema = z
  .strictObject({
    // Checked by the handler, so that a fault in it is a 422 like any other definition's.
    policy: z.looseObject({}).describe("A policy, as in the config file.") as unknown as typeof policySchema,
    replaces: z
      .enum(["all", "file", "stored"])
      .default("all")
      .describe("It stands for the workspace's whole policy, for the config file's part, or for the stored part."),
    ...periodShape,
    limit: limit.describe("Pages `overruled`. The counts always cover the whole period."),
    cursor,
  })
  .superRefine(checkPeriod);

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
