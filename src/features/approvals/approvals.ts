import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import {
  type Call,
  confinementOf,
  DECIDERS,
  need,
  nextCursorSchema,
  operation,
  pageShape,
  readPage,
  waitShape,
} from "../../api/operation.js";
import type { Choice } from "../../core/gate/decide.js";
import { rowsOf } from "../../core/model/action.js";
import {
  type Approval,
  type ApprovalRecord,
  approvalSchema,
  approvalStatusSchema,
  publicApproval,
} from "../../core/model/approval.js";
import { ROLES } from "../../core/model/caller.js";
import { grantTermsSchema } from "../../core/model/grant.js";
import { MOST_STEPS, stepChangeSchema } from "../../core/model/plan.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { editPreviewSchema, reviewOf, reviewSchema } from "../../core/policy/review.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";
import { jsonSchema } from "../../lib/schemas.js";
import { earlierCallSchema, earlierCalls } from "../guard/index.js";
import { presentApprovals, waitForRoot, withSources } from "../runs/index.js";

const stepsSchema = z
  .array(stepChangeSchema)
  .min(1)
  .max(MOST_STEPS)
  .optional()
  .describe("For an edit of a plan, in place of args: the steps to change or to strike.");

const choiceShape = {
  decision: z.enum(["approve", "reject", "edit", "respond", "approved", "rejected"]),
  comment: z.string().max(10_000).optional(),
  args: jsonSchema.optional().describe("For edit: the whole new arguments."),
  steps: stepsSchema,
  preview: z
    .string()
    .nullable()
    .optional()
    .describe("For edit: the new call's preview, as it was seen. If it is another by now, people are asked again."),
  value: jsonSchema.optional().describe("For respond: what the model gets in place of a result."),
  grant: grantTermsSchema.optional().describe("For approve: also allows some later calls of this tool."),
};
type GivenChoice = z.output<z.ZodObject<typeof choiceShape>>;

function checkOneEdit({ args, steps }: Pick<GivenChoice, "args" | "steps">, context: z.RefinementCtx): void {
  if ((args === undefined) !== (steps === undefined)) return;
  context.addIssue({
    code: "custom",
    path: ["args"],
    message: steps ? 'expected either "args" or "steps"' : "is required",
  });
}

function checkChoice(choice: GivenChoice, context: z.RefinementCtx): void {
  for (const key of ["preview", "steps"] as const) {
    if (choice[key] !== undefined && choice.decision !== "edit")
      context.addIssue({ code: "custom", path: [key], message: 'only the decision "edit" takes it' });
  }
  if (choice.steps) checkOneEdit(choice, context);
  for (const [key, owner] of [
    ["args", "edit"],
    ["value", "respond"],
  ] as const) {
    if (key === "args" && choice.steps) continue;
    if ((choice[key] !== undefined) === (choice.decision === owner)) continue;
    const message = choice.decision === owner ? `is required for "${owner}"` : `only the decision "${owner}" takes it`;
    context.addIssue({ code: "custom", path: [key], message });
  }
}

function choiceOf({ decision, ...rest }: GivenChoice): Choice {
  return { decision: decision === "approved" ? "approve" : decision === "rejected" ? "reject" : decision, ...rest };
}

const includeShape = {
  include: z.literal("review").optional().describe("Adds whose consent is needed, and what you may decide."),
};
const viewSchema = approvalSchema.extend({
  review: reviewSchema.optional(),
  earlier_calls: z
    .array(earlierCallSchema)
    .optional()
    .describe(
      "For a pending call of a guarded app's session, or when one is got by its id: the session's last 20 calls before it.",
    ),
});
type View = z.output<typeof viewSchema>;

async function viewsOf({ reader, caller, ambient, name }: Call, stored: ApprovalRecord[], include?: "review") {
  const rows = await presentApprovals(reader, stored);
  const views: View[] = await withSources(reader, rows.map(publicApproval));
  for (const [index, row] of rows.entries()) {
    if (row.session === undefined || (row.status !== "pending" && name !== "approvals.get")) continue;
    // A session may have calls for other people.
    if (!confinementOf(caller)) Object.assign(views[index] as View, { earlier_calls: await earlierCalls(reader, row) });
  }
  if (!include) return views;
  return rows.map((row, index) => ({ ...(views[index] as View), review: reviewOf(row, caller, ambient.clock.now()) }));
}

const namedChoiceSchema = z
  .strictObject({ approval_id: z.string().optional(), tool_call_id: z.string().optional(), ...choiceShape })
  .superRefine(checkChoice)
  .refine(
    (one) => (one.approval_id === undefined) !== (one.tool_call_id === undefined),
    'expected either "approval_id" or "tool_call_id"',
  );
type NamedChoice = z.output<typeof namedChoiceSchema>;

export const approvalOperations = {
  "runs.resume": operation("POST", "/v1/runs/{id}/resume", {
    summary: "Decide several of a run's approvals, all or none",
    uses: ["commit", "gate", "watcher"],
    unblocks: true,
    roles: DECIDERS,
    actors: true,
    input: z.strictObject({ decisions: z.array(namedChoiceSchema).min(1).max(10_000), ...waitShape }),
    output: z.object({ status: z.literal("resuming"), run_id: z.string() }),
    async handle(call, { decisions, wait }) {
      const run = await need(call, "run");
      await commitOnce(call, run.id, async () => {
        // Only those that are decided are read whole.
        const find = finderAmong(await call.reader.approvals({ under: run }, { ...EVERYTHING, longest: 0 }), run.id);
        const named = decisions.map((choice) => ({ approval: find(choice), choice: choiceOf(choice) }));
        if (new Set(named.map(({ approval }) => approval)).size < named.length) {
          throw new OnceoverError("invalid_request", "Two of the decisions are for one approval. Send one for each.");
        }
        const moves = await Promise.all(
          named.map(async ({ approval, choice }) =>
            call.gate.decide(
              call.caller,
              approval.omitted ? await need(call, "approval", approval.id) : approval,
              choice,
            ),
          ),
        );
        return rowsOf(moves.flat());
      });
      await waitForRoot(call, run, wait);
      return { status: "resuming" as const, run_id: run.id };
    },
  }),
  "approvals.list": operation("GET", "/v1/approvals", {
    summary: "List approvals, oldest first",
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      status: approvalStatusSchema.optional(),
      run_id: z.string().optional().describe("Includes the run's children."),
      tool: z.string().optional(),
      ...includeShape,
      ...pageShape("asc"),
    }),
    output: z.object({ approvals: z.array(viewSchema), next_cursor: nextCursorSchema }),
    async handle(call, input) {
      const under = input.run_id === undefined ? undefined : await need(call, "run", input.run_id);
      const filter = { under, whose: under ? undefined : confinementOf(call.caller), ...input };
      const { rows, next_cursor } = await readPage(input, (page) => call.reader.approvals(filter, page));
      return { approvals: await viewsOf(call, rows, input.include), next_cursor };
    },
  }),
  "approvals.get": operation("GET", "/v1/approvals/{id}", {
    summary: "Get an approval",
    roles: ROLES,
    actors: true,
    input: z.strictObject(includeShape),
    output: viewSchema,
    handle: async (call, { include }) => (await viewsOf(call, [await need(call, "approval")], include))[0] as View,
  }),
  "approvals.preview": operation("POST", "/v1/approvals/{id}/preview", {
    summary: "Validate, judge and preview an edit, and change nothing",
    uses: ["gate"],
    roles: DECIDERS,
    actors: true,
    input: z
      .strictObject({ args: jsonSchema.optional().describe("The whole new arguments."), steps: stepsSchema })
      .superRefine(checkOneEdit),
    output: editPreviewSchema,
    handle: async (call, edit) => call.gate.previewEdit(call.caller, await need(call, "approval"), edit),
  }),
  "approvals.decide": operation("POST", "/v1/approvals/{id}/decision", {
    summary: "Approve, reject, edit or answer an approval",
    uses: ["commit", "gate", "watcher"],
    unblocks: true,
    roles: DECIDERS,
    actors: true,
    input: z.strictObject({ ...choiceShape, ...waitShape }).superRefine(checkChoice),
    output: approvalSchema,
    async handle(call, { wait, ...choice }) {
      await commitOnce(call, call.id, async () =>
        rowsOf(await call.gate.decide(call.caller, await need(call, "approval"), choiceOf(choice))),
      );
      const approval = await need(call, "approval");
      await waitForRoot(call, approval, wait);
      return (await viewsOf(call, [approval]))[0] as Approval;
    },
  }),
};

function finderAmong<One extends ApprovalRecord>(approvals: One[], runId: string): (choice: NamedChoice) => One {
  const byId = new Map(approvals.map((approval) => [approval.id, [approval]]));
  const byCall = new Map<string | null, One[]>();
  for (const approval of approvals)
    byCall.set(approval.tool_call_id, [...(byCall.get(approval.tool_call_id) ?? []).slice(-20), approval]);
  const isAnyPending = approvals.some(({ status }) => status === "pending");
  return ({ approval_id, tool_call_id = "" }) => {
    const name = approval_id === undefined ? `tool_call_id ${quote(tool_call_id)}` : `id ${quote(approval_id)}`;
    const found = (approval_id === undefined ? byCall.get(tool_call_id) : byId.get(approval_id)) ?? [];
    const [first] = found;
    if (first && found.length === 1) return first;
    // Choosing the pending one would let a late click land on a call that nobody saw.
    if (first) {
      const details = { approval_ids: found.map(({ id }) => id) };
      const open = found.findLast(({ status }) => status === "pending");
      const fix = `Name one by approval_id${open ? `: ${open.id} is pending` : ""}.`;
      throw new OnceoverError("conflict", `Several approvals of this run have the ${name}. ${fix}`, details);
    }
    if (!isAnyPending) throw new OnceoverError("conflict", `Run ${runId} has no approval waiting.`);
    throw new OnceoverError("not_found", `Run ${runId} has no approval with the ${name}. List its pending approvals.`);
  };
}
