// A total is what a rule's `limit` counts in. It is kept in counters, one for each span of time in which a call was
// sent, at four sizes of span. A window is then the sum of a few hundred counters at most, however many calls it has,
// and is exact to the millisecond. The names are part of the storage format.

import { z } from "zod";
import { leastEnough } from "../../lib/bisect.js";
import { keptIn } from "../../lib/once-per.js";
import type { CounterMove } from "./counter.js";
import type { NameRange, WorkspaceReader } from "./reader.js";

/** What one limit had used when a call was judged. */
export const limitUseSchema = z.object({
  rule_id: z.string(),
  per: z.string().nullable().describe("Whose total it is. Null for the whole workspace's."),
  used: z.number().describe("The total without this call."),
  amount: z.number().describe("What this call adds."),
  max: z.number(),
  seconds: z.number(),
  fits: z.boolean(),
});
export type LimitUse = z.output<typeof limitUseSchema>;

/** Amounts are counted in whole millionths, so that a sum does not depend on the order of its terms. */
const UNITS_IN_ONE = 1e6;

/** Rounds up, once the noise of binary fractions is gone. */
export const toUnits = (amount: number) => Math.ceil(Number((amount * UNITS_IN_ONE).toPrecision(15)));
export const fromUnits = (units: number) => units / UNITS_IN_ONE;

/** The part of a total that one rule goes by. */
export interface Window {
  total: string;
  /** Stands for the rule's `when`. */
  condition: string;
  seconds: number;
}

/** What a call adds to one total. */
export interface Share {
  total: string;
  units: number;
  /** The conditions of the other rules on this total, where the call does not meet them. Their windows leave it out. */
  unmet: string[];
  /** The longest window on the total. */
  keep_seconds: number;
  /** The windows in which the call was judged to fit. The commit of its dispatch conflicts unless it still does. */
  ceilings: (Omit<Window, "total"> & { most: number })[];
}

export interface Shares {
  at_ms: number;
  list: Share[];
}

const SPANS_MS = [1, 2 ** 8, 2 ** 16, 2 ** 24];
const LONGEST_SPAN_MS = 2 ** 24;

const PREFIX = "limit/";
/** Sorts after every character of a name. */
const END = "z";

/** A name leads with the size of its span, so the spans of one size are a range of names. */
const timeKey = (ms: number) => Math.max(ms, 0).toString(16).padStart(12, "0");
const spanName = (total: string, part: string, size: number, key: string) => `${PREFIX}${total}/${part}/${size}/${key}`;

/** The part of a total that has every call. Each other part has the calls that do not meet one condition. */
const ALL = "all";

/** The name that stands for all the counters of a total, or else the counter's own. */
export const groupOfCounter = (name: string) =>
  name.startsWith(PREFIX) ? name.slice(0, name.indexOf("/", PREFIX.length)) : name;

/** The first millisecond of the window that ends at `nowMs`. */
export const windowStart = (seconds: number, nowMs: number) => Math.floor(nowMs - seconds * 1000) + 1;

/** Small spans lead up to the start of a larger one. The last range has no end, since another node's clock may be ahead. */
function rangesFrom(total: string, part: string, fromMs: number): NameRange[] {
  const startOf = (spanMs: number | undefined) => (spanMs ? timeKey(Math.ceil(fromMs / spanMs) * spanMs) : END);
  return SPANS_MS.map((spanMs, size) => [
    spanName(total, part, size, startOf(spanMs)),
    spanName(total, part, size, startOf(SPANS_MS[size + 1])),
  ]);
}

/** The units in a window. */
export async function storedUnits(reader: Pick<WorkspaceReader, "counterSums">, window: Window, nowMs: number) {
  const fromMs = windowStart(window.seconds, nowMs);
  const sums = await reader.counterSums(
    [ALL, window.condition].flatMap((one) => rangesFrom(window.total, one, fromMs)),
  );
  return sums.reduce((units, sum, index) => (index < SPANS_MS.length ? units + sum : units - sum), 0);
}

/** The moves that add a share to its total, or with a `sign` of -1 give it back. */
export function shareMoves({ total, units, unmet, keep_seconds }: Share, atMs: number, sign: 1 | -1) {
  const startOf = (spanMs: number) => timeKey(atMs - (atMs % spanMs));
  return [ALL, ...unmet].flatMap((part): CounterMove<string>[] => [
    ...SPANS_MS.map((spanMs, size) => ({ counter: spanName(total, part, size, startOf(spanMs)), delta: sign * units })),
    { counter: `${MARKS}${total}/${part}/${startOf(LONGEST_SPAN_MS)}/${Math.ceil(keep_seconds)}`, delta: 1 },
  ]);
}

/** A mark is a counter that says for how long the counters under one of the longest spans are needed. */
const MARKS = "limit-mark/";

export const ALL_MARKS: NameRange = [MARKS, MARKS + END];

export function readMark(name: string) {
  const [total = "", part = "", start = "", seconds] = name.slice(MARKS.length).split("/");
  const endMs = Number.parseInt(start, 16) + LONGEST_SPAN_MS;
  const stem = `${MARKS}${total}/${part}/${start}/`;
  return {
    endMs,
    seconds: Number(seconds),
    /** The marks of the same span, which rules with other windows left. */
    marks: [stem, stem + END] as NameRange,
    counters: SPANS_MS.map(
      (_, size): NameRange => [spanName(total, part, size, start), spanName(total, part, size, timeKey(endMs))],
    ),
  };
}

/** Shares in memory, for those that no store has: a commit's own, and a backtest's. Add them in the order of time. */
export class Ledger {
  /** By total and part, each share's time, and the sum of those before it. */
  private readonly parts = new Map<string, { times: number[]; sums: bigint[] }>();

  add({ total, units, unmet }: Share, atMs: number): void {
    for (const name of [ALL, ...unmet]) {
      const part = keptIn(this.parts, `${total}/${name}`, () => ({ times: [], sums: [0n] }));
      part.times.push(Math.max(atMs, part.times.at(-1) ?? 0));
      part.sums.push((part.sums.at(-1) ?? 0n) + BigInt(units));
    }
  }

  unitsIn({ total, condition, seconds }: Window, nowMs: number): number {
    const fromMs = windowStart(seconds, nowMs);
    return Number(this.since(`${total}/${ALL}`, fromMs) - this.since(`${total}/${condition}`, fromMs));
  }

  private since(name: string, fromMs: number): bigint {
    const { times = [], sums = [] } = this.parts.get(name) ?? {};
    const first = leastEnough(0, times.length, (index) => (times[index] ?? 0) >= fromMs);
    return (sums.at(-1) ?? 0n) - (sums[first] ?? 0n);
  }
}
