import { z } from "zod";
import { httpUrlSchema, secondsSchema, timeSchema } from "../../lib/schemas.js";
import { emailSchema } from "../accounts/contract.js";

const FOR_PEOPLE = [
  "approval.requested",
  "approval.reminder",
  "approval.escalated",
  "approval.undecidable",
  "action.uncertain",
  "run.failed",
] as const;
const FOR_PROGRAMS = [...FOR_PEOPLE, "approval.settled"] as const;
/** Only a channel that lists it hears it. */
export const DAILY_HEAD = "audit.head";
export type ChannelEvent = (typeof FOR_PROGRAMS)[number] | typeof DAILY_HEAD;

const secretSchema = z.string().trim().min(1);
const keySchema = z.base64().min(24);

const commonShape = {
  events: z
    .array(z.enum([...FOR_PEOPLE, DAILY_HEAD]))
    .default([...FOR_PEOPLE])
    .describe(
      "What the channel hears. A rule that names the channel reaches it regardless. Default: all but audit.head.",
    ),
  remind_seconds: secondsSchema
    .min(60)
    .nullable()
    .default(86_400)
    .describe("The time between reminders of an approval, or null for none."),
  gather_seconds: z
    .number()
    .nonnegative()
    .max(3600)
    .default(2)
    .describe(
      "A run's news is sent as one message once the run has been quiet for this long, or after 30 times as long.",
    ),
};

export const channelSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("slack"),
    token: secretSchema.describe("The app's bot token."),
    signing_secret: secretSchema.describe("The app's signing secret."),
    channel: z.string().trim().min(1).describe("The id of the Slack channel."),
    api_url: httpUrlSchema.optional().describe("Where Slack's API is. Default: https://slack.com/api/."),
    ...commonShape,
  }),
  z.strictObject({
    type: z.literal("email"),
    smtp_url: z
      .url({ protocol: /^smtps?$/, hostname: /./, error: "expected an smtp:// or smtps:// URL" })
      .describe("Such as smtp://user:password@host:587, or smtps:// for port 465."),
    from: z
      .string()
      .trim()
      .refine(
        (from) => emailSchema.safeParse(/^[^<>\r\n]*<(.*)>$/.exec(from)?.[1] ?? from).success,
        'expected an address, such as "onceover@example.com" or "Onceover <onceover@example.com>"',
      )
      .describe("The sender's address."),
    ...commonShape,
  }),
  z.strictObject({
    type: z.literal("webhook"),
    url: httpUrlSchema
      .refine((url) => !/^\w+:\/\/[^/?#]*@/.test(url), "expected a URL with no user or password")
      .describe("Where each message is posted."),
    secret: secretSchema
      .refine(
        (secret) => keySchema.safeParse(secret.replace(/^whsec_/, "")).success,
        'expected "whsec_" and then a key in base64, such as `openssl rand -base64 32` prints',
      )
      .describe("The signing key: whsec_ and then base64."),
    ...commonShape,
    events: z
      .array(z.enum([...FOR_PROGRAMS, DAILY_HEAD]))
      .default([...FOR_PROGRAMS])
      .describe("As for other channels, and also approval.settled. Default: all but audit.head."),
  }),
]);
export type ChannelConfig = z.output<typeof channelSchema>;
export type ChannelOf<Type extends ChannelConfig["type"]> = Extract<ChannelConfig, { type: Type }>;

export const channelFailureSchema = z.object({
  message: z.string(),
  /** The first of the failures in a row. */
  since: timeSchema,
  count: z.int(),
  retry_at: timeSchema,
});

/** The kind of entity that holds how a channel's deliveries are going, under the channel's name. */
export const CHANNEL_HEALTH = "channel_health";

export interface ChannelHealth {
  last_sent_at: string | null;
  failure: z.output<typeof channelFailureSchema> | null;
}

/** The kind of entity that holds how far a channel has read the feed, under the channel's name. */
export const CHANNEL_CURSOR = "channel_cursor";

/** Each channel's messages have a kind of their own, and so their own order of due times. */
export const outboxKindOf = (channel: string) => `outbox:${channel}`;
