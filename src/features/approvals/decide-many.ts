import { z } from "zod";
import { commitOnce, earlierResult } from "../../api/commit-once.js";
import { type Call, DECIDERS, need, operation } from "../../api/operation.js";
import { rowsOf } from "../../core/model/action.js";
import { approvalStatusSchema } from "../../core/model/approval.js";
import { digest } from "../../lib/digest.js";
import { ignoring, OnceoverError } from "../../lib/errors.js";
import { errorInfoSchema } from "../../lib/schemas.js";

/** So many share a commit. */
const AT_ONCE = 20;

const choiceSchema = z.strictObject({
  approval_id: z.string(),
  decision: z.enum(["approve", "reject"]),
  comment: z.string().max(10_000).optional(),
});
type Choice = z.output<typeof choiceSchema>;

const resultSchema = z.object({
  approval_id: z.string(),
  ok: z.boolean().describe("Whether the decision was recorded."),
  status: approvalStatusSchema
    .nullable()
    .describe("The approval's now: pending if it needs more votes. Null if not found."),
  error: errorInfoSchema.nullable().describe("Why it was not recorded, as `approvals.decide` would say."),
});
type Result = z.output<typeof resultSchema>;

export const decideMany = operation("POST", "/v1/approvals/decisions", {
  summary: "Approve or reject approvals of any runs. Each stands or fails alone",
  uses: ["commit", "gate"],
  unblocks: true,
  roles: DECIDERS,
  actors: true,
  input: z.strictObject({ decisions: z.array(choiceSchema).min(1).max(1000) }),
  output: z.object({ results: z.array(resultSchema).describe("In the order of the decisions.") }),
  async handle(call, { decisions }) {
    const { request } = call;
    // Each decision has an audit entry of its own, and its own part of the idempotency key.
    const parts = decisions.map((choice, index) => ({
      choice,
      isRepeat: decisions.findIndex(({ approval_id }) => approval_id === choice.approval_id) < index,
      call: { ...call, input: choice, request: request && { ...request, key: digest([request.key, index]) } },
    }));
    // A key that was used for another request must stop all of this one.
    await Promise.all([call, ...parts.map((part) => part.call)].map(earlierResult));
    const results: Result[] = [];
    while (results.length < parts.length) {
      const some = parts.slice(results.length, results.length + AT_ONCE);
      results.push(...(await Promise.all(some.map((part) => decideOne(part.call, part.choice, part.isRepeat)))));
    }
    return { results };
  },
});

async function decideOne(call: Call<"commit" | "gate">, given: Choice, isRepeat: boolean): Promise<Result> {
  const { approval_id, ...choice } = given;
  const find = () => need(call, "approval", approval_id);
  let error: Result["error"] = null;
  try {
    if (isRepeat) throw new OnceoverError("conflict", "An earlier decision of this request is for the same approval.");
    await commitOnce(call, approval_id, async () => rowsOf(await call.gate.decide(call.caller, await find(), choice)));
  } catch (thrown) {
    // After a fault of the server's, the decision may have landed. So that is not reported as a refusal.
    if (!(thrown instanceof OnceoverError) || thrown.status >= 500) throw thrown;
    error = { code: thrown.code, message: thrown.message };
  }
  const approval = await find().catch(ignoring("not_found"));
  return { approval_id, ok: error === null, status: approval?.status ?? null, error };
}
