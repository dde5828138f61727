// What a commit read and wrote, as keys. Two commits need an order only if their footprints meet.

import { digest } from "../../../lib/digest.js";
import type { Applied } from "../../commit/apply.js";
import type { Batch, Tables } from "../../commit/batch.js";
import type { ActionRecord } from "../../model/action.js";
import { groupOfCounter } from "../../model/total.js";
import { escaped } from "../sql/tables.js";
import { LOCKS } from "./cluster-schema.js";

/** A number of 49 bits. Two names that share one only wait for each other. */
export const keyOf = (name: string) => 2 ** 48 + Number.parseInt(digest(name).slice(0, 12), 16);

const EXCLUSIVE = 1;
/** The commit must not land if one that its node has not heard of published this key. */
const CHECKED = 2;
const PUBLISHED = 4;

/**
 * A thing is read or written. A set, such as a target's queue or a counter, is amended by commits that need not know
 * what is in it, and so need not wait for one another. A commit that relies on the whole set surveys it.
 */
const USES = { read: CHECKED, write: EXCLUSIVE | CHECKED | PUBLISHED, amend: PUBLISHED, survey: EXCLUSIVE | CHECKED };
type Use = keyof typeof USES;
type Subject = "tree" | "thread" | "request" | "entity" | "kind" | "target" | "repeat" | "counter";

/** PostgreSQL has room for a few thousand locks in all. A commit with more keys than this locks everything instead. */
const MOST_LOCKS = 768;

type InTree = { root_run_id: string };

export class Footprint {
  /** Set if the commit relies on something that no key stands for, so that any other commit overtakes it. */
  isEverything = false;
  private readonly uses = new Map<string, number>();

  /** A tree is named by its root alone. */
  note(use: Use, subject: Subject, id: string, workspaceId = ""): void {
    const name = `${subject} ${subject === "tree" ? "" : workspaceId} ${id}`;
    this.uses.set(name, (this.uses.get(name) ?? 0) | USES[use]);
  }

  /** Adds all of an earlier draft's footprint. */
  include({ uses, isEverything }: Footprint): void {
    for (const [name, use] of uses) this.uses.set(name, (this.uses.get(name) ?? 0) | use);
    this.isEverything ||= isEverything;
  }

  /** The locks are in the one order that all nodes use, and the shared ones are negative. */
  keys(): { locks: number[]; checked: number[] | null; published: number[] } {
    const all = [...this.uses].map(([name, use]) => ({ key: keyOf(name), use })).sort((a, b) => a.key - b.key);
    const having = (flag: number) => all.filter(({ use }) => use & flag).map(({ key }) => key);
    const each = () => [-LOCKS.everything, ...all.map(({ key, use }) => (use & EXCLUSIVE ? key : -key))];
    return {
      locks: this.isEverything || all.length > MOST_LOCKS ? [LOCKS.everything] : each(),
      checked: this.isEverything ? null : having(CHECKED),
      published: having(PUBLISHED),
    };
  }

  /** Gives tables that note what the commit's rules read. A read that is not listed here relies on everything. */
  reading(tables: Tables, workspaceId: string): Tables {
    const note = (use: Use, subject: Subject, id: string) => this.note(use, subject, id, workspaceId);
    const tree = (rootRunId: string) => note("read", "tree", rootRunId);
    // A row that is missing stays so, since nobody can know the id of one that is still to be committed.
    const noteRow = (row: InTree | undefined) => row && tree(row.root_run_id);
    const noteUnder = (under: InTree | undefined) => (under ? noteRow(under) : relyOnEverything());
    const relyOnEverything = () => {
      this.isEverything = true;
    };
    const notes: ReadNotes = {
      run: noteRow,
      action: noteRow,
      approval: noteRow,
      thread: (_, id) => note("read", "thread", id),
      request: (_, key) => note("read", "request", escaped(key)),
      entity: (_, kind, id) => note("read", "entity", `${kind} ${id}`),
      entities: (_, kind) => note("survey", "kind", kind),
      counters(_, names) {
        for (const name of names) note("survey", "counter", name);
      },
      counterSums(_, ranges) {
        for (const [from] of ranges) note("survey", "counter", groupOfCounter(from));
      },
      twins: (_, repeatKey) => note("survey", "repeat", repeatKey),
      targetQueue: (_, targetKey) => note("survey", "target", targetKey),
      lastLockTurn: (_, targetKey) => note("survey", "target", targetKey),
      actions: (_, { under }) => noteUnder(under),
      approvals: (_, { under }) => noteUnder(under),
      openActions: (_, run) => noteRow(run),
      pendingApprovals: (_, run) => noteRow(run),
      // The rules ask only for the children of a run that they have read, so its tree is noted already.
      liveChildren() {},
      runs(rows, { thread_id, parent_id }) {
        for (const row of rows) noteRow(row);
        if (thread_id) note("read", "thread", thread_id);
        else if (!parent_id) relyOnEverything();
      },
      // It only grows, and bounds what may be deleted.
      feedEnd() {},
    };
    return new Proxy(tables, {
      get:
        (_, name: keyof Tables) =>
        async (...args: unknown[]) => {
          const result = await (tables[name] as (...args: unknown[]) => unknown)(...args);
          ((notes[name] ?? relyOnEverything) as (...args: unknown[]) => void)(result, ...args);
          return result;
        },
    });
  }

  /** Notes what the commit writes. */
  writing({ batches, entities }: Applied): void {
    for (const batch of batches) this.writingBatch(batch);
    for (const { key } of entities.changed.values()) {
      this.note("write", "entity", `${key.kind} ${key.id}`, key.workspace_id);
      this.note("amend", "kind", key.kind, key.workspace_id);
    }
  }

  private writingBatch(batch: Batch): void {
    const { runs, actions, approvals, threads, forgotten, removed } = batch;
    const note = (use: Use, subject: Subject, id: string) => this.note(use, subject, id, batch.workspaceId);
    for (const rows of [runs.changed, actions.changed, approvals.changed, forgotten]) {
      for (const row of rows.values()) note("write", "tree", row.root_run_id);
    }
    const amendSets = (action: ActionRecord | undefined) => {
      if (action?.repeat_key) note("amend", "repeat", action.repeat_key);
      if (action?.lock) note("amend", "target", action.target_key ?? "");
    };
    for (const action of actions.changed.values()) {
      amendSets(actions.stored.get(action.id));
      amendSets(action);
    }
    for (const id of [...threads.changed.keys(), ...batch.deletedThreads]) note("write", "thread", id);
    for (const key of batch.requests.keys()) note("write", "request", escaped(key));
    for (const { id } of removed.requests) note("write", "request", id);
    for (const name of [...batch.counters.deltas.keys(), ...batch.counters.removed])
      note("amend", "counter", groupOfCounter(name));
  }
}

/** For each read, what to note, given its result and its arguments. */
type ReadNotes = {
  [Name in keyof Tables]?: (result: Awaited<ReturnType<Tables[Name]>>, ...args: Parameters<Tables[Name]>) => unknown;
};
