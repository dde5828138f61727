import { changedEntity, type Entity, nextEntity } from "../../core/model/entity.js";
import { Tally } from "../../core/policy/votes.js";
import { isoTime } from "../../lib/clock.js";
import { messageOf } from "../../lib/errors.js";
import { earlierCalls } from "../guard/index.js";
import { CHANNEL_HEALTH, type ChannelHealth } from "./contract.js";
import {
  awaitsPeople,
  type Channel,
  claimedUnder,
  isApproval,
  keyOf,
  type Message,
  newMessage,
  outboxKind,
  SlowDown,
  type Subject,
  save,
  type Transport,
} from "./outbox.js";

/** After this, a sender that has stored no outcome is taken for dead. It is well over a transport's timeout. */
const CLAIM_MS = 60_000;
const HOUR_MS = 3_600_000;
const GIVE_UP_MS = 72 * HOUR_MS;
/** Short, so that one message which is always refused delays the others little. */
const LONGEST_CHANNEL_PAUSE_MS = 60_000;

type Outcome = { put: Entity[]; remove?: Entity[] };

/** Sends one channel's messages, one at a time. */
export class Courier {
  constructor(
    private readonly channel: Channel,
    private readonly transport: () => Promise<Transport>,
  ) {}

  /** Tries the earliest message, if it is due. Gives the time to call again, or null if the outbox is empty. */
  async step(): Promise<number | null> {
    const { store, ambient } = this.channel;
    const [next] = await store.entitiesByDueTime<Message>(outboxKind(this.channel), 1);
    if (!next) return null;
    const { failure } = (await this.nextHealth()).body;
    const dueMs = Math.max(Number(next.due_at_ms), failure ? Date.parse(failure.retry_at) : 0);
    if (dueMs > ambient.clock.now()) return dueMs;
    const body = { ...next.body, claims: next.body.claims + 1, is_outdated: false };
    const claimed = changedEntity(next, body, { parent: claimedUnder(body.root_run_id), due_at_ms: this.in(CLAIM_MS) });
    if (await save(this.channel, [claimed])) await this.deliver(claimed);
    return 0;
  }

  private async deliver(claimed: Entity<Message>): Promise<void> {
    const failed = (error: unknown) => (current: Entity<Message>) => this.afterFailure(current, error);
    const { id } = claimed;
    const progress = async (done: Partial<Message>) => {
      const isOwn = await this.change(claimed, async (current) => ({
        put: [changedEntity(current, { ...current.body, ...done }, { due_at_ms: this.in(CLAIM_MS) })],
      }));
      if (!isOwn) throw new Error("Another node has taken this message over.");
    };
    let message = claimed.body;
    try {
      const posted = await this.leftByEarlierAttempt(claimed);
      if (posted) await progress({ posted });
      if (posted) message = { ...message, posted };
    } catch (error) {
      await this.change(claimed, failed(error));
      return;
    }
    const subjects = await Promise.all((await this.subjectsOf(message)).map((one) => this.withEarlierCalls(one)));
    if ((subjects.length === 0 && !message.daily) || (!message.posted && this.isTooOld(claimed, subjects))) {
      await this.change(claimed, async (current) => ({ put: [], remove: [current] }));
      return;
    }
    const isFirst = !claimed.body.posted;
    const outcome = await this.transport()
      .then((transport) => transport.send({ id, message, subjects, progress }))
      .then((done) => (current: Entity<Message>) => this.afterSuccess(current, done, subjects, isFirst), failed);
    await this.change(claimed, outcome);
  }

  /** Such a message must not be posted again, and its buttons must go even if nobody needs telling any more. */
  private async leftByEarlierAttempt({ id, body }: Entity<Message>): Promise<Message["posted"]> {
    if (body.posted || body.claims === 1 || this.in(-GIVE_UP_MS) >= body.at_ms) return undefined;
    return (await this.transport()).find?.(id, body);
  }

  /** People are not told of what no longer needs them. A program is, so that its record is whole. */
  private async withEarlierCalls(subject: Subject): Promise<Subject> {
    if (!isApproval(subject) || subject.session === undefined) return subject;
    return { ...subject, earlier_calls: await earlierCalls(this.channel.reader, subject) };
  }

  private async subjectsOf({ event, ids, posted }: Message): Promise<Subject[]> {
    const { reader, config } = this.channel;
    const kind = event === "run.failed" ? "run" : event === "action.uncertain" ? "action" : "approval";
    const subjects: Subject[] = [];
    const tally = new Tally(reader);
    for (const id of ids) {
      const subject = await reader[kind](id);
      if (subject) subjects.push(isApproval(subject) ? await tally.present(subject) : subject);
    }
    if (event === "approval.undecidable" && !posted)
      return subjects.filter((one) => isApproval(one) && one.undecidable);
    const isNudge = event === "approval.reminder" || event === "approval.escalated";
    return posted || kind === "run" || (config.type === "webhook" && !isNudge)
      ? subjects
      : subjects.filter(awaitsPeople);
  }

  /** Old news that was never tried is a backlog, as of a channel that was out of the config for a while. */
  private isTooOld({ id, body }: Entity<Message>, subjects: Subject[]): boolean {
    const { ambient, name } = this.channel;
    if (this.in(-GIVE_UP_MS) < body.at_ms) return false;
    if (body.failures === 0) return !subjects.some(awaitsPeople);
    ambient.log.error({ channel: name, message_id: id }, "A notification failed for three days, and was dropped");
    return true;
  }

  private async afterSuccess(
    current: Entity<Message>,
    done: Partial<Message>,
    subjects: Subject[],
    isFirst: boolean,
  ): Promise<Outcome> {
    const { event, root_run_id, is_outdated } = current.body;
    const { remind_seconds } = this.channel.config;
    const health = await this.nextHealth();
    const put: Entity[] = [{ ...health, body: { ...health.body, last_sent_at: isoTime(this.in(0)), failure: null } }];
    const ids = subjects.map(({ id }) => id);
    if (event === "approval.reminder" && isFirst && remind_seconds !== null) {
      put.push(newMessage(this.channel, { event, root_run_id, ids, at_ms: this.in(remind_seconds * 1000) }));
    }
    if (!done.posted) return { put, remove: [current] };
    // It rests until the collector finds that something which it shows has changed.
    const body = { ...current.body, ...done, ids, failures: 0 };
    return { put: [...put, changedEntity(current, body, { due_at_ms: is_outdated ? this.in(0) : null })] };
  }

  private async afterFailure(current: Entity<Message>, error: unknown): Promise<Outcome> {
    const { ambient, name } = this.channel;
    const cause = error instanceof Error && error.cause ? `: ${messageOf(error.cause)}` : "";
    const message = ambient.redact(messageOf(error) + cause).slice(0, 500);
    const askedMs = error instanceof SlowDown ? Math.min(error.waitMs, 24 * HOUR_MS) : 0;
    const jitter = 1 + ambient.random() / 4;
    const retryMs = (count: number, mostMs: number) =>
      this.in(Math.max(askedMs, Math.min(2 ** count * 500 * jitter, mostMs)));
    const health = await this.nextHealth();
    const { since = isoTime(this.in(0)), count = 0 } = health.body.failure ?? {};
    const retry_at = isoTime(retryMs(count + 1, LONGEST_CHANNEL_PAUSE_MS));
    ambient.log.warn({ channel: name, message_id: current.id, cause: message }, "A notification could not be sent");
    const failures = current.body.failures + 1;
    const put = [{ ...health, body: { ...health.body, failure: { message, since, count: count + 1, retry_at } } }];
    const retry = changedEntity(current, { ...current.body, failures }, { due_at_ms: retryMs(failures, HOUR_MS) });
    const isUpdateLost = current.body.posted && failures >= 20;
    return isUpdateLost ? { put, remove: [current] } : { put: [...put, retry] };
  }

  /** Changes a claimed message, which the collector may mark meanwhile. False if the claim has been lost. */
  private async change(
    claimed: Entity<Message>,
    plan: (current: Entity<Message>) => Promise<Outcome>,
  ): Promise<boolean> {
    for (;;) {
      const current = await this.channel.reader.entity<Message>(claimed.kind, claimed.id);
      if (current?.body.claims !== claimed.body.claims) return false;
      const { put, remove } = await plan(current);
      if (await save(this.channel, put, remove)) return true;
    }
  }

  private async nextHealth(): Promise<Entity<ChannelHealth>> {
    const { reader, name } = this.channel;
    const stored = await reader.entity<ChannelHealth>(CHANNEL_HEALTH, name);
    return nextEntity(stored, keyOf(CHANNEL_HEALTH, name), stored?.body ?? { last_sent_at: null, failure: null });
  }

  private in(ms: number): number {
    return Math.floor(this.channel.ambient.clock.now() + ms);
  }
}
