import { createTransport } from "nodemailer";
import { ADMINS, confinementOf, isVisible } from "../../api/operation.js";
import type { ApprovalRecord } from "../../core/model/approval.js";
import { type Caller, DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import type { LineKind } from "../../core/model/evidence-text.js";
import { reviewOf } from "../../core/policy/review.js";
import { UNVERIFIED_DOMAIN } from "../accounts/contract.js";
import { membersOf } from "../accounts/index.js";
import type { ChannelEvent, ChannelOf } from "./contract.js";
import { wordHead } from "./daily-head.js";
import { type Channel, isAction, isApproval, linkTo, type Subject, TIMEOUT_MS, type Transport } from "./outbox.js";
import { describe, type Line, textOf, titleOf } from "./wording.js";

const MOST_SHOWN = 10;

/** Each member gets a mail of their own, which tells only of what they can act on. */
export function emailTransport(channel: Channel, config: ChannelOf<"email">): Transport {
  const { ambient, store, name } = channel;
  const timeouts = { connectionTimeout: TIMEOUT_MS, greetingTimeout: TIMEOUT_MS, socketTimeout: TIMEOUT_MS };
  const mailer = createTransport({ url: config.smtp_url, ...timeouts });
  const domain = /@([^@>]+)>?$/.exec(config.from)?.[1];
  return {
    async send({ id, message: { event, root_run_id, sent_to: before = [], daily, at_ms }, subjects, progress }) {
      const head = daily && wordHead(daily, at_ms);
      const sent_to = [...before];
      let deferral: unknown;
      let refusal: unknown;
      for (const { body: member } of await membersOf(store, DEFAULT_WORKSPACE).list()) {
        if (sent_to.includes(member.id) || member.is_suspended || member.email.endsWith(UNVERIFIED_DOMAIN)) continue;
        const caller: Caller = { workspace_id: DEFAULT_WORKSPACE, member, via: "api" };
        const theirs = await concernOf(channel, caller, event, subjects);
        if (head ? !ADMINS.includes(member.role) : theirs.length === 0) continue;
        const mail = (body: { text: string; html?: string }) =>
          mailer.sendMail({
            from: config.from,
            to: { name: "", address: member.email },
            messageId: `<${id}.${member.id}@${domain}>`,
            subject: head?.title ?? titleOf(event, theirs),
            ...body,
            headers: { "Auto-Submitted": "auto-generated" },
          });
        try {
          await mail(head ? { text: `${head.text}\n` } : bodyOf(channel, root_run_id, theirs)).catch((error) => {
            // A server may refuse a text for its size, or take it for spam.
            if (head || error.command !== "DATA" || ![552, 554].includes(error.responseCode)) throw error;
            return mail({ text: `Open: ${channel.links.page(`/runs/${root_run_id}`)}\n` });
          });
        } catch (error) {
          // One bad address must not keep the mail from the others. Some servers refuse it only after the data.
          const { command, responseCode } = Object(error);
          if (command !== "RCPT TO" && command !== "DATA") throw error;
          if (responseCode < 500) deferral = error;
          else {
            refusal = error;
            ambient.log.warn(
              { channel: name, member_id: member.id, code: responseCode },
              "A member's address was refused",
            );
          }
          continue;
        }
        sent_to.push(member.id);
        await progress({ sent_to: [...sent_to] });
      }
      if (deferral) throw deferral;
      // A refusal is final. But if nobody could be mailed, the fault is likely the channel's own.
      if (refusal && sent_to.length === 0) throw refusal;
      if (sent_to.length === 0) ambient.log.warn({ channel: name, run_id: root_run_id, event }, "No member to mail");
      return {};
    },
  };
}

async function concernOf(
  channel: Channel,
  caller: Caller,
  event: ChannelEvent,
  subjects: Subject[],
): Promise<Subject[]> {
  const nowMs = channel.ambient.clock.now();
  const { id, role } = caller.member;
  const mayAgree = (approval: ApprovalRecord, atMs: number) =>
    reviewOf(approval, caller, atMs).may.some((choice) => choice === "approve" || choice === "respond");
  const resolvable = new Set<Subject>();
  for (const action of subjects.filter(isAction)) {
    if ((await channel.gate.reviewResolution(caller, action)).may.length > 0) resolvable.add(action);
  }
  const theirs = subjects.filter((subject) => {
    if (isAction(subject)) return resolvable.has(subject);
    if (!isApproval(subject)) return ADMINS.includes(role) || subject.started_by === id;
    if (event === "approval.undecidable") return ADMINS.includes(role);
    return mayAgree(subject, nowMs) && !(event === "approval.escalated" && mayAgree(subject, 0));
  });
  // They all belong to one tree, which a member sees whole or not at all.
  if (!theirs[0] || !(await isVisible(channel.reader, caller, theirs[0]))) return [];
  // A session may have calls for other people.
  return confinementOf(caller) ? theirs.map((one) => ({ ...one, earlier_calls: [] })) : theirs;
}

/** A mail is plain text. One with a diff has the same lines as HTML too, for their colours. */
function bodyOf(channel: Channel, runId: string, subjects: Subject[]) {
  const parts = subjects
    .slice(0, MOST_SHOWN)
    .map((one): Line[] => [...describe(channel, one, unlinked).lines, { text: "Open:", url: linkTo(channel, one) }]);
  const more = subjects.length - parts.length;
  if (more > 0) parts.push([{ text: `And ${more} more:`, url: channel.links.page(`/runs/${runId}`) }]);
  const lines = parts.flatMap((part, index) => (index > 0 ? [{ text: "" }, ...part] : part));
  const text = `${lines.map(textOf).join("\n")}\n`;
  if (!lines.some(({ kind }) => kind)) return { text };
  return { text, html: `<pre style="white-space:pre-wrap">${lines.map(htmlOf).join("\n")}</pre>` };
}

const STYLES: Partial<Record<LineKind, string>> = {
  added: "color:#14693c;background:#e5f6ec",
  removed: "color:#b4232b;background:#fdecec",
};

const escaped = (text: string) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function htmlOf({ text, kind, url }: Line): string {
  const style = kind && STYLES[kind];
  if (style) return `<span style="${style}">${escaped(text)}</span>`;
  return escaped(text) + (url ? ` <a href="${escaped(url)}">${escaped(url)}</a>` : "");
}

/** Mail programs make links of addresses even in plain text, and even of a bare host. */
const unlinked = (text: string) =>
  text.replace(/:(?=\/\/)|(?<=\bmailto):|(?<=[\p{L}\d])\.(?=\p{L}{2})|(?<=\bwww|\d\.\d{1,3}\.\d{1,3})\./giu, "[$&]");
