// The figures that no column holds, and so are read from records.

import { setImmediate } from "node:timers/promises";
import { isGrantable } from "../../core/model/built-in-asks.js";
import type { Span, WorkspaceReader } from "../../core/model/reader.js";
import { firstIdAt, isoTime } from "../../lib/clock.js";
import { keptIn } from "../../lib/once-per.js";
import type { Overview } from "./contract.js";

const AT_ONCE = 100;
const MOST_APPROVALS = 5000;
const LEAST_APPROVED = 10;

type Read<Row> = (page: { order: "desc"; limit: number; cursor: string; longest: 0 }) => Promise<Row[]>;

/** Newest first, and without their long values. */
async function* rowsIn<Row extends { id: string }>(prefix: "run" | "apr", span: Span, read: Read<Row>) {
  const first = firstIdAt(prefix, span.since_ms);
  for (let cursor = firstIdAt(prefix, span.until_ms); ; await setImmediate()) {
    const rows = (await read({ order: "desc", limit: AT_ONCE, cursor, longest: 0 })).filter(({ id }) => id >= first);
    yield* rows;
    if (rows.length < AT_ONCE) return;
    cursor = (rows.at(-1) as Row).id;
  }
}

export async function rejectedRuns(reader: WorkspaceReader, span: Span): Promise<number> {
  let count = 0;
  for await (const { error } of rowsIn("run", span, (page) =>
    reader.runs({ status: "failed", parent_id: null }, page),
  )) {
    count += Number(error?.code === "rejected");
  }
  return count;
}

export async function alwaysApproved(reader: WorkspaceReader, span: Span) {
  const rules = new Map<string, Overview["always_approved"][number]>();
  const overruled = new Set<string>();
  let always_approved_since = isoTime(span.since_ms);
  let read = 0;
  for await (const approval of rowsIn("apr", span, (page) => reader.approvals({}, page))) {
    const { tool, status, ballots, decisions, created_at } = approval;
    // An ask about a repeat or the hold is no rule's.
    for (const { rule_id } of tool === null ? [] : ballots.filter(isGrantable)) {
      const key = JSON.stringify([rule_id, tool]);
      if (decisions.some(({ decision }) => decision !== "approve")) overruled.add(key);
      else if (status === "approved") keptIn(rules, key, () => ({ rule_id, tool: `${tool}`, approved: 0 })).approved++;
    }
    if (++read < MOST_APPROVALS) continue;
    always_approved_since = created_at;
    break;
  }
  const always_approved = [...rules]
    .flatMap(([key, rule]) => (overruled.has(key) || rule.approved < LEAST_APPROVED ? [] : rule))
    .sort((one, other) => other.approved - one.approved);
  return { always_approved, always_approved_since };
}
