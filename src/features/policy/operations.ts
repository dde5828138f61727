import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import {
  ADMINS,
  baseVersionShape,
  type Call,
  checkBaseVersion,
  operation,
  READERS,
  versionOf,
  versionSchema,
} from "../../api/operation.js";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import { POLICY_ENTITY } from "../../catalogue/stored-definitions.js";
import { workspaceAccount } from "../../core/gate/spending.js";
import { BUDGET_ENTITY, budgetSchema, spendingSchema, type WorkspaceBudget } from "../../core/model/budget.js";
import type { Member } from "../../core/model/caller.js";
import { monthOf } from "../../core/model/counter.js";
import { nextEntity } from "../../core/model/entity.js";
import { type Policy, policySchema } from "../../core/model/rules.js";
import { ruleWarnings } from "../../core/policy/lints.js";
import { unfitAsk, unfitRules } from "../../core/policy/problems.js";
import { Tally } from "../../core/policy/votes.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { check, invalidDefinition, quote } from "../../lib/problems.js";
import type { Workflow } from "../workflows/contract.js";

/** Only warnings, since whoever is named may yet be invited. */
export const warningsShape = {
  warnings: z
    .array(z.string())
    .optional()
    .describe("Where it names approvers whom too few members fit, or has a rule that does not do what it seems to."),
};

interface Asking {
  stored?: Policy;
  file?: Policy;
  agent?: Policy | undefined;
  workflow?: Workflow;
}

export async function unfitApprovers(
  call: Call<"catalogue">,
  { stored, file, agent, workflow }: Asking,
): Promise<{ warnings?: string[] }> {
  const members = await new Tally(call.reader).voters(call.caller.workspace_id);
  const whole = await call.catalogue.policy();
  const { default_approvers } = whole;
  const places: [Policy | undefined, string][] = [
    [stored, ""],
    [file, "The config file's policy."],
    [agent, "policy."],
  ];
  const warnings = [
    ...places.flatMap(([policy = {}, place]) => unfitRules(policy, members, place, default_approvers)),
    ...(workflow ? unfitQuestions(workflow, members, "") : []),
  ];
  for (const [policy = {}, place] of places) {
    warnings.push(...(await warningsAbout(call, policy, place, policy === agent ? undefined : whole)));
  }
  return warnings.length > 0 ? { warnings } : {};
}

/** `whole` is the workspace's policy, if this is a part of it. A server that is slow to list its tools is not waited for. */
export async function warningsAbout({ catalogue }: Call<"catalogue">, policy: Policy, place: string, whole?: Policy) {
  const globs = (policy.rules ?? []).flatMap(({ tool = "*", when, limit }) => (when || limit ? tool : []));
  if (globs.length === 0) return [];
  const { tools } = await catalogue.tools([...new Set(globs)]);
  return ruleWarnings(
    policy,
    tools.map(({ spec }) => spec),
    place,
    whole?.write_policy,
  );
}

const policyViewSchema = z.object({
  policy: policySchema.describe("What is stored through the API."),
  file: policySchema.describe("What the config file says."),
  version: z.string().describe("The policy_version of the two together."),
  ...warningsShape,
});

export const storedPolicy = ({ reader }: Call) => reader.entity<Policy>(POLICY_ENTITY.kind, POLICY_ENTITY.id);

async function viewPolicy(call: Call<"catalogue">) {
  const { version } = await call.catalogue.policy();
  const [stored, file] = [(await storedPolicy(call))?.body ?? {}, call.catalogue.file.policy];
  return { policy: stored, file, version, ...(await unfitApprovers(call, { stored, file })) };
}

/** Throws unless this could be stored as the workspace's policy. */
export async function checkPolicy({ catalogue }: Call<"catalogue">, input: unknown): Promise<Policy> {
  const checked = check(policySchema, input);
  if (!checked.ok) throw invalidDefinition(checked.problems);
  const { rules = [], ...settings } = checked.value;
  const file = catalogue.file.policy;
  const reusedIds = rules.flatMap(({ id }, index) =>
    id && file.rules?.some((rule) => rule.id === id)
      ? { path: ["rules", index, "id"], message: `a rule of the config file has the id ${quote(id)}` }
      : [],
  );
  const problems = [...reusedIds, ...(await ruleProblems(checked.value, await catalogue.names()))];
  if (problems.length > 0) throw invalidDefinition(problems);
  for (const [key, value] of Object.entries(settings)) {
    const fixed = file[key as keyof typeof settings];
    if (fixed === undefined || digest(fixed) === digest(value)) continue;
    throw new OnceoverError("conflict", `The config file sets ${key}. Change it there, or leave it out here.`);
  }
  return checked.value;
}

const budgetViewSchema = z.object({
  month: z.string().describe("The calendar month, in UTC."),
  budget: budgetSchema,
  ceiling: budgetSchema.describe("The budget, or what people have raised it to for this month."),
  used: spendingSchema,
  version: versionSchema,
});

const storedBudget = ({ reader }: Call) => reader.entity<WorkspaceBudget>(BUDGET_ENTITY.kind, BUDGET_ENTITY.id);

async function viewBudget(call: Call) {
  const { reader, ambient } = call;
  // Read first, so that it is never newer than the budget that it is shown with.
  const version = versionOf(await storedBudget(call));
  const month = monthOf(isoTime(ambient.clock.now()));
  const { budget, ceiling, used } = await workspaceAccount(reader, month);
  return { month, budget, ceiling, used, version };
}

export const policyOperations = {
  "policy.get": operation("GET", "/v1/policy", {
    uses: ["catalogue"],
    summary: "Get the workspace's policy",
    roles: READERS,
    output: policyViewSchema,
    handle: viewPolicy,
  }),
  "policy.set": operation("PUT", "/v1/policy", {
    summary: "Replace the stored policy, which adds to the config file's",
    uses: ["catalogue", "commit", "undecidable"],
    roles: ADMINS,
    // Checked by the handler, so that a fault in it is a 422 like any other definition's.
    input: z.looseObject(baseVersionShape).describe("A policy, as in the config file.") as unknown as z.ZodObject<
      typeof policySchema.shape & typeof baseVersionShape
    >,
    output: policyViewSchema,
    async handle(call, { base_version, ...input }) {
      const policy = await checkPolicy(call, input);
      await commitOnce(call, POLICY_ENTITY.id, async () => {
        const before = await storedPolicy(call);
        if (base_version !== undefined) {
          const { version } = await call.catalogue.proposedPolicy(before?.body ?? {});
          checkBaseVersion("The policy", version, base_version);
        }
        const key = { workspace_id: call.caller.workspace_id, ...POLICY_ENTITY };
        return { put: [nextEntity(before, key, policy)] };
      });
      await call.undecidable?.settled();
      return viewPolicy(call);
    },
  }),
  "budget.get": operation("GET", "/v1/budget", {
    summary: "Get the workspace's monthly budget, and what is used",
    roles: READERS,
    output: budgetViewSchema,
    handle: viewBudget,
  }),
  "budget.set": operation("PUT", "/v1/budget", {
    summary: "Replace the workspace's monthly budget",
    uses: ["commit"],
    roles: ADMINS,
    input: budgetSchema.extend(baseVersionShape),
    output: budgetViewSchema,
    async handle(call, { base_version, ...budget }) {
      const key = { workspace_id: call.caller.workspace_id, ...BUDGET_ENTITY };
      const body: WorkspaceBudget = { budget, raised: null };
      await commitOnce(call, key.id, async () => {
        const before = await storedBudget(call);
        checkBaseVersion("The budget", versionOf(before), base_version);
        return { put: [nextEntity(before, key, body)] };
      });
      return viewBudget(call);
    },
  }),
};

/** The questions of a workflow that too few members may answer. */
export function unfitQuestions({ nodes }: Workflow, members: readonly Member[], place: string): string[] {
  return nodes.flatMap((node, index) => {
    const approvers = (node.type === "human_input" || node.type === "handoff") && node.config.approvers;
    return approvers ? unfitAsk({ approvers, quorum: 1 }, members, `${place}nodes[${index}]`) : [];
  });
}
