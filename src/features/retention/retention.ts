import { LRUCache } from "lru-cache";
import { dependents } from "../../api/dependents.js";
import type { Services } from "../../api/operation.js";
import type { Config } from "../../catalogue/config.js";
import { Sweeper } from "../../core/engine/engine.js";
import { DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import type { Change, UsedKey } from "../../core/model/change.js";
import { changedEntity, newEntity, nextEntity } from "../../core/model/entity.js";
import { EVERYTHING, type Omissions } from "../../core/model/reader.js";
import { isAtRest, type RunRecord } from "../../core/model/run.js";
import type { Store } from "../../core/store/store.js";
import { firstIdAt, isoTime, pagesOf } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { PAGE_ROOM, roomFor, weightOf } from "../../lib/json.js";
import { CHANNEL_CURSOR, outboxKindOf } from "../notifications/contract.js";

/** How far a stage has come through a workspace's runs. */
const CURSOR = "retention_cursor";

const ROWS_IN_A_COMMIT = 200;
const FEED_ENTRIES_IN_A_COMMIT = 2000;

/** The feed has no times, so once a day its end is noted, under that day's. */
const FEED_MARK = "feed_mark";

/** Interrupted runs, overdue timers and the channels' unread news come first. */
const FIRST_AFTER_MS = 10_000;
const EVERY_MS = 3_600_000;
const DAY_MS = 86_400_000;

type Needs = Pick<Services, "ambient" | "store" | "commit">;

/** Gives the function that stops it. Every worker may run it: each commit checks what it relies on. */
export function startRetention(services: Needs, config: Config): () => void {
  const { ambient } = services;
  const stopping = new AbortController();
  const sweeper = new Sweeper(ambient, async () => {
    sweeper.at(ambient.clock.now() + EVERY_MS);
    await expire(services, config, stopping.signal);
  });
  if (config.retention_days !== undefined) sweeper.at(ambient.clock.now() + FIRST_AFTER_MS);
  return () => {
    sweeper.stop();
    stopping.abort(new OnceoverError("stopping", "Onceover is stopping."));
  };
}

/** Removes all that is past its time. What an interruption leaves, the next call finds. */
export async function expire({ ambient, store, commit }: Needs, config: Config, signal?: AbortSignal): Promise<void> {
  const { retention_days, audit_retention_days, gateway, channels } = config;
  const nowMs = Math.floor(ambient.clock.now());
  const passOf = (days: number): Pass => ({
    store,
    nowMs,
    // An MCP client may come back for a write's result for this long.
    beforeMs: Math.floor(nowMs - Math.max(days * DAY_MS, gateway.repeat_seconds * 1000)),
    channels: Object.keys(channels),
    async save(change) {
      signal?.throwIfAborted();
      return (await commit(change)) === null;
    },
  });
  const workspaces = await store.workspaces();
  if (retention_days !== undefined) await expireRuns(passOf(retention_days), "journals", workspaces);
  if (audit_retention_days === undefined) return;
  const pass = passOf(audit_retention_days);
  // Keys go before runs, so that none is left to name a run that is gone.
  for (const workspace_id of workspaces) {
    for (const expireLog of [expireRequestKeys, expireChain, expireAuditLog, expireFeed])
      await expireLog(pass, workspace_id);
  }
  await expireRuns(pass, "records", workspaces);
}

/** One going-over of the data, which removes what has been idle since before a time. */
interface Pass {
  store: Store;
  nowMs: number;
  beforeMs: number;
  /** The names of the configured channels. */
  channels: string[];
  /** False if the change conflicted. It rejects once the server is stopping. */
  save(change: Change): Promise<boolean>;
}

/** A run that the cursor passed while it was still in use. Its due time is when it was last known to be. */
const keptKind = (stage: Stage) => `retention_kept:${stage}`;

const TREES_AT_ONCE = 20;
/** Retention goes by states and times, so it reads no long value. */
const BRIEFLY = { ...EVERYTHING, longest: 0 };

/** Looks at each run once, as it comes of age, and again only when it could have become idle for long enough. */
async function expireRuns(pass: Pass, stage: Stage, workspaces: string[]): Promise<void> {
  const trees = new Trees(pass, stage);
  for (const workspace_id of workspaces) while (await moveCursor(pass, trees, stage, workspace_id));
  while (await revisit(pass, trees, stage));
}

/** False once there is no more to do, or another node is doing it. */
async function moveCursor({ store, beforeMs, save }: Pass, trees: Trees, stage: Stage, workspace_id: string) {
  const reader = store.in(workspace_id);
  const cursor = await reader.entity<string>(CURSOR, stage);
  const page = await reader.runs(
    { parent_id: null },
    { ...BRIEFLY, cursor: cursor?.body, limit: TREES_AT_ONCE, room: PAGE_ROOM },
  );
  const roots = page.filter(({ id }) => id < firstIdAt("run", beforeMs));
  const last = roots.at(-1);
  if (!last) return false;
  const kept = await Promise.all(
    roots.map(async (root) => {
      const due_at_ms = await trees.expire(root);
      const key = { workspace_id, kind: keptKind(stage), id: root.id };
      return due_at_ms === undefined ? [] : [newEntity(key, null, { due_at_ms })];
    }),
  );
  const moved = nextEntity(cursor, { workspace_id, kind: CURSOR, id: stage }, last.id);
  return save({ workspace_id, put: [moved, ...kept.flat()] });
}

async function revisit({ store, beforeMs, save }: Pass, trees: Trees, stage: Stage): Promise<boolean> {
  const earliest = await store.entitiesByDueTime(keptKind(stage), TREES_AT_ONCE);
  const landed = await Promise.all(
    earliest
      .filter(({ due_at_ms }) => Number(due_at_ms) < beforeMs)
      .map(async (kept) => {
        const { workspace_id, id } = kept;
        const root = await trees.oneAtATime(async () => briefOf(await store.in(workspace_id).run(id)));
        const due_at_ms = root && (await trees.expire(root));
        if (due_at_ms === undefined) return save({ workspace_id, remove: [kept] });
        return save({ workspace_id, put: [changedEntity(kept, null, { due_at_ms })] });
      }),
  );
  return landed.includes(true);
}

/** A run as `BRIEFLY` gives it. */
function briefOf(run: RunRecord | undefined): (RunRecord & Omissions) | undefined {
  return run && { ...run, answer: null, output: null, metadata: {}, omitted: { output: weightOf(run) } };
}

const weightOmitted = ({ omitted = {} }: Omissions) => Object.values(omitted).reduce((sum, one) => sum + one, 0);

type Stage = "journals" | "records";

const RUNS_IN_A_COMMIT = 50;

/** Takes a stage's share of whole trees of runs. Each method gives the time from which to wait again, if it must. */
class Trees {
  /** Spares reading a long thread once for each of its runs. */
  private readonly threadsInUse = new LRUCache<string, number>({ max: 1024 });
  private lastWork: Promise<unknown> = Promise.resolve();
  private untold: Promise<Set<string>> | undefined;

  constructor(
    private readonly pass: Pass,
    private readonly stage: Stage,
  ) {}

  async expire(root: RunRecord): Promise<number | undefined> {
    const { workspace_id } = root;
    const { store, beforeMs, nowMs, save } = this.pass;
    if (!isAtRest(root)) return nowMs;
    const threadUsedMs = await this.expireThread(root);
    if (threadUsedMs !== undefined) return threadUsedMs;
    const tree = await this.treeOf(root);
    const usedMs = this.lastUseOf(tree);
    if (usedMs >= beforeMs) return usedMs;
    if (await this.isUntold(root)) return beforeMs;
    // Leaves first and the root last, so that whatever an interruption leaves is found again from the root.
    while (tree.length > 0) {
      // A commit reads its runs whole, so it takes fewer large ones, and those commits go one after another.
      const fits = roomFor();
      const count = tree
        .slice(-RUNS_IN_A_COMMIT)
        .reverse()
        .filter((run) => fits(weightOmitted(run))).length;
      const share = tree.splice(-count);
      const isLarge = share.reduce((sum, run) => sum + weightOmitted(run), 0) > PAGE_ROOM / TREES_AT_ONCE;
      const runs = share.map(({ id, last_seq }) => ({ id, last_seq }));
      const remove = tree.length === 0 ? await dependents(store.in(workspace_id), this.stage, root.id) : [];
      const before = this.stage === "records" ? isoTime(beforeMs) : undefined;
      const forget = () => save({ workspace_id, forget: { [this.stage]: runs, before }, remove });
      if (!(await (isLarge ? this.oneAtATime(forget) : forget()))) return beforeMs;
    }
    return undefined;
  }

  /** For work that may hold a large run. */
  oneAtATime<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.lastWork.then(work);
    this.lastWork = result.catch(() => {});
    return result;
  }

  private async expireThread({ workspace_id, thread_id }: RunRecord): Promise<number | undefined> {
    const { store, beforeMs, save } = this.pass;
    const reader = store.in(workspace_id);
    // A conflict means that the thread was used or removed meanwhile, which the next round sees.
    while (thread_id !== null && !this.threadsInUse.has(thread_id)) {
      const thread = await reader.thread(thread_id);
      if (!thread) return undefined;
      let usedMs = thread.line.length > 0 ? this.pass.nowMs : 0;
      for await (const runs of pagesOf((page) => reader.runs({ thread_id }, { ...page, longest: 0 }))) {
        usedMs = Math.max(usedMs, this.lastUseOf(runs));
      }
      if (usedMs >= beforeMs) {
        this.threadsInUse.set(thread_id, usedMs);
        break;
      }
      const remove = await dependents(reader, "thread", thread_id);
      if (await save({ workspace_id, forget: { thread: { id: thread_id, turns: thread.turns } }, remove })) break;
    }
    return thread_id === null ? undefined : this.threadsInUse.get(thread_id);
  }

  private lastUseOf(runs: RunRecord[]): number {
    return runs.reduce((ms, run) => Math.max(ms, isAtRest(run) ? Date.parse(run.updated_at) : this.pass.nowMs), 0);
  }

  /** Each parent comes before its children. */
  private async treeOf(root: RunRecord): Promise<(RunRecord & Omissions)[]> {
    const reader = this.pass.store.in(root.workspace_id);
    const tree = [root];
    for (const { id } of tree) for (const child of await reader.runs({ parent_id: id }, BRIEFLY)) tree.push(child);
    return tree;
  }

  /** A message in an outbox holds only ids, so the rows that it tells of must wait for it. */
  private async isUntold({ workspace_id, id }: RunRecord): Promise<boolean> {
    if (this.stage !== "records" || workspace_id !== DEFAULT_WORKSPACE) return false;
    this.untold ??= this.rootsInOutboxes();
    return (await this.untold).has(id);
  }

  private async rootsInOutboxes(): Promise<Set<string>> {
    const reader = this.pass.store.in(DEFAULT_WORKSPACE);
    const roots = new Set<string>();
    for (const kind of this.pass.channels.map(outboxKindOf)) {
      for await (const messages of pagesOf((page) => reader.entities<{ root_run_id: string }>(kind, {}, page))) {
        for (const { body } of messages) roots.add(body.root_run_id);
      }
    }
    return roots;
  }
}

/** The chain goes only from its start, so that what stays can still be verified. */
async function expireChain({ store, beforeMs, save }: Pass, workspace_id: string): Promise<void> {
  const before = isoTime(beforeMs);
  for (;;) {
    const oldest = await store.in(workspace_id).chain(0, ROWS_IN_A_COMMIT);
    const firstKept = oldest.findIndex(({ at }) => at >= before);
    const links = firstKept < 0 ? oldest : oldest.slice(0, firstKept);
    const last = links.at(-1);
    if (!last?.entries.length || !(await save({ workspace_id, forget: { chain_to: last.position, before } }))) return;
  }
}

async function expireAuditLog({ store, beforeMs, save }: Pass, workspace_id: string): Promise<void> {
  const before = isoTime(beforeMs);
  for (;;) {
    const oldest = await store.in(workspace_id).audit({ until: before }, { order: "asc", limit: ROWS_IN_A_COMMIT });
    const audit = oldest.map(({ id }) => id);
    if (audit.length === 0 || !(await save({ workspace_id, forget: { audit, before } }))) return;
  }
}

/** A key that started a run is counted from that run's end, so a retry never starts a twin of one that waits. */
async function expireRequestKeys({ store, beforeMs, save }: Pass, workspace_id: string): Promise<void> {
  const reader = store.in(workspace_id);
  const page = (after?: UsedKey) => reader.requestsBefore(isoTime(beforeMs), ROWS_IN_A_COMMIT, after);
  for (let old = await page(); old.length > 0; old = await page(old.at(-1))) {
    const requests: UsedKey[] = [];
    for (const { result_id, ...key } of old) {
      const run = await reader.run(result_id);
      if (!run || (isAtRest(run) && Date.parse(run.updated_at) < beforeMs)) requests.push(key);
    }
    if (requests.length > 0) await save({ workspace_id, forget: { requests } });
  }
}

async function expireFeed(pass: Pass, workspace_id: string): Promise<void> {
  const { store, nowMs, beforeMs, channels, save } = pass;
  const reader = store.in(workspace_id);
  const marks = await reader.entities<number>(FEED_MARK, {}, EVERYTHING);
  const latest = marks.at(-1);
  const end = await reader.feedEnd();
  if (end > (latest?.body ?? 0) && (!latest || Date.parse(latest.id) + DAY_MS <= nowMs)) {
    await save({ workspace_id, put: [newEntity({ workspace_id, kind: FEED_MARK, id: isoTime(nowMs) }, end)] });
  }

  const expired = marks.filter(({ id }) => Date.parse(id) < beforeMs);
  const cursors = await Promise.all(channels.map((name) => reader.entity<number>(CHANNEL_CURSOR, name)));
  const bound = Math.min(expired.at(-1)?.body ?? 0, ...cursors.map((cursor) => cursor?.body ?? end));
  // The newest of them stays, for when a channel has read on.
  if (expired.length > 1) await save({ workspace_id, remove: expired.slice(0, -1) });
  const [first] = bound > 0 ? await reader.feed(0) : [];
  for (let from = first?.position ?? bound; from < bound; from += FEED_ENTRIES_IN_A_COMMIT) {
    await save({ workspace_id, forget: { feed_to: Math.min(from + FEED_ENTRIES_IN_A_COMMIT, bound) } });
  }
}
