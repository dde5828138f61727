import { createHmac, timingSafeEqual } from "node:crypto";
import {
  type KnownBlock,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
} from "@slack/web-api";
import { z } from "zod";
import type { RawRequest, Services } from "../../api/operation.js";
import { isSettled } from "../../core/model/action.js";
import { type Approval, wantsAnswer } from "../../core/model/approval.js";
import { type Caller, DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import { hostOf, type LineKind } from "../../core/model/evidence-text.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { visibleLine } from "../../lib/text.js";
import { findMember, membersOf } from "../accounts/index.js";
import { type Aftermath, aftermathOf, hasAftermath } from "../approvals/contract.js";
import type { ChannelEvent, ChannelOf } from "./contract.js";
import { wordHead } from "./daily-head.js";
import {
  awaitsPeople,
  type Channel,
  claimedUnder,
  type Delivery,
  isAction,
  isApproval,
  linkTo,
  type Message,
  newMessage,
  outboxKind,
  SlowDown,
  type Subject,
  save,
  TIMEOUT_MS,
  type Transport,
} from "./outbox.js";
import { cut, describe, type Line, textOf, titleOf } from "./wording.js";

const MOST_AGE_SECONDS = 300;

const clickSchema = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.enum(["approve", "reject"]), value: z.string() })]),
  message: z
    .object({
      ts: z.string(),
      blocks: z.array(z.object({ elements: z.array(z.object({ value: z.string().optional() })).optional() })),
    })
    .optional()
    .catch(undefined),
});

// Slack takes 50 blocks in a message, and 3,000 characters in a text.
const MOST_SHOWN = 5;
const MOST_CHARACTERS = 2400;
// It also limits a whole message, and does not say how: it has refused 11,300 characters of text. With their buttons
// and footnotes, texts of this size stay under 10,000 bytes of JSON.
const MOST_TEXT_BYTES = 6000;
/** Kept for each text that is still to come. */
const SHORT_TEXT_BYTES = 600;
const FEWEST_CHARACTERS = 100;

/** Slack's words for a message that it will never take. */
const UNFIT = ["msg_blocks_too_long", "msg_too_long", "invalid_blocks", "invalid_blocks_format"];

/** How far Slack's clock may be behind ours. */
const CLOCK_MARGIN_MS = 600_000;
const MOST_HISTORY_PAGES = 5;

export function slackTransport(
  channel: Channel,
  config: ChannelOf<"slack">,
  services: Services,
  closed: AbortSignal,
): Transport {
  // The outbox retries, so the client must not.
  const slack = new WebClient(config.token, {
    slackApiUrl: config.api_url,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logLevel: LogLevel.ERROR,
    fetch: (url, init) => fetch(url, { ...init, signal: AbortSignal.any([closed, AbortSignal.timeout(TIMEOUT_MS)]) }),
  });

  async function post({ id, message: { event, root_run_id, posted, daily, at_ms }, subjects }: Delivery) {
    const { isFinal, text, blocks } = daily
      ? renderHead(wordHead(daily, at_ms))
      : await render(channel, event, root_run_id, subjects);
    const shows = digest({ text, blocks, parse: "none" });
    async function show(shown: KnownBlock[]) {
      const content = { text, blocks: shown, parse: "none" as const };
      if (posted) {
        if (posted.digest !== shows) await slack.chat.update({ channel: posted.channel, ts: posted.ts, ...content });
        return posted;
      }
      const marked = shown.map((block, index) => (index === 0 ? { ...block, block_id: id } : block));
      const asText = { mrkdwn: false, unfurl_links: false, unfurl_media: false };
      const reply = await slack.chat.postMessage({ channel: config.channel, ...content, blocks: marked, ...asText });
      return { channel: reply.channel ?? config.channel, ts: reply.ts ?? "" };
    }
    const place = await show(blocks).catch((error) => {
      if (!isUnfit(error)) throw error;
      const link = footnote(
        "Slack refused the details. They are in the console.",
        channel.links.page(`/runs/${root_run_id}`),
      );
      return show([...blocks.slice(0, 1), link]);
    });
    return isFinal ? {} : { posted: { ...place, digest: shows } };
  }

  /** Slack takes no idempotency key, so a new message bears its id, by which it is found in the channel's history. */
  async function find(id: string, { at_ms }: Message): Promise<Message["posted"]> {
    const oldest = String(Math.floor((at_ms - CLOCK_MARGIN_MS) / 1000));
    let cursor: string | undefined;
    for (let count = 0; count < MOST_HISTORY_PAGES; count++) {
      const page = await slack.conversations.history({ channel: config.channel, oldest, limit: 200, cursor });
      const ts = page.messages?.find(({ blocks }) => blocks?.[0]?.block_id === id)?.ts;
      if (ts) return { channel: config.channel, ts, digest: "" };
      cursor = page.response_metadata?.next_cursor;
      if (!cursor) break;
    }
    return undefined;
  }

  return {
    receive: clickReceiver(services, channel, slack, config.signing_secret),
    find: (id, message) =>
      find(id, message).catch((error) => {
        if (!(error instanceof WebAPIPlatformError)) throw failureOf(error);
        // An app that may not read the history must still tell people, at the risk of telling them twice.
        const about = { channel: channel.name, cause: error.data.error };
        channel.ambient.log.warn(
          about,
          "Slack's history cannot be read, so a message may show twice. Check the scopes",
        );
        return undefined;
      }),
    send: (delivery) =>
      post(delivery).catch((error) => {
        if (delivery.message.posted && error.data?.error === "message_not_found") return {};
        throw failureOf(error);
      }),
  };
}

function renderHead({ title, text }: ReturnType<typeof wordHead>) {
  const blocks: KnownBlock[] = [
    { type: "header", text: { type: "plain_text", text: title } },
    { type: "section", text: { type: "plain_text", text } },
  ];
  return { isFinal: true, text: title, blocks };
}

const isUnfit = (error: unknown) =>
  (error instanceof WebAPIPlatformError && UNFIT.includes(error.data.error)) ||
  (error instanceof WebAPIHTTPError && error.statusCode === 413);

const failureOf = (error: unknown) =>
  error instanceof WebAPIRateLimitedError ? new SlowDown(error.message, error.retryAfter * 1000) : error;

type Click = z.output<typeof clickSchema>;

function clickReceiver(services: Services, channel: Channel, slack: WebClient, signingSecret: string) {
  const workspace_id = DEFAULT_WORKSPACE;
  let home: { team_id?: string; enterprise_id?: string } | undefined;

  /** A shared channel has people of other organisations, whose addresses those organisations set. */
  async function callerOf(userId: string): Promise<Caller> {
    home ??= await slack.auth.test();
    const { user } = await slack.users.info({ user: userId });
    const isSameGrid = home.enterprise_id && user?.enterprise_user?.enterprise_id === home.enterprise_id;
    if (!user || user.deleted || user.is_email_confirmed === false || !(user.team_id === home.team_id || isSameGrid)) {
      throw new OnceoverError("forbidden", "Only a confirmed account of this Slack workspace can decide here.");
    }
    const email = user.profile?.email?.toLowerCase();
    if (!email) throw new OnceoverError("forbidden", "Slack gave no address for you. The app needs users:read.email.");
    const stored = (await membersOf(services.store, workspace_id).list()).find(({ body }) => body.email === email);
    const member = stored && (await findMember(services.store, workspace_id, stored.id));
    if (!member)
      throw new OnceoverError("forbidden", `No member of Onceover has the address ${email}. Ask for an invite.`);
    return { workspace_id, member, via: "slack" };
  }

  /** Gives what the person must be told, if the message will not show it. */
  async function decide({ user, actions: [{ action_id: decision, value: id }] }: Click): Promise<string | undefined> {
    const caller = await callerOf(user.id);
    const request = { name: "approvals.decide", params: { id }, input: { decision } };
    const approval = (await services.perform(caller, request)) as Approval;
    return approval.status === "pending" ? "Your vote is counted. The approval waits for others." : undefined;
  }

  return (request: RawRequest) => {
    const signature = verify(request, signingSecret);
    const click = clickIn(request);
    return async () => {
      if (!click) return;
      // A click that was refused must not work if it is replayed once the person's rights have grown.
      const once = { key: digest(["slack", signature]), fingerprint: "slack", result_id: click.actions[0].value };
      if ((await services.commit({ workspace_id, request: once })) !== null) return;
      const to = { channel: click.channel.id, user: click.user.id };
      const tell = (text: string) => slack.chat.postEphemeral({ ...to, text: escaped(text), parse: "none" });
      try {
        await adoptIfStray(channel, click);
        const text = await decide(click);
        if (text) await tell(text);
      } catch (error) {
        const isRefusal = error instanceof OnceoverError && error.status < 500;
        await tell(isRefusal ? error.message : "That may not have worked. Try again, or use the console.");
        if (!isRefusal) throw error;
      }
    };
  };
}

/** A copy that the outbox has lost track of would keep its buttons for ever. From this click on, it is kept up to date. */
async function adoptIfStray(
  channel: Channel,
  { message, channel: { id }, actions: [{ value }] }: Click,
): Promise<void> {
  const { reader, ambient } = channel;
  const approval = await reader.approval(value);
  if (!message || !approval) return;
  const { root_run_id } = approval;
  const parent = claimedUnder(root_run_id);
  const tracked = await reader.entities<Message>(outboxKind(channel), { parent }, EVERYTHING);
  if (tracked.some(({ body }) => body.posted?.ts === message.ts)) return;
  const ids = [...new Set(message.blocks.flatMap(({ elements = [] }) => elements.flatMap((one) => one.value ?? [])))];
  const about = { event: "approval.requested", root_run_id, ids, at_ms: Math.floor(ambient.clock.now()) } as const;
  const stray = newMessage(channel, about, parent);
  await save(channel, [{ ...stray, body: { ...stray.body, posted: { channel: id, ts: message.ts, digest: "" } } }]);
}

/** Gives the signature. Slack signs with the real time, so no other clock is asked. */
function verify({ body, headers }: RawRequest, secret: string): string {
  const timestamp = headers["x-slack-request-timestamp"] ?? "";
  const signature = `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:`).update(body).digest("hex")}`;
  const [expected, given] = [Buffer.from(signature), Buffer.from(headers["x-slack-signature"] ?? "")];
  const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= MOST_AGE_SECONDS;
  if (isFresh && given.length === expected.length && timingSafeEqual(given, expected)) return signature;
  throw new OnceoverError(
    "unauthorized",
    "Slack did not sign this request in the last five minutes. Check signing_secret, and this server's clock.",
  );
}

/** Slack sends other things to the same address, such as a check of its certificate. */
function clickIn({ body }: RawRequest): Click | undefined {
  const payload = new URLSearchParams(new TextDecoder().decode(body)).get("payload");
  try {
    return clickSchema.safeParse(JSON.parse(payload ?? "null")).data;
  } catch {
    throw new OnceoverError("invalid_request", 'The field "payload" is not JSON.');
  }
}

/** Slack's markup for mentions and links is all within angle brackets. */
const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const plain = (text: string) => ({ type: "plain_text" as const, text, emoji: false });

/**
 * The first few keep their places as they are settled, so that no button moves in under a pointer.
 * `isFinal` says that nothing which it shows can change.
 */
async function render(channel: Channel, event: ChannelEvent, runId: string, subjects: Subject[]) {
  const aftermaths: (Aftermath | undefined)[] = [];
  for (const subject of subjects) aftermaths.push(await readAftermath(channel, subject));
  const isOver = !subjects.some(awaitsPeople) && event !== "run.failed";
  const text = escaped((isOver ? "Settled. " : "") + titleOf(event, subjects));
  const blocks: KnownBlock[] = [{ type: "header", text: plain(cut(text, 150)) }];
  let room = MOST_TEXT_BYTES;
  for (const [index, subject] of subjects.slice(0, MOST_SHOWN).entries()) {
    let links = linkBlocks(subject);
    let [section, ...others] = await blocksOf(channel, subject, aftermaths[index], MOST_CHARACTERS);
    const own = room - SHORT_TEXT_BYTES * (Math.min(subjects.length, MOST_SHOWN) - index - 1);
    if (bytesOf([section, ...links]) > own) {
      // A character may take three bytes.
      const most = Math.max(FEWEST_CHARACTERS, Math.floor(own / 4));
      [section, ...others] = await blocksOf(channel, subject, aftermaths[index], most);
      links = [];
    }
    room -= bytesOf([section, ...links]);
    blocks.push(section, ...links, ...others);
  }
  const rest = subjects.slice(MOST_SHOWN);
  if (rest.length > 0) {
    const note = `And ${rest.length} more, of which ${rest.filter(awaitsPeople).length} wait.`;
    blocks.push(footnote(note + tally(aftermaths.slice(MOST_SHOWN)), channel.links.page(`/runs/${runId}`)));
  }
  const isOpen = (one: Subject) => (isAction(one) ? !isSettled(one) : awaitsPeople(one));
  return { text, blocks, isFinal: !subjects.some(isOpen) && aftermaths.every((one) => one?.isFinal ?? true) };
}

const bytesOf = (blocks: KnownBlock[]) => Buffer.byteLength(JSON.stringify(blocks));

async function readAftermath({ reader }: Channel, subject: Subject): Promise<Aftermath | undefined> {
  if (!isApproval(subject) || !hasAftermath(subject)) return undefined;
  const action = await reader.action(subject.action_id ?? "");
  return action && aftermathOf(subject, action);
}

function tally(aftermaths: (Aftermath | undefined)[]): string {
  const counts = new Map<string, number>();
  for (const one of aftermaths) if (one) counts.set(one.words, (counts.get(one.words) ?? 0) + 1);
  return [...counts].map(([words, count]) => ` ${words}: ${count}.`).join("");
}

const SQUARES: Partial<Record<LineKind, string>> = { added: "🟩", removed: "🟥", same: "⬜" };

/** Slack cannot colour text, so a square takes the place of the bar. */
function coloured(line: Line): string {
  const square = line.kind && SQUARES[line.kind];
  return square ? square + line.text.slice(1) : textOf(line);
}

const MOST_LINKS = 3;
const LONGEST_LINK = 300;

/** Only the host is the link's text, since a label is someone's own words. The section has the labels. */
function linkBlocks(subject: Subject): KnownBlock[] {
  const all = (isApproval(subject) && subject.evidence?.links) || [];
  const elements = all
    .filter(({ url }) => escaped(url).length <= LONGEST_LINK)
    .slice(0, MOST_LINKS)
    .map((link) => `<${escaped(link.url).replaceAll("|", "%7C")}|${escaped(hostOf(link))}>`)
    .map((text) => ({ type: "mrkdwn" as const, text, verbatim: true }));
  return elements.length > 0 ? [{ type: "context", elements }] : [];
}

async function blocksOf(
  channel: Channel,
  subject: Subject,
  aftermath: Aftermath | undefined,
  mostCharacters: number,
): Promise<[KnownBlock, ...KnownBlock[]]> {
  const { lines, isWhole } = describe(channel, subject);
  const text = lines.map(coloured).join("\n");
  const shown = cut(escaped(text), mostCharacters);
  // Otherwise Slack may fold the end of a long text behind "see more", and leave the buttons in view.
  const section: KnownBlock = { type: "section", text: plain(shown), expand: true };
  const link = linkTo(channel, subject);
  if (!isApproval(subject) || !awaitsPeople(subject)) {
    const decided = aftermath && subject.status === "cancelled" ? [] : [await stateOf(channel, subject)];
    return [section, footnote([...decided, ...(aftermath ? [wordAftermath(channel, aftermath)] : [])].join(" "), link)];
  }

  const button = (action_id: string, label: string, style: "primary" | "danger") =>
    ({ type: "button", action_id, text: plain(label), style, value: subject.id }) as const;
  const needsAnswer = wantsAnswer(subject);
  const canApprove = !needsAnswer && isWhole && shown === escaped(text);
  const elements = [
    ...(canApprove ? [button("approve", "Approve", "primary")] : []),
    button("reject", "Reject", "danger"),
  ];
  const note = needsAnswer ? "Answer in the console." : "Not all of it is shown here, so approve it in the console.";
  return [section, { type: "actions", elements }, footnote(canApprove ? "Waiting." : note, link)];
}

async function stateOf({ store }: Channel, subject: Subject): Promise<string> {
  if (isAction(subject) && awaitsPeople(subject)) return "Someone must find out whether it happened.";
  const state = subject.status.charAt(0).toUpperCase() + subject.status.slice(1);
  if (!isApproval(subject) || subject.status === "expired" || subject.status === "cancelled") return `${state}.`;
  const deciders =
    subject.status === "approved" ? subject.decisions.filter((one) => !one.has_lapsed) : subject.decisions.slice(-1);
  const names = deciders.map(async ({ by }) => {
    if (by.startsWith("actor:")) return "the requester";
    return (await findMember(store, subject.workspace_id, by))?.email ?? by;
  });
  return names.length > 0 ? `${state} by ${(await Promise.all(names)).join(", ")}.` : `${state}.`;
}

function wordAftermath({ ambient }: Channel, { words, cause }: Aftermath): string {
  return cause ? `${words}: ${visibleLine(cut(ambient.redact(cause), 300))}` : `${words}.`;
}

function footnote(note: string, url: string): KnownBlock {
  const link = { type: "mrkdwn" as const, text: `<${url}|Open in Onceover>`, verbatim: true };
  return { type: "context", elements: [plain(cut(escaped(note), 1000)), ...(url.startsWith("/") ? [] : [link])] };
}
