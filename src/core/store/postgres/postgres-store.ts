// The store on PostgreSQL, which several nodes may share. session.ts explains how their commits stay correct.
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { type Applied, applyChanges, dispatchesWrite } from "../../commit/apply.js";
import type { CommitOptions } from "../../commit/batch.js";
import type { Change, Conflict } from "../../model/change.js";
import type { WorkspaceReader } from "../../model/reader.js";
import { RoomCheck } from "../room.js";
import { acrossWorkspaces, sqlReader } from "../sql/reader.js";
import type { Report } from "../sql/upgrade.js";
import { noticeOf, writesOf } from "../sql/writes.js";
import { type Cluster, type DueRun, Listeners, type Store, type Topic } from "../store.js";
import { Bell } from "./bell.js";
import { LIVE_NODES } from "./cluster-schema.js";
import { connect, openPool, type Query, unavailable } from "./connection.js";
import { DatabasePlace, Receipts } from "./database-place.js";
import type { Footprint } from "./footprint.js";
import { BEATS_PER_LEASE, Membership } from "./membership.js";
import { migrate } from "./migrations.js";
import { type Channel, channelsOf, idIn, Notices } from "./notices.js";
import { Memory, preload, queriesOf } from "./reader.js";
import { type Draft, END_STALLED_COMMITS, Session } from "./session.js";
import { FORGET_OLD_RECEIPTS, sealSql, tidySql } from "./upkeep.js";
import { Statement, writeAll } from "./writer.js";

const DUE = `
  SELECT workspace_id, id AS run_id, epoch FROM runs WHERE phase <> 'closed' AND phase IN ('queued', 'driven')
    AND (owner IS NULL OR owner = $1 OR (NOT $4 AND owner NOT IN (${LIVE_NODES})))
  UNION ALL
  SELECT workspace_id, id, epoch FROM runs WHERE phase <> 'closed' AND phase = 'parked' AND wake_at_ms <= $2
  LIMIT $3`;

// The check for room writes to `facts`, as nearly every commit does.
const TRY_WRITING = `INSERT INTO facts
  SELECT '', $2, NULL, seq, 0, NULL, '', convert_to(body, 'UTF8') FROM unnest($1::text[]) WITH ORDINALITY AS given(body, seq)`;

const STOPPED = ["rejected", "answered", "cancelled", "abandoned"];

/** Losing such a commit could bring a write that was made already, or one that somebody stopped. */
const needsWitnesses = (applied: Applied) =>
  dispatchesWrite(applied) || applied.batches.some(({ feed }) => feed.some(([, , status]) => STOPPED.includes(status)));

const ignore = () => {};

/** One node's store. `leaseMs` is how long the others wait for a silent node before they take its runs. */
export async function openPostgresStore(
  url: string,
  leaseMs: number,
  report?: Report,
): Promise<Store & { cluster: Cluster }> {
  const listeners = new Listeners();
  const memory = new Memory();
  const membership = new Membership(leaseMs);
  const place = new DatabasePlace();
  const receipts = new Receipts();
  const pool = openPool(url);
  let rewinds = 0;
  let claimedClock: (() => number) | undefined;

  const bell: Bell = new Bell(url, membership.id, {
    hasPeers: () => membership.roster.has_peers,
    onRing({ receipt, retell }) {
      if (receipt) receipts.note(receipt);
      else (retell ? tellTextAgain(retell) : session.catchUp()).catch(ignore);
    },
    async onListening(channels, connection) {
      const ids = channels.map(idIn);
      if (channels.includes("everyone") || (await session.hasNewsOf(ids, connection))) session.catchUp().catch(ignore);
    },
  });
  const notices = new Notices(bell.listensTo);
  const session = new Session(url, membership, receipts, {
    wanted: (head) => notices.wanted(head),
    hear(head, bodies) {
      memory.hear(head);
      listeners.tell(notices.hear(head, bodies));
    },
    onPeersJoined: () => bell.syncSoon(),
    announceGap(isRewound) {
      if (isRewound) rewinds += 1;
      memory.clear();
      announceGap(isRewound);
    },
    async vet(connection) {
      await connection.script(FORGET_OLD_RECEIPTS);
      return claimedClock !== undefined && place.look(connection, receipts, claimedClock());
    },
    onBlocked: () => void pool.script(END_STALLED_COMMITS).catch(ignore),
  });
  await prepare(url, session, report).catch((error) =>
    Promise.all([session.close(), pool.close()]).then(() => Promise.reject(error)),
  );
  await bell.sync();

  const pooled = queriesOf(pool.query, memory.rows);
  const readers = new Map<string, WorkspaceReader>();
  const room = new RoomCheck((rows) => pool.rehearse(TRY_WRITING, rows, membership.id));
  const beatMs = leaseMs / BEATS_PER_LEASE;
  const tidy = () => pool.script(`${END_STALLED_COMMITS}; ${tidySql(session.receipt)}`).then(ignore, ignore);
  let tidying: Promise<void> | undefined;
  const stopBeating = repeat(beatMs, async () => {
    await session.beat();
    receipts.forgetOld();
    // Neither is awaited, because nothing may delay the next renewal.
    void bell.sync();
    tidying ??= tidy().finally(() => {
      tidying = undefined;
    });
  });

  function announceGap(isRewound?: boolean): void {
    notices.clear();
    bell.askAgain();
    listeners.announceGap(isRewound);
  }

  async function due(owner: string, nowMs: number, limit: number): Promise<DueRun[]> {
    const runs = await pool.query<DueRun>(DUE, owner, Math.floor(nowMs), limit, membership.isPatient);
    // Without catching up, this node could take twice a run that it was just handed, or give a run back to a dead node.
    if (runs.length > 0) await session.catchUp();
    return runs;
  }

  function readerOf(workspaceId: string): WorkspaceReader {
    const tables = sqlReader(pooled, workspaceId);
    const sealed =
      <Args extends unknown[], Result>(read: (...args: Args) => Promise<Result>) =>
      (...args: Args) =>
        pool.script(sealSql(workspaceId)).then(() => read(...args));
    const reader: WorkspaceReader = Object.assign({}, tables, {
      chain: sealed(async (from: number, most: number) => {
        const links = await tables.chain(from, most);
        // Here and in the feed, the reader goes on to the records that are named, so the cache must be at least as new.
        await session.catchUp();
        return links;
      }),
      chainEnd: sealed(tables.chainEnd),
      feedEnd: sealed(tables.feedEnd),
      feed: sealed(async (after: number) => {
        const entries = await tables.feed(after);
        if (entries.length > 0) await session.catchUp();
        return entries;
      }),
    });
    readers.set(workspaceId, reader);
    return reader;
  }

  function follow(topic: Topic, id: string): () => void {
    const channel: Channel = `${topic} ${id}`;
    let isFollowing = true;
    bell.listen(channel);
    return () => {
      if (!isFollowing) return;
      isFollowing = false;
      // A listener may call this while it is being told of a commit, and is told of the next only afterwards.
      queueMicrotask(() => {
        const reset = bell.unlisten(channel) && topic === "text" && notices.stopReading(id);
        if (reset) listeners.tell(reset);
      });
    };
  }

  /** Sends the text so far of this node's model calls in a tree, for a reader who came late on another node. */
  async function tellTextAgain(rootRunId: string): Promise<void> {
    await session.settled();
    if (!notices.retell(rootRunId)) return;
    await session.commit(async (_query, footprint) => {
      footprint?.note("read", "tree", rootRunId);
      const told = notices.retell(rootRunId);
      const finish = () => bell.ring(told ? channelsOf(told.head) : []);
      return { statement: new Statement(), told, isFleeting: true, finish };
    });
  }

  async function draft(
    changes: readonly Change[],
    options: CommitOptions,
    query: Query,
    footprint: Footprint | undefined,
  ): Promise<Draft<(Conflict | null)[]>> {
    const queries = queriesOf(query, memory.rows);
    const preloaded = await preload(query, queries, changes, options.nowMs);
    function tablesOf(workspaceId: string) {
      const tables = preloaded(memory.withHolds(sqlReader(queries, workspaceId), workspaceId), workspaceId);
      return footprint?.reading(tables, workspaceId) ?? tables;
    }
    const isLive = (owner: string) => membership.isPatient || membership.roster.live.includes(owner);
    const applied = await applyChanges(changes, tablesOf, { isLive, ...options });
    const notice = noticeOf(applied);
    const statement = new Statement();
    const writes = await writesOf(applied, queries, (workspaceId, hash) => memory.hasDefinition(workspaceId, hash));
    writeAll(statement, writes);
    const isStoring = statement.parts.length > 0;
    footprint?.writing(applied);
    const told = footprint && (isStoring || notice.entries.length > 0) ? notices.describe(applied, writes) : undefined;
    return {
      statement,
      told,
      isFleeting: !isStoring && changes.every(({ live }) => live),
      finish() {
        if (told) bell.ring(channelsOf(told.head));
        if (told && needsWitnesses(applied)) bell.ring(["everyone"], { receipt: session.receipt });
        memory.keep(writes, applied);
        notices.keep(notice);
        listeners.tell(notice);
        return applied.conflicts;
      },
    };
  }

  async function commit(changes: readonly Change[], options: CommitOptions): Promise<(Conflict | null)[]> {
    const rewindsBefore = rewinds;
    if (place.isOwing && !options.placesHold) await place.untilHeld();
    return session.commit(async (query, footprint) => {
      if (rewinds !== rewindsBefore) throw unavailable("it has lost commits that this one builds on");
      if (place.isOwing && !options.placesHold) throw unavailable("it is being put on hold");
      return draft(changes, options, query, footprint);
    });
  }

  return {
    commit: (changes, options) => commit(changes, options).catch(room.noteFailure),
    checkRoom: () => room.check(),
    place: {
      async claim(now) {
        claimedClock = now;
        await session.enqueue((connection) => place.look(connection, receipts, now()));
      },
      isOwing: () => claimedClock !== undefined && place.isOwing,
      owedHold: () => session.enqueue((connection) => place.owedHold(connection)),
      markHeld: (owed) => session.enqueue((connection) => place.markHeld(connection, owed)),
    },
    watch: (listener) => listeners.add(listener),
    announceGap: () => announceGap(),
    in: (workspaceId) => readers.get(workspaceId) ?? readerOf(workspaceId),
    due,
    ...acrossWorkspaces(pooled),
    copyTo: async (file, onProgress) => (await import("./transfer.js")).copyToFile(url, file, onProgress),
    cluster: {
      node: membership.id,
      beatMs,
      hasLease: () => membership.hasLease,
      clockOffsetMs: () => membership.clockOffsetMs,
      nextWorker: () => membership.nextWorker(),
      follow,
      catchUp: () => session.catchUpSoon().then(() => place.untilHeld()),
      setTakesWork: (takesWork) => session.enqueue(membership.setTakesWork(takesWork)),
    },
    async close() {
      if (!stopBeating()) return;
      claimedClock = undefined;
      if (await session.close()) await Promise.resolve(tidying).then(tidy);
      await Promise.all([bell.close(), pool.close()]);
      memory.clear();
    },
  };
}

async function prepare(url: string, session: Session, report?: Report): Promise<void> {
  try {
    const connection = await connect(url);
    await migrate(connection, report).finally(() => connection.close());
    await session.catchUp();
  } catch (error) {
    if (error instanceof OnceoverError && error.code !== "store_unavailable") throw error;
    const fix = "Check that PostgreSQL is running, and the host, user, password and database in the URL.";
    throw new OnceoverError("data_unreadable", `Cannot open the data. ${messageOf(error)} ${fix}`);
  }
}

/** Repeats `work` and ignores its failures. The returned function stops it, and is true only the first time. */
function repeat(everyMs: number, work: () => Promise<void>): () => boolean {
  let isGoing = true;
  const timer = setTimeout(async () => {
    await work().catch(() => {});
    if (isGoing) timer.refresh();
  }, everyMs);
  return () => {
    const wasGoing = isGoing;
    isGoing = false;
    clearTimeout(timer);
    return wasGoing;
  };
}
