import { z } from "zod";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import { combinePolicies } from "../../catalogue/workspace-policy.js";
import { type CompiledPolicy, compilePolicy } from "../../domain/policy.js";
import { type Policy, policySchema } from "../../domain/policy-schema.js";
import { check } from "../../domain/problems.js";
import { invalidDefinition } from "../../domain/refusals.js";
import { POLICY_ENTITY } from "../../domain/stored-definitions.js";
import { type Call, operation, READERS } from "../operation.js";
import { boundSchema, pageShape } from "../paging.js";
import { replayPolicy, reportSchema } from "./backtest-replay.js";
import { checkPolicy } from "./policy.js";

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

export const testPolicy = operation({
  summary: "Replay a proposed policy over past actions. Nothing is changed",
  roles: READERS,
  input: inputSchema,
  output: reportSchema,
  handle: async (call, input) => replayPolicy(call, await proposal(call, input), input),
});

async function proposal(call: Call, { policy, replaces }: z.output<typeof inputSchema>): Promise<CompiledPolicy> {
  const { catalogue } = call;
  if (replaces === "stored") return catalogue.proposedPolicy(await checkPolicy(call, policy));
  const checked = check(policySchema, policy);
  const problems = checked.ok ? await ruleProblems(checked.value, await catalogue.names()) : checked.problems;
  if (!checked.ok || problems.length > 0) throw invalidDefinition(problems);
  const stored = replaces === "file" && (await catalogue.entities.get<Policy>(POLICY_ENTITY.kind, POLICY_ENTITY.id));
  return compilePolicy(stored ? combinePolicies(checked.value, stored.body) : checked.value, "workspace");
}
