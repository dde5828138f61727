// A batch is one workspace's part of a commit, worked out in memory over the stored rows. This file also has the steps
// that all the commit rules share: appending a fact, waking a run, and keeping its phase and status in step.

import { isoTime } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import type { ActionRecord } from "../model/action.js";
import type { ApprovalRecord } from "../model/approval.js";
import type { AuditRecord } from "../model/audit.js";
import type { Change, Pinned, RequestRecord, UsedKey } from "../model/change.js";
import type { Entity, EntityKey } from "../model/entity.js";
import type { FactRecord, KeyedFact, NewFact } from "../model/fact.js";
import type { FeedEntry, Notice, WorkspaceReader } from "../model/reader.js";
import { hasEnded, isWorking, type Phase, type RunRecord, type RunStatus, type ThreadRecord } from "../model/run.js";

export interface CommitOptions {
  nowMs: number;
  /** The engine that takes, in the same transaction, each run that the batch makes runnable. */
  taker: string | null;
  /** Whether an engine's lease is still valid. Only a backend with several nodes gives this. */
  isLive?(owner: string): boolean;
  /** Set on the commits that place a hold. While a hold is owed, the store accepts no others. */
  placesHold?: boolean;
}

/** The reads that a store provides for a commit. */
export interface Tables extends WorkspaceReader {
  pendingApprovals(run: RunRecord): Promise<ApprovalRecord[]>;
  /** The first actions in a target's queue, in order. */
  targetQueue(targetKey: string, limit: number): Promise<ActionRecord[]>;
  /** The `lock_turn` of the last action in a target's queue. */
  lastLockTurn(targetKey: string): Promise<number>;
}

/** One kind of row as the batch sees it: the batch's own changes, laid over what is stored. */
export class Overlay<Row extends { id: string }> {
  /** The rows to write. */
  readonly changed = new Map<string, Row>();
  /** The rows that were read, as they were. A changed row that is not among them is new. */
  readonly stored = new Map<string, Row>();
  private readonly seen = new Map<string, Row | undefined>();

  constructor(
    private readonly load: (id: string) => Promise<Row | undefined>,
    private readonly copy = (row: Row) => row,
  ) {}

  /**
   * A commit asks for the same few rows dozens of times, so a row that is already loaded is returned without a promise.
   */
  get(id: string): Row | undefined | Promise<Row | undefined> {
    return this.seen.has(id) ? this.seen.get(id) : this.load(id).then((row) => this.see(id, row));
  }

  need(id: string): Row | Promise<Row> {
    return this.seen.get(id) ?? this.needStored(id);
  }

  set(row: Row): void {
    this.seen.set(row.id, row);
    this.changed.set(row.id, row);
  }

  hide(id: string): void {
    this.seen.set(id, undefined);
    this.changed.delete(id);
  }

  /** The rows that match now, given the stored ones that matched before this batch. */
  where(stored: readonly Row[], matches: (row: Row) => boolean): Row[] {
    for (const row of stored) if (!this.seen.has(row.id)) this.see(row.id, row);
    const unchanged = stored.filter((row) => !this.changed.has(row.id)).flatMap((row) => this.seen.get(row.id) ?? []);
    return [...unchanged, ...this.changed.values()].filter(matches);
  }

  private async needStored(id: string): Promise<Row> {
    const row = await this.get(id);
    invariant(row, `${id} is not in the store`);
    return row;
  }

  private see(id: string, row: Row | undefined): Row | undefined {
    if (row) this.stored.set(id, row);
    const copy = row && this.copy(row);
    this.seen.set(id, copy);
    return copy;
  }
}

/** The named counters as the batch sees them. A counter is read only when a rule needs its value, as for a ceiling. */
export class CounterChanges {
  /** What to add to each. No delta is 0. */
  readonly deltas = new Map<string, number>();
  /** The stored values on which the batch rests. A delta whose counter is not here is right whatever the value is. */
  readonly read = new Map<string, number>();
  /** The counters to delete. None of them has a delta. */
  readonly removed = new Set<string>();

  constructor(private readonly tables: Tables) {}

  async get(name: string): Promise<number> {
    const stored = this.read.get(name) ?? (await this.tables.counters([name]))[0] ?? 0;
    this.read.set(name, stored);
    return stored + (this.deltas.get(name) ?? 0);
  }

  add(name: string, delta: number): void {
    const sum = (this.deltas.get(name) ?? 0) + delta;
    if (sum === 0) this.deltas.delete(name);
    else this.deltas.set(name, sum);
  }

  /** Call it only after the batch's last move. */
  remove(name: string): void {
    this.deltas.delete(name);
    this.removed.add(name);
  }
}

/** A store only loads rows for a batch, and afterwards writes each changed row once. */
export class Batch {
  readonly at: string;
  readonly runs: Overlay<RunRecord>;
  readonly actions: Overlay<ActionRecord>;
  readonly approvals: Overlay<ApprovalRecord>;
  readonly threads: Overlay<ThreadRecord>;
  readonly counters: CounterChanges;
  readonly definitions = new Map<string, Pinned>();
  readonly requests = new Map<string, RequestRecord>();
  /** The new facts and live events. The facts get their positions last. */
  readonly entries: Notice["entries"] = [];
  readonly taken = new Set<string>();
  readonly feed: FeedEntry[] = [];
  /** An entry may be for another workspace, as when a password that both share is changed. */
  readonly audit: AuditRecord[] = [];
  /** Runs whose facts and unreviewed reads are to be removed. One that is not among the changed runs goes altogether. */
  readonly forgotten = new Map<string, RunRecord>();
  readonly deletedThreads = new Set<string>();
  readonly removed = { requests: [] as UsedKey[], audit: [] as string[], feedTo: 0, chainTo: 0, before: "" };
  /** The targets whose queues changed. */
  readonly targets = new Map<string, { changes: number; lastTurn?: number }>();
  /** The repeat keys of the writes that were proposed. */
  readonly proposed = new Set<string>();

  constructor(
    readonly workspaceId: string,
    readonly tables: Tables,
    readonly entities: EntityChanges,
    readonly options: CommitOptions,
  ) {
    this.at = isoTime(options.nowMs);
    this.counters = new CounterChanges(tables);
    // Runs and threads are altered in place, and a backend may share what it returns, so they are copied.
    this.runs = new Overlay(
      (id) => tables.run(id),
      (run) => ({ ...run }),
    );
    this.actions = new Overlay((id) => tables.action(id));
    this.approvals = new Overlay((id) => tables.approval(id));
    this.threads = new Overlay(
      (id) => tables.thread(id),
      (thread) => ({ ...thread, line: [...thread.line] }),
    );
  }

  /**
   * Adds a fact to a run's journal. A fact from the run's own driver comes with `seenSignals`, which fixes its place in
   * a replay (see engine/mailbox.ts). Any other keyed fact is a signal.
   */
  append(run: RunRecord, fact: KeyedFact, seenSignals?: number): FactRecord {
    const is_signal = seenSignals === undefined && fact.key !== undefined;
    if (is_signal) run.signals += 1;
    // A recorded step is never run again, so the run has made progress, and its count of lost nodes starts over.
    if (run.losses && !is_signal && fact.key !== undefined) run.losses = undefined;
    run.last_seq += 1;
    run.updated_at = this.at;
    this.runs.set(run);
    const record = {
      workspace_id: run.workspace_id,
      run_id: run.id,
      root_run_id: run.root_run_id,
      position: 0,
      seq: run.last_seq,
      at: this.at,
      type: fact.type,
      key: fact.key,
      slot: fact.slot,
      data: fact.data,
      internal: fact.internal,
      is_signal,
      signals: seenSignals ?? run.signals,
    } as FactRecord;
    this.entries.push(record);
    return record;
  }
}

const nameOf = ({ workspace_id, kind, id }: EntityKey) => `${workspace_id} ${kind} ${id}`;

/**
 * The entities that a commit changes. All its batches share them, because one change can touch two workspaces: adding a
 * member also changes the system's.
 */
export class EntityChanges {
  /** An entry without an `entity` is a removal. */
  readonly changed = new Map<string, { key: EntityKey; entity?: Entity }>();

  constructor(private readonly tablesOf: (workspaceId: string) => Tables) {}

  async get<Body>(key: EntityKey): Promise<Entity<Body> | undefined> {
    const changed = this.changed.get(nameOf(key));
    return changed ? (changed.entity as Entity<Body>) : this.tablesOf(key.workspace_id).entity(key.kind, key.id);
  }

  set(entity: Entity): void {
    this.changed.set(nameOf(entity), { key: entity, entity });
  }

  async isStale({ put = [], remove = [] }: Change): Promise<boolean> {
    for (const entity of put) if (!(await this.isAt(entity, entity.version - 1))) return true;
    for (const entity of remove) if (!(await this.isAt(entity, entity.version))) return true;
    return false;
  }

  /** Whether the stored entity is at this version. An entity that is not stored is at version -1. */
  private async isAt(entity: Entity, version: number): Promise<boolean> {
    const stored = await this.get(entity);
    return stored ? stored.version === version && stored.incarnation === entity.incarnation : version === -1;
  }

  apply({ put = [], remove = [] }: Change): void {
    for (const key of remove) this.changed.set(nameOf(key), { key });
    for (const entity of put) this.set(entity);
  }
}

/**
 * Leases the run to the commit's taker, or queues it if there is none. A run that a live node drives stays there,
 * since only that node can learn the outcome of the writes that it has in flight.
 */
export async function makeRunnable(batch: Batch, run: RunRecord): Promise<void> {
  const taker = run.owner !== null && batch.options.isLive?.(run.owner) ? run.owner : batch.options.taker;
  if (taker !== null) {
    run.epoch += 1;
    batch.taken.add(run.id);
  }
  run.owner = taker;
  await setPhase(batch, run, taker === null ? "queued" : "driven");
}

export async function setPhase(batch: Batch, run: RunRecord, phase: Phase): Promise<void> {
  run.phase = phase;
  if (phase !== "driven") run.owner = null;
  if (run.losses && (phase === "parked" || phase === "closed")) run.losses = undefined;
  if (phase !== "parked") run.checkpoint = null;
  batch.runs.set(run);
  await setStatus(batch, run, statusOf(run));
}

/** Appends a fact from outside the run's driver. A signal wakes the run in the same transaction. */
export async function deliver(batch: Batch, fact: NewFact): Promise<void> {
  const run = await batch.runs.need(fact.run_id);
  if (batch.append(run, fact).is_signal && run.phase === "parked" && !hasEnded(run)) await makeRunnable(batch, run);
}

/** Users see a run as waiting only while nothing under it works, so a change of status climbs the tree. */
export async function setStatus(batch: Batch, run: RunRecord, status: RunStatus, cause = run): Promise<void> {
  if (run.status === status) return;
  const wasWorking = isWorking(run);
  run.status = status;
  run.updated_at = batch.at;
  batch.runs.set(run);
  batch.feed.push(["run", run.id, status]);
  if (run.parent_id === null || wasWorking === isWorking(run)) return;
  // The parent is not told of a wait for a model: a fan-out would start its next item, which would call that model too.
  if (status === "waiting" && run.wait_key !== null && !cause.checkpoint?.waits.some(({ kind }) => kind === "model")) {
    await deliver(batch, { run_id: run.parent_id, key: run.wait_key, type: "child.waiting", data: { run_id: run.id } });
    run.wait_key = null;
  }
  const parent = await batch.runs.need(run.parent_id);
  parent.working_children += wasWorking ? -1 : 1;
  batch.runs.set(parent);
  await setStatus(batch, parent, statusOf(parent), cause);
}

function statusOf(run: RunRecord): RunStatus {
  if (hasEnded(run)) return run.status;
  if (run.phase === "parked") return run.working_children > 0 ? "running" : "waiting";
  return run.phase === "driven" ? "running" : "queued";
}
