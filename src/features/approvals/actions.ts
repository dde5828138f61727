import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import {
  boundSchema,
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
import {
  actionSchema,
  actionStatusSchema,
  publicAction,
  resolutionOutcomeSchema,
  rowsOf,
} from "../../core/model/action.js";
import { type ApprovalRecord, decisionSchema } from "../../core/model/approval.js";
import { ROLES } from "../../core/model/caller.js";
import { LONGEST_LISTED, listedAction, listedActionSchema } from "../../core/model/listed.js";
import type { Page, Subtree } from "../../core/model/reader.js";
import { approvalsUpTo } from "../../core/model/reader.js";
import { sideEffectSchema } from "../../core/model/tool.js";
import { resolutionReviewSchema } from "../../core/policy/review.js";
import { viewsThatFit } from "../../lib/json.js";
import { jsonSchema } from "../../lib/schemas.js";
import { waitForRoot } from "../runs/index.js";

const filterSchema = (order: Page["order"]) =>
  z.strictObject({
    status: actionStatusSchema.optional(),
    tool: z.string().optional(),
    side_effect: sideEffectSchema.optional(),
    actor: z.string().optional().describe("An actor's id."),
    decided_by: z.string().optional().describe("A member's id."),
    since: boundSchema.optional().describe("Proposed at or after this time."),
    until: boundSchema.optional().describe("Proposed before this time."),
    include: z.literal("decisions").optional().describe("Adds every decision that was made on each action."),
    ...pageShape(order),
  });

const decisionsSchema = z.array(decisionSchema.extend({ approval_id: z.string() }));

const pageSchema = z.object({
  actions: z.array(listedActionSchema.extend({ decisions: decisionsSchema.optional() })),
  next_cursor: nextCursorSchema,
});

/** A vote that an approval was opened with may be one from the approval before. It is listed once. */
function decisionsOf(approvals: ApprovalRecord[]): z.output<typeof decisionsSchema> {
  return approvals.flatMap(({ id: approval_id, decisions, inherited }, index) => {
    // Format 1 did not count them, and carried over only an edit.
    const count = inherited ?? Number(isDeepStrictEqual(decisions[0], approvals[index - 1]?.decisions.at(-1)));
    return decisions.slice(count).map((decision) => ({ approval_id, ...decision }));
  });
}

async function list(
  { reader, caller }: Call,
  filter: z.output<ReturnType<typeof filterSchema>>,
  under?: Subtree,
): Promise<z.output<typeof pageSchema>> {
  const whose = under ? undefined : confinementOf(caller);
  const { rows, next_cursor } = await readPage(filter, (page) =>
    reader.actions({ ...filter, under, whose }, { ...page, longest: LONGEST_LISTED }),
  );
  if (!filter.include) return { actions: rows.map(listedAction), next_cursor };
  const actions = await viewsThatFit(rows, async (action) => ({
    ...listedAction(action),
    decisions: decisionsOf(await approvalsUpTo(reader, action.approval_id)),
  }));
  return { actions: [...actions], next_cursor: actions.is_cut ? (actions.at(-1)?.id ?? null) : next_cursor };
}

export const listRunActions = operation("GET", "/v1/runs/{id}/actions", {
  summary: "List the actions of a run and its children, oldest first",
  roles: ROLES,
  actors: true,
  input: filterSchema("asc"),
  output: pageSchema,
  handle: async (call, filter) => list(call, filter, await need(call, "run")),
});

export const actionOperations = {
  "actions.list": operation("GET", "/v1/actions", {
    summary: "List actions, newest first",
    roles: ROLES,
    actors: true,
    input: filterSchema("desc"),
    output: pageSchema,
    handle: (call, filter) => list(call, filter),
  }),
  "actions.get": operation("GET", "/v1/actions/{id}", {
    summary: "Get an action",
    uses: ["gate"],
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      include: z.literal("review").optional().describe("Adds what it takes to resolve it, and what you may do."),
    }),
    output: actionSchema.extend({ review: resolutionReviewSchema.optional() }),
    async handle(call, { include }) {
      const action = await need(call, "action");
      return {
        ...publicAction(action),
        ...(include && { review: await call.gate.reviewResolution(call.caller, action) }),
      };
    },
  }),
  "actions.resolve": operation("POST", "/v1/actions/{id}/resolution", {
    summary: "Say what became of an uncertain action",
    uses: ["commit", "gate", "watcher"],
    unblocks: true,
    roles: DECIDERS,
    input: z
      .strictObject({
        outcome: resolutionOutcomeSchema,
        result: jsonSchema.optional().describe("For happened: what the model gets as the result."),
        attempt: z.int().optional().describe("Required for retry: the attempt_count that was seen."),
        comment: z.string().max(10_000).optional(),
        ...waitShape,
      })
      .refine(({ outcome, attempt }) => outcome !== "retry" || attempt !== undefined, {
        path: ["attempt"],
        error: 'is required for "retry": give the attempt_count that you saw',
      })
      .refine(({ outcome, result }) => outcome === "happened" || result === undefined, {
        path: ["result"],
        error: 'only the outcome "happened" takes it',
      }),
    output: actionSchema,
    async handle(call, { wait, ...resolution }) {
      await commitOnce(call, call.id, async () =>
        rowsOf(await call.gate.resolve(call.caller, await need(call, "action"), resolution)),
      );
      await waitForRoot(call, await need(call, "action"), wait);
      return publicAction(await need(call, "action"));
    },
  }),
};
