import { isDeepStrictEqual } from "node:util";
import { type ActionRecord, isSettled, publicAction, replayAction, withUndo } from "../../core/model/action.js";
import { type Approval, type ApprovalRecord, publicApproval } from "../../core/model/approval.js";
import { STATISTICS, statisticCounter, statisticMoves } from "../../core/model/counter.js";
import { type FactRecord, isAbout } from "../../core/model/fact.js";
import { EVERYTHING, journalPages, type Page, type WorkspaceReader } from "../../core/model/reader.js";
import { hasEnded, type RunRecord } from "../../core/model/run.js";
import type { Store } from "../../core/store/store.js";
import { pagesOf } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { type Fitted, PAGE_ROOM, weightOf } from "../../lib/json.js";

export interface Finding {
  workspace_id: string;
  /** Null for a problem of the whole workspace. */
  run_id: string | null;
  problem: string;
}

/** Each run's findings, which are none if its rows are what its journal adds up to. */
export async function* checkRuns(store: Store): AsyncGenerator<Finding[]> {
  for (const workspace_id of await store.workspaces()) {
    const reader = store.in(workspace_id);
    for await (const runs of pagesOf((page) => reader.runs({}, page))) {
      for (const run of runs) {
        const problems = await problemsOf(reader, run).catch(asProblem);
        // Another node may have moved the run between two of the reads.
        await (problems.length > 0 ? store.cluster?.catchUp() : undefined);
        const isSteady = problems.length === 0 || isDeepStrictEqual(run, await reader.run(run.id));
        yield isSteady ? problems.map((problem) => ({ workspace_id, run_id: run.id, problem })) : [];
      }
    }
  }
}

function asProblem(error: unknown): string[] {
  if (error instanceof OnceoverError && error.code === "data_unreadable") return [error.message];
  throw error;
}

const HEAVIEST_KEPT = 4096;

/** A row is found by its columns, and read from its facts, so the two could disagree. */
async function misfiled<Row extends ActionRecord | Approval>(
  rows: Row[],
  withStatus: (status: Row["status"]) => Promise<Row[]>,
) {
  const filed = await Promise.all(
    [...new Set(rows.map(({ status }) => status))].map(async (status) =>
      (await withStatus(status)).filter((row) => row.status === status),
    ),
  );
  const found = new Set(filed.flat().map(({ id }) => id));
  return rows.filter(({ id }) => !found.has(id)).map(({ id }) => `${id} and its facts differ in status`);
}

/** Compares the statistics with the rows. Undefined if a node moved those counts meanwhile. */
export async function checkCounts(reader: WorkspaceReader, workspace_id: string): Promise<Finding[] | undefined> {
  const names = STATISTICS.map(statisticCounter);
  const counted = await reader.counters(names);
  const found = new Map<string, number>();
  const lists: ((page: Page) => Promise<(RunRecord | ActionRecord | ApprovalRecord)[]>)[] = [
    (page) => reader.runs({}, page),
    (page) => reader.actions({ status: "uncertain" }, page),
    (page) => reader.approvals({ status: "pending" }, page),
  ];
  for (const list of lists) {
    for await (const records of pagesOf((page) => list({ ...page, longest: 0 }))) {
      for (const { counter, delta } of records.flatMap(statisticMoves))
        found.set(counter, (found.get(counter) ?? 0) + delta);
    }
  }
  if (!isDeepStrictEqual(counted, await reader.counters(names))) return undefined;
  return names.flatMap((name, index) => {
    const [said, sum] = [counted[index], found.get(name) ?? 0];
    const problem = `its counter ${name} is ${said}, but its rows add up to ${sum}`;
    return said === sum ? [] : { workspace_id, run_id: null, problem };
  });
}

/** With a digest in place of each large field, so that a whole run can be compared however much it has stored. */
function digested<Fields extends object>(fields: Fields): Fields {
  const short = (value: unknown) => (weightOf(value) > HEAVIEST_KEPT ? digest(value) : value);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, short(value)])) as Fields;
}

async function digestedJournal(reader: WorkspaceReader, runId: string): Promise<FactRecord[]> {
  const facts: FactRecord[] = [];
  for await (const page of journalPages(reader, runId)) {
    for (const { data, internal, ...fact } of page)
      facts.push({ ...fact, data: digested(data), internal: internal && digested(internal) } as FactRecord);
  }
  return facts;
}

async function digestedRows<Row extends { id: string }>(read: (page: Page) => Promise<Fitted<Row>>): Promise<Row[]> {
  const rows: Row[] = [];
  for (let hasMore = true; hasMore; ) {
    const page = await read({ ...EVERYTHING, cursor: rows.at(-1)?.id, room: PAGE_ROOM });
    for (const row of page) rows.push(digested(row));
    hasMore = page.is_cut === true;
  }
  return rows;
}

async function problemsOf(reader: WorkspaceReader, run: RunRecord): Promise<string[]> {
  const own = { under: run, is_own: true };
  const [facts, actions, approvals, children, definition] = await Promise.all([
    digestedJournal(reader, run.id),
    digestedRows((page) => reader.actions(own, page)),
    digestedRows((page) => reader.approvals(own, page)),
    reader.liveChildren(run.id),
    reader.definition(run.definition),
  ]);
  const open =
    actions.filter((action) => !isSettled(action)).length +
    approvals.filter(({ status }) => status === "pending").length +
    children.length;
  const ofRow = [
    !definition && "its pinned definition is missing",
    open !== run.open_count && `it counts ${run.open_count} open calls, approvals and children, but has ${open}`,
    (run.phase === "parked") !== (run.checkpoint !== null) && "its checkpoint does not match its state",
    ...(await misfiled(actions, (status) => reader.actions({ ...own, status }, { ...EVERYTHING, longest: 0 }))),
    ...(await misfiled(approvals, (status) => reader.approvals({ ...own, status }, { ...EVERYTHING, longest: 0 }))),
  ];
  const actionFacts = facts.filter((fact) => isAbout(fact, "action"));
  const approvalFacts = facts.filter((fact) => isAbout(fact, "approval"));
  const ofJournal = run.forgotten
    ? [facts.length > 0 && "it was forgotten, but has facts"]
    : [
        ...journalProblems(run, facts),
        ...disagreements(actions, await withUndos(reader, actions, sums(actionFacts, replayAction)), publicAction),
        ...disagreements<Approval>(approvals, sums(approvalFacts, replayApproval), publicApproval),
      ];
  return [...ofRow, ...ofJournal].filter((problem) => problem !== false);
}

function journalProblems(run: RunRecord, facts: FactRecord[]): (string | false)[] {
  const ending = facts.find(({ type }) => /^run\.(done|failed|cancelled)$/.test(type))?.type;
  const isWhole = facts.length === run.last_seq && (facts.at(-1)?.seq ?? 0) === run.last_seq;
  return [
    !isWhole && `its journal has ${facts.length} of its ${run.last_seq} facts`,
    ending !== (hasEnded(run) ? `run.${run.status}` : undefined) && `its journal does not say that it is ${run.status}`,
  ];
}

const replayApproval = (before: Approval | undefined, { data }: FactRecord) => ({ ...before, ...data }) as Approval;

function sums<Row, Fact extends { data: { id: string } }>(
  facts: Fact[],
  add: (before: Row | undefined, fact: Fact) => Row,
) {
  const rows = new Map<string, Row>();
  for (const fact of facts) rows.set(fact.data.id, add(rows.get(fact.data.id), fact));
  return rows;
}

/** What became of an action's undo is in the undo's own facts. */
async function withUndos(reader: WorkspaceReader, rows: ActionRecord[], summed: Map<string, ActionRecord>) {
  for (const { id, undo_action_id } of rows) {
    const sum = summed.get(id);
    if (!sum || undo_action_id === undefined) continue;
    const undo = undo_action_id === null ? undefined : await reader.action(undo_action_id);
    summed.set(id, undo?.undoes === id ? withUndo(sum, undo) : { ...sum, undo_action_id: null });
  }
  return summed;
}

function disagreements<Row extends ActionRecord | Approval>(
  rows: Row[],
  summed: Map<string, Row>,
  view: (row: Row) => object,
): string[] {
  const stored = new Map(rows.map((row) => [row.id, row]));
  return [...new Set([...stored.keys(), ...summed.keys()])].flatMap((id) => {
    const [row, sum] = [stored.get(id), summed.get(id)];
    if (!row || !sum) return `${id} is in the ${row ? "table but not the journal" : "journal but not the table"}`;
    const said = new Map(Object.entries(view(sum)));
    const differing = Object.entries(view(row)).filter(([name, value]) => !isDeepStrictEqual(value, said.get(name)));
    return differing.length > 0 ? `${id} and its facts differ in ${differing.map(([name]) => name).join(", ")}` : [];
  });
}
