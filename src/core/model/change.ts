// A change is the unit that the store commits. It lists facts and rows to write, with the conditions under which they
// may land.

import type { JsonObject } from "../../lib/json.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import type { ActionRecord } from "./action.js";
import type { ApprovalRecord } from "./approval.js";
import type { AuditRecord } from "./audit.js";
import type { CounterMove } from "./counter.js";
import type { Entity } from "./entity.js";
import type { KeyedFact, LiveEvent, NewFact } from "./fact.js";
import type { Answered } from "./message.js";
import type { Checkpoint, Ending, IfBusy, RunRecord } from "./run.js";

/** What a run began with, stored once under its content hash. */
export interface Pinned {
  hash: string;
  body: JsonObject;
}

/** A request that carried an `Idempotency-Key`, and the id of what it made or changed. */
export interface RequestRecord {
  key: string;
  fingerprint: string;
  result_id: string;
}

/** The `internal` of a run's input, if an actor or a caller sent it. */
export type Confined = { is_confined: true };

export interface Start {
  run: RunRecord;
  definition: Pinned;
  /** The run's input. */
  facts: KeyedFact[];
  /**
   * For a run on a thread: "new" makes the thread, and an `IfBusy` says what to do if it is busy. With "beside", the
   * thread is made if need be, and the run does not wait its turn.
   */
  thread?: "new" | "beside" | IfBusy;
  /** The start counts against a run above it, which fails, ending all under it, once it has had more than `most`. */
  quota?: { run_id: string; most: number; error: ErrorInfo } | undefined;
}

/** Facts, and the rows that they explain. */
export interface Rows {
  facts?: NewFact[];
  actions?: ActionRecord[];
  approvals?: ApprovalRecord[];
  put?: Entity[];
  /** The entities to remove, as they were read. The change conflicts if one has changed since. */
  remove?: Entity[];
  audit?: AuditRecord[];
  /** Usage to add to the driver's run, its ancestors and the workspace's month. */
  usage?: Answered["usage"];
  /** Moves to make besides those that the commit's rules make. One that would pass its ceiling is "stale". */
  counts?: CounterMove[];
  start?: Start;
  /** Ends a run and everything under it. */
  end?: { run_id: string; ending: Ending };
}

/** A change lands whole or conflicts whole. Its conflict does not affect the other changes of its batch. */
export interface Change extends Rows {
  workspace_id: string;
  /** Present when the change comes from a run's driver. It conflicts unless that driver still has the run. */
  driver?: {
    run_id: string;
    epoch: number;
    /** How many signals the driver has seen. */
    signals: number;
    /** The driver went on without waiting, so a conflict must also take the run away from it. */
    assumed?: boolean;
  };
  live?: LiveEvent;
  /** Conflicts if the run has a signal that the driver has not seen. */
  park?: Checkpoint;
  /** Shows the run as waiting for these, while its driver keeps it. */
  stall?: Checkpoint["waits"];
  /** The writes that outlived the driver's ended run have settled. */
  close?: true;
  /** Leases a due run, unless someone took it after it was seen at this epoch. */
  take?: { run_id: string; epoch: number };
  /** The driver of a run that keeps losing its node is about to run it. */
  begin?: true;
  /** A node let go of this lease because it stopped or could not reach the store, and not through the run's fault. */
  release?: { run_id: string; epoch: number };
  /** A stopping node gives this lease to another. Nothing happens while one of the run's writes is in flight. */
  hand_over?: { run_id: string; epoch: number };
  delete_thread?: string;
  forget?: Forgetting;
  request?: RequestRecord;
}

export type Conflict =
  "fenced" | "stale" | "unseen_signal" | "unseen_repeat" | "run_ended" | "no_thread" | "thread_busy" | "request_seen";

/** A run as it was read. If it has had a fact since, the change conflicts. */
export interface SeenRun {
  id: string;
  last_seq: number;
}

/** A request key, and when it was used. A later use of the same key is another row. */
export interface UsedKey {
  id: string;
  created_at: string;
}

/** What retention asks of a commit. It conflicts if anything that it names is still in use. */
export interface Forgetting {
  /** Removes only the thread's own row, so that no run can join it. Its runs may follow in later commits. */
  thread?: { id: string; turns: number };
  /** These runs lose their facts, their answers, and the reads that nobody was asked about. */
  journals?: SeenRun[];
  /** These runs are removed altogether, with their actions and approvals. */
  records?: SeenRun[];
  requests?: UsedKey[];
  /** Removes the feed up to this position. Its last row always stays, because new positions count on from it. */
  feed_to?: number;
  /** The ids of audit entries to remove. */
  audit?: string[];
  /** Removes the chain up to the link at this position. */
  chain_to?: number;
  /** The records, audit entries and links that go are older than this. The chain notes it, to explain their absence. */
  before?: string;
}
