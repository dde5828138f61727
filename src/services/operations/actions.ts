import { z } from "zod";
import { actionSchema, actionStatusSchema, publicAction, resolutionOutcomeSchema } from "../../domain/action.js";
import { ROLES } from "../../domain/caller.js";
import { rowsOf } from "../../domain/change.js";
import { jsonSchema } from "../../domain/schemas.js";
import { sideEffectSchema } from "../../domain/tool.js";
import type { Page, Subtree } from "../../store/store.js";
import { confinementOf } from "../accounts/visibility.js";
import { commitOnce } from "../commit-once.js";
import {
  type Call,
  need,
  nextCursorSchema,
  noInput,
  operation,
  pageShape,
  RESOLVERS,
  readPage,
  waitShape,
} from "../operation.js";
import { waitForRoot } from "../run-state.js";

// Stored times are compared as text, so a bound is rewritten in their form.
export const boundSchema = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], "expected an ISO 8601 time, such as 2026-01-31T09:00:00Z")
  .transform((time) => new Date(time).toISOString());

const filterSchema = (order: Page["order"]) =>
  z.strictObject({
    status: actionStatusSchema.optional(),
    tool: z.string().optional(),
    side_effect: sideEffectSchema.optional(),
    actor: z.string().optional().describe("An actor's id."),
    decided_by: z.string().optional().describe("A member's id."),
    since: boundSchema.optional().describe("Proposed at or after this time."),
    until: boundSchema.optional().describe("Proposed before this time."),
    ...pageShape(order),
  });

const pageSchema = z.object({ actions: z.array(actionSchema), next_cursor: nextCursorSchema });

async function list({ reader, caller }: Call, filter: z.output<ReturnType<typeof filterSchema>>, under?: Subtree) {
  const whose = under ? undefined : confinementOf(caller);
  const { rows, next_cursor } = await readPage(filter, (page) => reader.actions({ ...filter, under, whose }, page));
  return { actions: rows.map(publicAction), next_cursor };
}

export const listActions = operation({
  summary: "List actions, newest first",
  roles: ROLES,
  actors: true,
  input: filterSchema("desc"),
  output: pageSchema,
  handle: (call, filter) => list(call, filter),
});

export const listRunActions = operation({
  summary: "List the actions of a run and its children, oldest first",
  roles: ROLES,
  actors: true,
  input: filterSchema("asc"),
  output: pageSchema,
  handle: async (call, filter) => list(call, filter, await need(call, "run")),
});

export const getAction = operation({
  summary: "Get an action",
  roles: ROLES,
  actors: true,
  input: noInput,
  output: actionSchema,
  handle: async (call) => publicAction(await need(call, "action")),
});

export const resolveAction = operation({
  summary: "Say what became of an uncertain action",
  roles: RESOLVERS,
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
      rowsOf([await call.gate.resolve(call.caller, await need(call, "action"), resolution)]),
    );
    await waitForRoot(call, await need(call, "action"), wait);
    return publicAction(await need(call, "action"));
  },
});
