// A counter is a sum that commits move. Grants, budgets and the statistics all count with it. This file has the shape
// of a move, and the name of every counter but those of limits (total.ts). The names are part of the storage format.

import type { ActionRecord } from "./action.js";
import type { ApprovalRecord } from "./approval.js";
import type { Spending } from "./budget.js";
import type { Counts, WorkspaceReader } from "./reader.js";
import { type RunRecord, runStatusSchema } from "./run.js";

/**
 * A name in a workspace, or a field of a run. A count that belongs to one tree stays on the run's row, so that it
 * leaves no row of its own behind. A counter that was never moved is 0.
 */
export type Counter = string | { run_id: string; field: "write_calls" };

export interface CounterMove<Of extends Counter = Counter> {
  counter: Of;
  /** A whole number. Sums are exact up to 2^53. */
  delta: number;
  /** The change conflicts if this move would raise the counter above it. */
  ceiling?: number | undefined;
  /** Removes a named counter, which nothing may move any more. */
  is_removed?: true;
}

/** The calls that a grant has allowed. It is removed with the grant. */
export const grantCounter = (grantId: string) => `grant/${grantId}`;

export const monthOf = (time: string) => time.slice(0, 7);

/** What a workspace spent in a month. */
export const spendingCounter = (month: string, measure: keyof Spending) => `spent/${month}/${measure}`;

/** Money is counted in whole units, so that a sum does not depend on the order of its terms. */
const UNITS_IN_A_DOLLAR = 1e10;

export function spendingMoves(month: string, { tokens, cost_usd, write_calls }: Spending): CounterMove<string>[] {
  return [
    { counter: spendingCounter(month, "tokens"), delta: tokens },
    { counter: spendingCounter(month, "cost_usd"), delta: Math.round(cost_usd * UNITS_IN_A_DOLLAR) },
    { counter: spendingCounter(month, "write_calls"), delta: write_calls },
  ];
}

export async function spentIn(reader: WorkspaceReader, month: string): Promise<Spending> {
  const names = (["tokens", "cost_usd", "write_calls"] as const).map((measure) => spendingCounter(month, measure));
  const [tokens = 0, units = 0, write_calls = 0] = await reader.counters(names);
  return { tokens, cost_usd: units / UNITS_IN_A_DOLLAR, write_calls };
}

/** The counters that say how much is stored in each state. */
export const STATISTICS = [
  ...runStatusSchema.options,
  "checkpoints",
  "facts",
  "approvals_pending",
  "actions_uncertain",
] as const;

type Statistic = (typeof STATISTICS)[number];

const STATISTIC_COUNTERS = new Map(STATISTICS.map((name) => [name, `stored/${name}`]));
export const statisticCounter = (name: Statistic) => STATISTIC_COUNTERS.get(name) as string;

const one = (name: Statistic, delta = 1) => ({ counter: statisticCounter(name), delta });

/** What a stored run, action or approval adds to the statistics. */
export function statisticMoves(record: RunRecord | ActionRecord | ApprovalRecord): CounterMove<string>[] {
  if ("attempt_count" in record) return record.status === "uncertain" ? [one("actions_uncertain")] : [];
  if (!("phase" in record)) return record.status === "pending" ? [one("approvals_pending")] : [];
  const { status, phase, forgotten, last_seq } = record;
  return [one(status), one("checkpoints", Number(phase === "parked")), one("facts", forgotten ? 0 : last_seq)];
}

export async function statisticsOf(reader: Pick<WorkspaceReader, "counters">): Promise<Counts> {
  const values = await reader.counters(STATISTICS.map(statisticCounter));
  const all = Object.fromEntries(STATISTICS.map((name, index) => [name, values[index] ?? 0]));
  const { checkpoints = 0, facts = 0, approvals_pending = 0, actions_uncertain = 0, ...runs } = all;
  return {
    runs: Object.fromEntries(Object.entries(runs).filter(([, count]) => count !== 0)),
    approvals_pending,
    actions_uncertain,
    checkpoints,
    facts,
  };
}
