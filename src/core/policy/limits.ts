// A rule's `limit`: what a call adds to its total, and whether the call fits.

import type { Expression } from "../../lib/cel/cel.js";
import type { Evaluation } from "../../lib/cel/evaluate.js";
import { digest } from "../../lib/digest.js";
import { canonicalJson, type Json, stringifyJson, toText } from "../../lib/json.js";
import { keptIn } from "../../lib/once-per.js";
import { quote } from "../../lib/problems.js";
import { clip } from "../../lib/text.js";
import type { Rule } from "../model/rules.js";
import { fromUnits, type LimitUse, type Share, toUnits, type Window } from "../model/total.js";

export interface CompiledLimit extends Omit<Window, "total"> {
  rule_id: string;
  /** Equal for rules that count the same thing, and so share their totals. */
  family: string;
  max: number;
  sum: Expression;
  per: Expression | undefined;
}

const withoutSpaces = (source = "") => source.replaceAll(/\s+/g, "");

/**
 * A total is named by what it counts, and not by its rule's id, place, condition or bounds. So none of those resets it
 * when it is edited. `owner` keeps one policy's totals from another's.
 */
export async function compileLimit(
  { id, tool = "*", when = "", limit }: Rule & { id: string },
  owner: string,
  compile: (source: string) => Promise<Expression>,
): Promise<CompiledLimit | undefined> {
  if (!limit) return undefined;
  const { seconds, max, per } = limit;
  const sum = String(limit.sum ?? 1);
  return {
    rule_id: id,
    family: digest([owner, tool, withoutSpaces(sum), withoutSpaces(per)]),
    condition: digest(when).slice(0, 12),
    seconds,
    max,
    sum: await compile(sum),
    per: per === undefined ? undefined : await compile(per),
  };
}

/** A huge amount, which a person may approve, counts as no more than fills any limit. More would cost the sum its digits. */
const mostCounted = (max: number) => Math.max(1e9, 2 * max);
const LONGEST_PER = 200;

/** Measures one call against the limits of the rules that it meets, and works out the shares that it would take. */
export class Meter {
  private readonly met = new Map<string, { limit: CompiledLimit; total: string; reading: LimitUse }>();
  private readonly unmet: CompiledLimit[] = [];

  /** `unitsIn` gives what a window has without this call. */
  constructor(private readonly unitsIn: (window: Window) => Promise<number> | number) {}

  /** Notes a rule whose condition the call does not meet. */
  skip(limit: CompiledLimit): void {
    this.unmet.push(limit);
  }

  async read(
    limit: CompiledLimit,
    evaluate: (expression: Expression) => Promise<Evaluation>,
  ): Promise<LimitUse | { error: string }> {
    const { rule_id, family, condition, seconds, max } = limit;
    const sum = await evaluate(limit.sum);
    if ("error" in sum) return { error: `its limit's sum failed: ${sum.error}` };
    const amount = typeof sum.value === "bigint" ? Number(sum.value) : sum.value;
    if (typeof amount !== "number" || amount < 0) {
      return { error: `its limit's sum is ${shown(sum.value)}, and must be a number from 0 up` };
    }
    const whose = limit.per && (await evaluate(limit.per));
    if (whose && "error" in whose) return { error: `its limit's per failed: ${whose.error}` };
    if (whose && (whose.value === null || whose.value === "")) return { error: "its limit's per is empty" };
    // A tool may well take 42 and "42" for the same customer.
    const per = whose ? (typeof whose.value === "string" ? whose.value : canonicalJson(whose.value)) : null;
    const total = digest([family, per]).slice(0, 24);
    const key = stringifyJson([rule_id, total, condition, seconds, max]);
    const known = this.met.get(key)?.reading;
    if (known) return known;
    const units = await this.unitsIn({ total, condition, seconds });
    const fits = units + toUnits(amount) <= toUnits(max);
    const reading = { rule_id, per: per && clip(per, LONGEST_PER), used: fromUnits(units), amount, max, seconds, fits };
    this.met.set(key, { limit, total, reading });
    return reading;
  }

  get uses(): LimitUse[] {
    return [...this.met.values()].map(({ reading }) => reading);
  }

  /** The call counts once in each total, however many rules go by that total. */
  get shares(): Share[] {
    const shares = new Map<string, Share>();
    const met = [...this.met.values()];
    for (const { limit, total, reading } of met) {
      const { family, condition, seconds, max } = limit;
      const share = keptIn(shares, total, () => {
        const others = this.unmet.filter((other) => other.family === family);
        const unmet = others
          .map((other) => other.condition)
          .filter((other) => !met.some((one) => one.total === total && one.limit.condition === other));
        const keep_seconds = Math.max(0, ...others.map((other) => other.seconds));
        return { total, units: 0, unmet: [...new Set(unmet)], keep_seconds, ceilings: [] };
      });
      share.units = Math.max(share.units, toUnits(Math.min(reading.amount, mostCounted(max))));
      share.keep_seconds = Math.max(share.keep_seconds, seconds);
      if (reading.fits) share.ceilings.push({ condition, seconds, most: toUnits(max) });
    }
    return [...shares.values()];
  }
}

const shown = (value: Json) => (typeof value === "string" ? `the text ${quote(value)}` : clip(toText(value), 60));
