import type { RawRequest, Services } from "../../api/operation.js";
import type { ActionRecord } from "../../core/model/action.js";
import type { ApprovalRecord } from "../../core/model/approval.js";
import { DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import { type Entity, newEntity } from "../../core/model/entity.js";
import type { EarlierCall } from "../../core/model/evidence-text.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import type { RunRecord } from "../../core/model/run.js";
import type { Head } from "../audit/contract.js";
import { type ChannelConfig, type ChannelEvent, outboxKindOf } from "./contract.js";

export const TIMEOUT_MS = 15_000;

/** One channel of the config file. It reads the default workspace, and no other. */
export interface Channel extends Pick<Services, "ambient" | "store" | "links" | "commit" | "gate"> {
  name: string;
  config: ChannelConfig;
  reader: WorkspaceReader;
}

/** One message. Unless it has a head, it holds only ids: what it says is read when it is sent. */
export interface Message {
  event: ChannelEvent;
  root_run_id: string;
  /** Of approvals, actions or a run, as the event says. */
  ids: string[];
  /** The day's head of the record, which every attempt sends alike. Such a message has no run and no ids. */
  daily?: { head: Head; is_intact: boolean };
  /** What they weighed when they were gathered. Sending reads them all, so a message takes only so much. */
  weight?: number;
  /** When the first of them became news. */
  at_ms: number;
  /** Rises with each claim, so that a sender can tell whether the message is still its own. */
  claims: number;
  /** The attempts that have failed in a row. */
  failures: number;
  /** The members who have had their copy. */
  sent_to?: string[];
  /** Where it was posted, if it can be changed there, and a digest of what it shows. */
  posted?: { channel: string; ts: string; digest: string };
  /** Something that it shows has changed since it was claimed. */
  is_outdated?: boolean;
}

export const outboxKind = ({ name }: Channel) => outboxKindOf(name);

/** The parent of a run's messages once they have been claimed. Until then, it names what a message gathers. */
export const claimedUnder = (rootRunId: string) => `claimed ${rootRunId}`;

export const keyOf = (kind: string, id: string) => ({ workspace_id: DEFAULT_WORKSPACE, kind, id });

export function newMessage(
  channel: Channel,
  about: Pick<Message, "event" | "root_run_id" | "ids" | "at_ms" | "daily">,
  parent: string | null = null,
): Entity<Message> {
  const key = keyOf(outboxKind(channel), channel.ambient.newId("msg"));
  return newEntity(key, { ...about, claims: 0, failures: 0 }, { parent, due_at_ms: about.at_ms });
}

/** False if another commit changed one of them first. */
export async function save({ commit }: Channel, put: Entity[], remove: Entity[] = []): Promise<boolean> {
  return (await commit({ workspace_id: DEFAULT_WORKSPACE, put, remove })) === null;
}

/** What a message is about, as it is now. */
export type Subject = Asked | ActionRecord | RunRecord;
export type Asked = ApprovalRecord & { earlier_calls?: EarlierCall[] };

export const isApproval = (subject: Subject): subject is ApprovalRecord => "ballots" in subject;
export const isAction = (subject: Subject): subject is ActionRecord => "attempt_count" in subject;
export const awaitsPeople = (one: Subject) => one.status === (isApproval(one) ? "pending" : "uncertain");

export function linkTo({ links }: Channel, subject: Subject): string {
  if (isApproval(subject)) return links.approval(subject.id);
  return isAction(subject) ? links.action(subject.id) : links.page(`/runs/${subject.id}`);
}

export interface Delivery {
  /** The same for every attempt. */
  id: string;
  message: Message;
  subjects: Subject[];
  /** Stores part of the work as done, and renews the claim. It rejects if the claim has been lost. */
  progress(done: Partial<Message>): Promise<void>;
}

export interface Transport {
  /** Gives what to remember of the message. With `posted`, it is kept, and sent again when what it shows changes. */
  send(delivery: Delivery): Promise<Partial<Message>>;
  /** Where an earlier attempt, whose answer was lost, left the message, if it did. */
  find?(id: string, message: Message): Promise<Message["posted"]>;
  /** Rejects at once unless the request is genuine. Otherwise it gives the work that the request asks for. */
  receive?(request: RawRequest): () => Promise<void>;
}

/** The receiver said how long to stay away. */
export class SlowDown extends Error {
  constructor(
    message: string,
    readonly waitMs: number,
  ) {
    super(message);
  }
}
