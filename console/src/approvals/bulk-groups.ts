// Sorts waiting calls into groups that can be decided together, and finds the ones that deserve a closer look.

import { isGrantable } from "../../../src/core/model/built-in-asks.ts";
import { leavesOf, markedSources } from "../../../src/core/model/grounds.ts";
import { isJsonObject } from "../../../src/lib/json.ts";
import type { Reviewed } from "./queries.ts";

export interface Group {
  key: string;
  /** The unusual ones first, and otherwise the oldest. */
  approvals: Reviewed[];
  /** Why each unusual one is, by its id. */
  oddities: Map<string, string[]>;
}

/** A number stands out at this many times its group's median. */
const FAR = 3;
const SMALLEST_CROWD = 3;

/** A plan, a question and a second attempt each need reading whole, so they keep their own cards. */
export const isForBulk = ({ kind, args, review }: Reviewed) =>
  kind === "tool_call" && isJsonObject(args) && !!review?.may.includes("approve") && review.may.includes("edit");

export function groupsOf(approvals: Reviewed[]): Group[] {
  const groups = new Map<string, Reviewed[]>();
  for (const approval of approvals) {
    const rules = approval.review?.asks.filter(isGrantable).map(({ rule_id }) => rule_id) ?? [];
    const key = JSON.stringify([approval.tool, ...rules.sort()]);
    groups.set(key, [...(groups.get(key) ?? []), approval]);
  }
  const all = [...groups].map(([key, rows]) => {
    const compare = comparerOf(rows);
    const found = rows.map((row): [string, string[]] => [row.id, [...warningsOf(row), ...compare(row)]]);
    const oddities = new Map(found.filter(([, reasons]) => reasons.length > 0));
    const sorted = rows.toSorted((one, other) => Number(oddities.has(other.id)) - Number(oddities.has(one.id)));
    return { key, approvals: sorted, oddities };
  });
  return all.sort((one, other) => other.approvals.length - one.approvals.length);
}

function warningsOf(approval: Reviewed): string[] {
  const { repeat_of, replaces, limits = [], reasons, review } = approval;
  const asks = review?.asks ?? [];
  return [
    repeat_of !== null && "It may repeat a recent call",
    replaces !== null && "It is being asked about again",
    limits.some(({ fits }) => !fits) && "It is past a limit",
    markedSources(approval).some(({ source }) => source === "model") && "It has a value that the model made up",
    (reasons.length > asks.length || !asks.every(isGrantable) || reasons.some((one) => /could not/.test(one))) &&
      "It comes with a warning",
  ].filter((reason) => reason !== false);
}

type Leaves = Map<string, (string | number | bigint)[]>;

/** By path, with the items of a list under one path. `true` and `false` are kept too, as text. */
function leavesIn({ args, context }: Reviewed): Leaves {
  const leaves: Leaves = new Map();
  const asText = (_: string, value: unknown) => (/^(boolean|bigint)$/.test(typeof value) ? String(value) : value);
  for (const [path, leaf] of leavesOf(JSON.parse(JSON.stringify({ args, context }, asText)))) {
    const name = path.replace(/^args\./, "").replaceAll(/\[\d+\]/g, "");
    leaves.set(name, [...(leaves.get(name) ?? []), leaf]);
  }
  return leaves;
}

/** Addresses are alike if their hosts are. */
const kindOf = (leaf: unknown) =>
  /^(?:[^\s@/]+@|https?:\/\/)([^\s/@]+)(?:$|\/)/.exec(String(leaf))?.[1] ?? String(leaf);
const asNumber = (leaf: unknown) => (/^-?\d+(\.\d+)?(e[+-]\d+)?$/.test(String(leaf)) ? Number(leaf) : Number.NaN);

/** Gives how a row differs from most of these. */
function comparerOf(rows: Reviewed[]): (row: Reviewed) => string[] {
  const leaves = new Map(rows.map((row) => [row, leavesIn(row)]));
  const paths = new Set([...leaves.values()].flatMap((one) => [...one.keys()]));
  const tests = [...paths].map((path) => {
    const lists = [...leaves.values()].map((one) => one.get(path)).filter((list) => list !== undefined);
    const numbers = lists
      .flat()
      .map(asNumber)
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    const isQuantity = numbers.length > lists.flat().length / 2 && !/(^|[._])id$/i.test(path);
    const median = numbers[Math.floor((numbers.length - 1) / 2)] ?? 0;
    const counts = new Map<string, number>();
    for (const kind of lists.flatMap((list) => [...new Set(list.map(kindOf))]))
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const isFew = (count: number) => rows.length >= SMALLEST_CROWD && count <= Math.max(1, rows.length / 5);
    const hasHabit =
      [...counts.values()].filter((count) => !isFew(count)).reduce((sum, count) => sum + count, 0) >=
      (2 * rows.length) / 3;
    return (own: Leaves): string | false => {
      const list = own.get(path);
      if (!list) return isFew(rows.length - lists.length) && `It has no ${path}`;
      if (isFew(lists.length)) return `Few others have ${path}`;
      if (!isQuantity)
        return hasHabit && list.some((leaf) => isFew(counts.get(kindOf(leaf)) ?? 0)) && `Its ${path} is rare here`;
      if (list.some((leaf) => !(asNumber(leaf) * Math.sign(median) >= 0))) return `Its ${path} is unlike the others`;
      return (
        list.some((leaf) => Math.abs(asNumber(leaf)) > FAR * Math.abs(median)) &&
        `Its ${path} is far above the usual ${median}`
      );
    };
  });
  return (row) => tests.flatMap((test) => test(leaves.get(row) as Leaves) || []);
}
