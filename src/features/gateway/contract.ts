import { z } from "zod";
import { secondsSchema } from "../../lib/schemas.js";

export const wrapperNameSchema = z.string().regex(/^[\w-]{1,64}$/, "expected 1 to 64 letters, digits, - or _");

export const gatewaySchema = z.strictObject({
  tools: z
    .array(z.string().min(1))
    .default([])
    .describe("What clients may call: globs of tools, and exact names of agents and workflows."),
  plans: z.boolean().optional().describe("Offers submit_plan, for several calls of those tools under one approval."),
  wrappers: z
    .array(wrapperNameSchema)
    .default([])
    .describe("Names of wrappers, so that rules and agents can mention their tools before they connect."),
  hold_seconds: z
    .number()
    .nonnegative()
    .max(3600)
    .default(45)
    .describe("How long a call waits before it answers that it is pending. Many clients give up at 60."),
  repeat_seconds: secondsSchema
    .default(3600)
    .describe("For this long after a client's write, the very same call gets its undelivered result, or else asks."),
  repeatable: z
    .array(z.string().min(1))
    .default([])
    .describe("Globs of tools, agents and workflows that a client may call again in the very same way without asking."),
});
export type GatewayConfig = z.output<typeof gatewaySchema>;

/** Names the wrapper whose client makes a request, as `name/id`. */
export const WRAPPER_HEADER = "onceover-lender";

/** Where a result's structured content holds what Onceover has to say about the call. */
export const NOTICE_KEY = "onceover_notice";

export const WAIT_TOOL = {
  name: "onceover_wait",
  description:
    "Waits for a call that was answered as pending, and gives its result. If it is still pending, call this again. " +
    "It cannot approve anything: only a person can.",
  inputSchema: {
    type: "object" as const,
    properties: { action_id: { type: "string", description: "The id in the pending answer." } },
    required: ["action_id"],
    additionalProperties: false,
  },
  annotations: { readOnlyHint: true },
};
