// The protocol by which another process has its own tools guarded:
//
//   POST /v1/guard/calls                  propose a call, or join the one that has its key
//   GET  /v1/guard/calls/{id}             wait until there is something to do
//   POST /v1/guard/calls/{id}/claim       ask to be the one caller that makes it
//   POST /v1/guard/calls/{id}/heartbeat   keep the claim
//   POST /v1/guard/calls/{id}/report      say what came of it
//   POST /v1/guard/calls/{id}/reconcile   say whether an interrupted attempt happened
//   GET  /v1/guard/calls                  find a call by its key, or list a session's
//   GET  /v1/guard/undos                  find the undos that people have asked for, to propose them
//
// Each request is safe to repeat. Each reply is the call as it stands, and its `next` says what the caller must do.

import { z } from "zod";
import { actionSchema } from "../../core/model/action.js";
import { actorSchema } from "../../core/model/caller.js";
import { riskLevelSchema, sideEffectSchema } from "../../core/model/tool.js";
import { jsonObjectSchema, jsonSchema, secondsSchema } from "../../lib/schemas.js";

export const appNameSchema = z.string().regex(/^[\w-]{1,64}$/, "expected 1 to 64 letters, digits, - or _");

/** What an app says of its tool. The config's `guarded_apps` wins over it. */
export const declarationSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,128}$/, "expected 1 to 128 letters, digits, dots, dashes or underscores")
    .describe("Without the app's name. Rules see APP.NAME."),
  description: z.string().optional(),
  input_schema: jsonObjectSchema.optional().describe("JSON Schema, which an approver's edit must fit too."),
  side_effect: sideEffectSchema.optional().describe("Default: write."),
  risk_level: riskLevelSchema.optional().describe("Default: R2, or R0 for a read."),
  target_key_namespace: z.string().min(1).optional().describe("Shared only with the same app's tools."),
  target_key_fields: z.array(z.string().min(1)).optional(),
  repeatable: z.boolean().optional(),
  timeout_seconds: secondsSchema.optional().describe("No lease lasts longer than this. Default: 300."),
  idempotent_for_seconds: secondsSchema.optional(),
  settles_within_seconds: z.number().nonnegative().max(86_400).optional(),
  can_reconcile: z.boolean().optional().describe("The caller can find out whether an interrupted call happened."),
  can_undo: z.boolean().optional().describe("The caller reports, with a success, the call that would reverse it."),
});
export type Declaration = z.output<typeof declarationSchema>;

/** What one of the tool's functions returned in the caller's process, or the message of what it threw. */
const finding = <Value extends z.ZodType>(value: Value) =>
  z.union([z.strictObject({ value }), z.strictObject({ error: z.string() })], "expected {value} or {error}").optional();

export const findingsSchema = z
  .strictObject({
    check: finding(z.string().nullable()).describe("The reason that the call must fail, or null if there is none."),
    before: finding(jsonSchema).describe("The call's target as it is now. A change in it asks again."),
    preview: finding(jsonSchema).describe("Text, or {title, fields, diffs, links, files}."),
    original_preview: finding(jsonSchema).describe("In a claim of an edited call: the preview of original_args."),
    undone_target: finding(z.string()).describe("For an undo: what its `after` would be now."),
    context: finding(jsonObjectSchema),
    needs_approval: finding(z.boolean()),
  })
  .describe("What the tool's functions make of the arguments just now. A claim gives the same ones as the proposal.");

export type Findings = z.output<typeof findingsSchema>;

export const DEFAULT_LEASE_SECONDS = 15;
export const DEFAULT_TIMEOUT_SECONDS = 300;

const claimIdSchema = z.string().regex(/^[\w-]{8,64}$/, "expected 8 to 64 letters, digits, - or _, such as a UUID");

const claimShape = {
  claim_id: claimIdSchema.describe("Random. Keep it when you retry a request, and make a new one once you execute."),
  lease_seconds: secondsSchema
    .default(DEFAULT_LEASE_SECONDS)
    .describe("If neither a heartbeat nor a report comes for this long, the call counts as interrupted."),
  findings: findingsSchema.default({}),
};

export const proposalSchema = z.strictObject({
  app: appNameSchema,
  tool: declarationSchema,
  args: jsonObjectSchema,
  given_args: jsonObjectSchema
    .optional()
    .describe("The arguments before your own schema filled any in. If given, equal calls are known by these."),
  key: z
    .string()
    .min(1)
    .max(1024)
    .optional()
    .describe("Names one action for ever, within the app. Without it, an equal call that is still open is joined."),
  why: z.string().max(10_000).optional().describe("Shown to approvers."),
  session: z.string().min(1).max(1024).optional().describe('Calls of one session are one "run" to grants and repeats.'),
  actor: actorSchema.optional(),
  screens_urls: z
    .boolean()
    .optional()
    .describe("The app has its own say on where a read may go. So a read does not ask by default about a new URL."),
  undo_id: z.string().min(1).optional().describe("Of a listed undo. It stands for the key, the session and the actor."),
  ...claimShape,
  claim_id: claimShape.claim_id.optional().describe("Also claims the call, if it may go at once."),
});

export const claimSchema = z.strictObject({
  ...claimShape,
  stage: z
    .string()
    .optional()
    .describe("The stage of the call that the findings were made for. If it has passed, nothing is claimed."),
});

export const heartbeatSchema = z.strictObject({ claim_id: claimIdSchema });

export const reportSchema = z.strictObject({
  claim_id: claimIdSchema.optional().describe("Default: the claim that won last."),
  outcome: z
    .enum(["succeeded", "refused", "unconfirmed", "threw", "lost"])
    .describe(
      "refused: it provably changed nothing. unconfirmed: it ended with an error result, and may have changed " +
        "something. threw: it ended, and nobody knows what it did. lost: it may still be running.",
    ),
  result: jsonSchema.optional(),
  undo: z
    .strictObject({
      tool: declarationSchema.shape.name,
      args: jsonObjectSchema,
      after: z.string().max(64).optional().describe("A digest of what `before` reads now that the call is made."),
    })
    .nullable()
    .optional()
    .describe("For a success: the call of this app that would reverse it, or null if there is none."),
  error: z.string().optional().describe("What went wrong, unless it succeeded."),
});
export type Report = z.output<typeof reportSchema>;

export const wantedUndoSchema = z.object({
  id: z.string(),
  tool: z.string().describe("Without the app's name."),
  args: jsonObjectSchema,
  undoes: actionSchema
    .pick({ id: true, run_id: true, tool: true, actor: true })
    .extend({ args: jsonObjectSchema, idempotency_key: z.string() })
    .describe("The call that it reverses."),
});
export type WantedUndo = z.output<typeof wantedUndoSchema>;

export const reconciliationSchema = z.strictObject({
  attempt: z.int().min(1).describe("The call's attempt_count, when it asked."),
  happened: z.boolean().nullable().describe("Null if you cannot tell."),
  result: jsonSchema.optional(),
  error: z.string().optional().describe("Why you cannot tell."),
});

export const guardedCallSchema = actionSchema.extend({
  next: z
    .enum(["wait", "claim", "execute", "reconcile", "done"])
    .describe("Only the request whose claim won is told to execute. An uncertain call is done, as far as callers go."),
  stage: z.string().describe("Changes whenever findings must be made afresh."),
  app: z.string(),
  session: z.string().nullable(),
  why: z.string().nullable(),
  idempotency_key: z.string().describe("The same for every attempt. Pass it to a receiver that honours such keys."),
  timeout_seconds: z.number(),
  is_cancelled: z.boolean().describe("Its run was cancelled, so an attempt that is under way should stop."),
  url: z.string().nullable().describe("Where a person can decide or resolve it, while it waits for one."),
});
export type GuardedCall = z.output<typeof guardedCallSchema>;
