// How the rest of Onceover sees stored data: the reads of one workspace, and the notice of what a commit changed. The
// stores implement both. They are declared here because policy and the commit rules need them too.

import type { JsonObject } from "../../lib/json.js";
import { type Fitted, PAGE_ROOM } from "../../lib/json.js";
import type { ActionRecord, ActionStatus } from "./action.js";
import type { ApprovalRecord, ApprovalStatus } from "./approval.js";
import type { AuditFilter, AuditRecord } from "./audit.js";
import type { Link } from "./chain.js";
import type { RequestRecord, UsedKey } from "./change.js";
import type { Entity, EntityKey } from "./entity.js";
import type { FactKey, FactName, FactRecord, FactType, LiveEvent } from "./fact.js";
import type { RunRecord, RunStatus, ThreadRecord, Usage } from "./run.js";

/**
 * The reads of one workspace, in which an id from another workspace finds nothing. Results may be shared between
 * callers, so never alter one. A read that fails rejects with `store_unavailable`.
 */
export interface WorkspaceReader extends Totals {
  run(id: string): Promise<RunRecord | undefined>;
  action(id: string): Promise<ActionRecord | undefined>;
  approval(id: string): Promise<ApprovalRecord | undefined>;
  thread(id: string): Promise<ThreadRecord | undefined>;
  request(key: string): Promise<RequestRecord | undefined>;
  definition(hash: string): Promise<JsonObject | undefined>;
  entity<Body>(kind: string, id: string): Promise<Entity<Body> | undefined>;
  /** The value of each named counter, in order. */
  counters(names: readonly string[]): Promise<number[]>;
  /** The sum of the counters in each range, all as of one moment. */
  counterSums(ranges: readonly NameRange[]): Promise<number[]>;
  /** The first names in a range. Those that were removed a moment ago may be among them. */
  counterNames(range: NameRange, limit: number): Promise<string[]>;

  runs(filter: RunFilter, page: Page): Promise<Fitted<RunRecord & Omissions>>;
  actions(filter: ActionFilter, page: Page): Promise<Fitted<ActionRecord & Omissions>>;
  approvals(filter: ApprovalFilter, page: Page): Promise<Fitted<ApprovalRecord & Omissions>>;
  entities<Body>(kind: string, filter: EntityFilter, page: Page): Promise<Entity<Body>[]>;
  audit(filter: AuditFilter, page: Page): Promise<AuditRecord[]>;
  auditEntry(id: string): Promise<AuditRecord | undefined>;
  /** The chain's links, from the one that has the entry at this position. */
  chain(fromPosition: number, limit: number): Promise<Link[]>;
  chainEnd(): Promise<Pick<Link, "position" | "hash">>;
  liveChildren(runId: string): Promise<RunRecord[]>;
  openActions(run: Subtree): Promise<ActionRecord[]>;
  /** The request keys that were used before a time, oldest first. */
  requestsBefore(at: string, limit: number, after?: UsedKey): Promise<(UsedKey & { result_id: string })[]>;
  twins(repeatKey: string, sinceMs: number): Promise<Twins>;

  /** One run's facts with a greater `seq`. `room` is as in a `Page`. */
  journal(runId: string, afterSeq: number, limit: number, room?: number): Promise<Fitted<FactRecord>>;
  /** A whole tree's facts with a greater `position`. */
  treeJournal(rootRunId: string, afterPosition: number, limit: number, room?: number): Promise<Fitted<FactRecord>>;
  /** The root runs of a thread's turns from `fromTurn` on, and before `beforeTurn`, in order. */
  turns(threadId: string, fromTurn: number, beforeTurn: number): Promise<Pick<RunRecord, "id" | "turn">[]>;
  /** The `message` facts of a thread's turns before `beforeTurn`, and from `fromTurn` on, in order. */
  messages(threadId: string, beforeTurn: number, fromTurn?: number): Promise<FactRecord<"message">[]>;
  /** Those that fit the room, from a turn's first `seq` above `afterSeq` to the thread's end. */
  messagesAfter(
    threadId: string,
    from: Pick<RunRecord, "id" | "turn"> | undefined,
    afterSeq: number,
    room: number,
  ): Promise<Fitted<FactRecord<"message">>>;
  /** The facts of a type in a thread's turns before `beforeTurn`, and from `fromTurn` on, in order. */
  allOnThread<Name extends FactName & FactType>(
    threadId: string,
    beforeTurn: number,
    type: Name,
    fromTurn: number,
  ): Promise<FactRecord<Name>[]>;
  /** The latest fact of a type in those turns. It finds none about a run, child, action, approval, node or item. */
  lastOnThread<Name extends FactName & FactType>(
    threadId: string,
    beforeTurn: number,
    type: Name,
    fromTurn?: number,
  ): Promise<FactRecord<Name> | undefined>;
  /** The latest fact in a slot: in this tree, or else in the others on its thread. */
  lastInSlot<Name extends FactName>(rootRunId: string, slot: FactKey<Name>): Promise<FactRecord<Name> | undefined>;
  /** Some of the entries after `position`, or none if the reader is up to date. */
  feed(afterPosition: number): Promise<{ position: number; entry: FeedEntry }[]>;
  feedEnd(): Promise<number>;
  counts(): Promise<Counts>;
}

/** The names from the first, up to but not including the second. */
export type NameRange = [from: string, until: string];

/** One change of status on a workspace's feed. */
export type FeedEntry =
  ["run", string, RunStatus] | ["action", string, ActionStatus] | ["approval", string, ApprovalStatus | "undecidable"];

export interface Page {
  limit: number;
  /** The last id of the page before. */
  cursor?: string;
  order: "asc" | "desc";
  /**
   * A payload of more characters than this is not read. The record then has the value from `OMITTABLE` in its place,
   * and `omitted` gives the field's length.
   */
  longest?: number;
  /** The page ends before the record that would take its weight past this, but has at least one. Entities ignore it. */
  room?: number;
}

/** A record that has `omitted` is not whole, so it must never be stored, judged or put to a person. */
export interface Omissions {
  omitted?: Partial<Record<keyof typeof OMITTABLE, number>>;
}

export const OMITTABLE = {
  answer: null,
  output: null,
  metadata: {},
  args: null,
  original_args: null,
  result: null,
  context: null,
  preview: null,
  evidence: null,
  before: null,
  undo: null,
};

/** A run and everything under it. */
export type Subtree = Pick<RunRecord, "id" | "root_run_id">;

/** The runs that a member started, or that were started for one of an app's own users. */
export type Whose = { started_by: string } | { app_actor_id: string };

export interface EntityFilter {
  parent?: string;
}

export interface RunFilter {
  whose?: Whose;
  status?: RunStatus;
  agent?: string;
  workflow_id?: string;
  roundtable_id?: string;
  thread_id?: string;
  /** Null finds the runs that have no parent. */
  parent_id?: string | null;
  kind?: string;
  actor?: string;
  /** Only the first run of each thread that still exists. */
  opens_thread?: boolean;
}

export interface ActionFilter {
  /** Give this or `under`, never both. */
  whose?: Whose;
  under?: Subtree;
  /** With `under`: leave out those of its children. */
  is_own?: boolean;
  /** With `under`: leave out those of this run. */
  outside?: string;
  repeat_key?: string;
  /** Only those that have the lock on their target. */
  has_lock?: true;
  status?: ActionStatus;
  tool?: string;
  side_effect?: string;
  actor?: string;
  decided_by?: string;
  since?: string;
  until?: string;
}

export interface ApprovalFilter {
  /** Give this or `under`, never both. */
  whose?: Whose;
  under?: Subtree;
  is_own?: boolean;
  status?: ApprovalStatus;
  tool?: string;
}

export interface Counts {
  runs: Partial<Record<RunStatus, number>>;
  approvals_pending: number;
  actions_uncertain: number;
  checkpoints: number;
  facts: number;
}

/** The latest writes with one repeat key. */
export interface Twins {
  open?: ActionRecord;
  sent?: ActionRecord;
}

/** For reads that are bounded by something else, such as the size of one run. */
export const EVERYTHING: Page = { limit: Number.MAX_SAFE_INTEGER, order: "asc" };

/** A run's whole journal, for a reader that keeps little of it. */
export async function* journalPages(reader: WorkspaceReader, runId: string): AsyncGenerator<FactRecord[]> {
  for (let afterSeq: number | undefined = 0; afterSeq !== undefined; ) {
    const facts = await reader.journal(runId, afterSeq, EVERYTHING.limit, PAGE_ROOM);
    yield facts;
    afterSeq = facts.is_cut && facts.at(-1)?.seq;
  }
}

/** The time from `since_ms` up to, but not including, `until_ms`. Ids sort by time, so a span is a range of the id index. */
export interface Span {
  since_ms: number;
  until_ms: number;
}

/** The root runs of one status. A root's usage includes its children's. */
export interface RunTotal extends Usage {
  status: RunStatus;
  count: number;
}

export interface ApprovalTotals {
  /** Approvals of tool calls. Questions have no tool, and are left out. */
  counts: { tool: string; status: ApprovalStatus; edited: boolean; count: number }[];
  /** Of the approvals and questions that a person settled. The 90th percentile is by nearest rank. */
  waits: { count: number; median_ms: number | null; p90_ms: number | null };
}

/**
 * Sums over what was created in a span. The work is bounded by the span, and no record is parsed. A busy span is read
 * in slices, each of which gives sums of its own, so add up those that are alike.
 */
export interface Totals {
  runTotals(span: Span): Promise<RunTotal[]>;
  approvalTotals(span: Span): Promise<ApprovalTotals>;
  /** The writes that were proposed, and those of them that people were asked about. */
  writeTotals(span: Span): Promise<{ count: number; asked: number }>;
  /** Whether a run, at any depth, used tokens and has no cost. */
  hasUnpricedRun(span: Span): Promise<boolean>;
}

export interface LiveRecord {
  run_id: string;
  root_run_id: string;
  live: LiveEvent;
}

/** A tree that a commit changed. `is_working` is given if the commit wrote its root. */
export interface TreeChange {
  workspace_id: string;
  root_run_id: string;
  is_working?: boolean;
}

/** What one commit changed. Listeners get it only once the commit is durable. */
export interface Notice {
  /**
   * `peer` is another node's commit. `gap` lists no changes: commits may have landed with no notice, so
   * whatever a listener remembers of the store must be read again.
   */
  source: "own" | "peer" | "gap";
  /** With `gap`: the store has lost commits, so even what it acknowledged may be gone. */
  isRewound?: boolean;
  runs: RunRecord[];
  /** The runs that this commit leased. An epoch is never driven twice, so only these may get a new driver. */
  taken: ReadonlySet<string>;
  /** Facts and live events, in the order that they happened. */
  entries: (FactRecord | LiveRecord)[];
  /** With `peer`: the trees whose runs and facts are left out, since this node neither drives nor follows them. */
  elsewhere?: TreeChange[];
  /** The entities that were stored or removed. */
  entities: EntityKey[];
  /** The actions and approvals that the commit wrote. Only this node's own commits have it. */
  written?: { action(id: string): ActionRecord | undefined; approval(id: string): ApprovalRecord | undefined };
}

/** Every approval that an action has had, oldest first. */
export async function approvalsUpTo(reader: WorkspaceReader, id: string | null): Promise<ApprovalRecord[]> {
  const approval = id === null ? undefined : await reader.approval(id);
  return approval ? [...(await approvalsUpTo(reader, approval.replaces)), approval] : [];
}
