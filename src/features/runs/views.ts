import { type Call, need } from "../../api/operation.js";
import type { Subscription } from "../../api/watcher.js";
import { type Approval, type ApprovalRecord, publicApproval } from "../../core/model/approval.js";
import { type ListedRun, LONGEST_LISTED } from "../../core/model/listed.js";
import { EVERYTHING, type Omissions, type Subtree, type WorkspaceReader } from "../../core/model/reader.js";
import { hasEnded, isWorking, publicRun, type Run, type RunRecord, type WaitingOn } from "../../core/model/run.js";
import { Tally } from "../../core/policy/votes.js";
import { systemClock } from "../../lib/clock.js";
import { PAGE_ROOM } from "../../lib/json.js";
import { readInput, resultSoFar } from "../code-mode/index.js";
import { lengthOfWholeOutput, wholeOutput } from "../workflows/index.js";

export async function viewRun(reader: WorkspaceReader, run: RunRecord): Promise<Run> {
  const view = publicRun(run as RunRecord & Run);
  if (run.kind === "workflow") view.output = await wholeOutput(reader, run);
  view.waiting_on = run.status === "waiting" ? await waitingOn(reader, run) : [];
  return view;
}

/** The same, of a record that was read with `longest`. */
export async function viewListedRun(reader: WorkspaceReader, run: RunRecord & Omissions): Promise<ListedRun> {
  const output = lengthOfWholeOutput(run) ?? 0;
  const short = output > LONGEST_LISTED ? { ...run, output: null, omitted: { ...run.omitted, output } } : run;
  return Object.assign(await viewRun(reader, short), short.omitted && { omitted: short.omitted });
}

/** The same, with what a cell that has not reached its own end has done so far. It reads the cell's journal. */
export async function viewRunAtWork(reader: WorkspaceReader, run: RunRecord): Promise<Run> {
  const view = await viewRun(reader, run);
  if (run.kind === "code" && run.output === null) view.output = (await resultSoFar(reader, run)).output;
  return view;
}

async function waitingOn(reader: WorkspaceReader, run: RunRecord): Promise<WaitingOn[]> {
  const waits = run.checkpoint?.waits ?? run.stalled_on ?? [];
  const own = waits.filter((wait) => wait.kind !== "child");
  const children = own.length < waits.length ? await reader.liveChildren(run.id) : [];
  return [...own, ...(await Promise.all(children.map((child) => waitingOn(reader, child)))).flat()];
}

/** The run once it waits or has ended, or as it is after `seconds`. */
export async function settledRun(
  call: Call<"watcher">,
  { id, root_run_id }: Subtree,
  seconds = 0,
  until: "waiting" | "ended" = "waiting",
): Promise<RunRecord> {
  const goesOn = (run: RunRecord) => (until === "ended" ? !hasEnded(run) : isWorking(run));
  const first = await need(call, "run", id);
  if (seconds === 0 || !goesOn(first)) return first;
  const subscription = call.watcher.tree(root_run_id).closeOn(call.signal);
  // A caller's patience is in real time, whatever a test does to the clock.
  const cancelTimer = systemClock.schedule(systemClock.now() + seconds * 1000, subscription.close);
  try {
    let run = await need(call, "run", id);
    while (goesOn(run) && (await subscription.hasMore())) run = await latestOf(call, run, subscription);
    return run;
  } finally {
    cancelTimer();
    subscription.close();
  }
}

/** The run after all that a subscription has brought. If it may have missed some, the run is read again. */
export async function latestOf(call: Call, known: RunRecord, subscription: Subscription): Promise<RunRecord> {
  let run = subscription.takeGap() ? await need(call, "run", known.id) : known;
  for (const news of subscription.take()) if ("run" in news && news.run.id === known.id) run = news.run;
  return run;
}

/** For `wait` on a decision or resolution: what people care about is the root run. */
export async function waitForRoot(call: Call<"watcher">, { root_run_id }: { root_run_id: string }, seconds?: number) {
  if (seconds) await settledRun(call, { id: root_run_id, root_run_id }, seconds);
}

/** One cell may raise thousands of approvals, and a reply that gave each its source would be their product. */
const MOST_SOURCE_CHARACTERS = 4_000_000;

/** Approvals as people get them: a call from a cell comes with that cell's source. */
export async function viewApprovals(reader: WorkspaceReader, records: readonly ApprovalRecord[]): Promise<Approval[]> {
  return withSources(reader, (await presentApprovals(reader, records)).map(publicApproval));
}

/** The first page of a run's pending approvals. `approvals.list` goes on from its `next_cursor`, if it has one. */
export async function pendingUnder(reader: WorkspaceReader, under: Subtree) {
  const pending = await reader.approvals({ under, status: "pending" }, { ...EVERYTHING, room: PAGE_ROOM });
  const next_cursor = pending.is_cut && pending.at(-1)?.id;
  return { approvals: await viewApprovals(reader, pending), ...(next_cursor && { next_cursor }) };
}

/** With the votes that count now. */
export function presentApprovals(
  reader: WorkspaceReader,
  records: readonly ApprovalRecord[],
): Promise<ApprovalRecord[]> {
  const tally = new Tally(reader);
  return Promise.all(records.map((record) => tally.present(record)));
}

export async function withSources(reader: WorkspaceReader, views: Approval[]): Promise<Approval[]> {
  const sources = new Map<string, string | null>();
  let room = MOST_SOURCE_CHARACTERS;
  for (const view of views) {
    if (!view.code || room <= 0) continue;
    if (!sources.has(view.run_id)) sources.set(view.run_id, (await readInput(reader, view.run_id))?.source ?? null);
    view.code = { ...view.code, source: sources.get(view.run_id) ?? null };
    room -= view.code.source?.length ?? 0;
  }
  return views;
}
