// Looks for plain allow rules in the past calls of one tool. A rule keeps within the values that people approved, and its
// condition alone shuts out every call that they overruled: neither its limit nor another rule is relied on for that.

import type { Rule } from "../../core/model/rules.js";
import { inSlices } from "../../lib/offload/slices.js";
import { type Case, type Cases, type Field, isIdentity, isMoney, literal, type Scalar } from "./cases.js";

/** A rule rests on at least so many approved calls, from so many runs. */
export const LEAST_APPROVED = 10;
const LEAST_RUNS = 5;
/** Each value that a rule lists, and the top of each range, rests on at least so many. */
const LEAST_FOR_VALUE = 3;
const MOST_VALUES = 5;
/** A rule takes no more tests than this, unless it needs them. */
const USUAL_TESTS = 3;
const MOST_STARTS = 20;
const MOST_RULES = 2;
const DAY_SECONDS = 86_400;
/** One address and nothing else, so that a second cannot ride along. */
const MAILBOX = "^[A-Za-z0-9._+-]+@";
const ADDRESS = new RegExp(`${MAILBOX}([A-Za-z0-9.-]+)$`);

interface Test {
  field: Field;
  cel: string;
  holds(value: Scalar): boolean;
  /** It is a range with nothing below 0, so it can be summed. */
  isSummable?: boolean;
}

interface Draft {
  tests: Test[];
  approved: Case[];
}

function passes(one: Case, { field, holds }: Test): boolean {
  const value = one.values.get(field.path);
  return value !== undefined && value !== null && holds(value);
}

const matching = (cases: Case[], tests: Test[]) => cases.filter((one) => tests.every((test) => passes(one, test)));
const valuesOf = (cases: Case[], { path }: Field) => cases.flatMap(({ values }) => values.get(path) ?? []);
const numbersOf = (cases: Case[], field: Field) =>
  valuesOf(cases, field)
    .map(Number)
    .sort((a, b) => a - b);
const narrowed = ({ tests, approved }: Draft, test: Test): Draft => ({
  tests: [...tests.filter(({ field }) => field !== test.field), test],
  approved: matching(approved, [test]),
});

/** The commonest first. */
function tally<Value>(values: Value[]): [Value, number][] {
  const counts = new Map<Value, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a);
}

function oneOf(field: Field, values: Scalar[]): Test {
  const list = values.map(literal).sort();
  const cel = list.length === 1 ? `${field.path} == ${list[0]}` : `${field.path} in [${list.join(", ")}]`;
  return { field, cel, holds: (value) => values.includes(value) };
}

const domainOf = (value: Scalar) => ADDRESS.exec(String(value))?.[1];

function atDomain(field: Field, domain: string): Test {
  const cel = `${field.path}.matches(${literal(`${MAILBOX}${domain.replaceAll(".", "[.]")}$`)})`;
  return { field, cel, holds: (value) => domainOf(value) === domain };
}

class Search {
  private readonly overruled: Case[];
  private readonly numbers: Field[] = [];
  private readonly labels: Field[] = [];

  constructor(private readonly cases: Cases) {
    this.overruled = cases.all.filter(({ outcome }) => outcome === "overruled");
    for (const field of cases.fields.values()) {
      const types = new Set(valuesOf(cases.all, field).map((value) => typeof value));
      // To compare a number with text is an error.
      if (types.size !== 1) continue;
      if (!types.has("number")) this.labels.push(field);
      else if (!isIdentity(field)) this.numbers.push(field);
    }
    this.numbers.sort((one, other) => Number(isMoney(other)) - Number(isMoney(one)));
  }

  /** Of the drafts that are safe and well founded, the one that covers most of these calls. */
  async best(approved: Case[]): Promise<Draft | undefined> {
    let best: Draft | undefined;
    for await (const start of inSlices(this.starts(approved))) {
      if (start.approved.length <= (best?.approved.length ?? 0)) continue;
      for (const draft of this.cuts(this.fenced(start))) {
        if (draft.approved.length > (best?.approved.length ?? 0) && this.isSound(draft)) best = draft;
      }
    }
    return best;
  }

  /** All of the calls, and then those that share a common value. */
  private starts(approved: Case[]): Draft[] {
    const whole = { tests: [], approved };
    const common = <Value>(values: Value[]) =>
      tally(values)
        .slice(0, MOST_VALUES)
        .flatMap(([value, count]) => (count >= LEAST_APPROVED ? [value] : []));
    const parts = this.labels.flatMap((field) => {
      const values = valuesOf(approved, field);
      const domains = common(values.flatMap((value) => domainOf(value) ?? []));
      const tests = [
        ...common(values).map((one) => oneOf(field, [one])),
        ...domains.map((one) => atDomain(field, one)),
      ];
      return tests.map((test) => narrowed(whole, test));
    });
    return [whole, ...parts.sort((one, other) => other.approved.length - one.approved.length).slice(0, MOST_STARTS)];
  }

  /** Holds the fields to what was approved, so that a rule does not reach to calls unlike any that people saw. */
  private fenced(start: Draft): Draft {
    let draft = start;
    for (const field of [...this.numbers, ...this.labels]) {
      const { tests, approved } = draft;
      if (tests.some((test) => test.field === field)) continue;
      const isStake = approved.some(({ stakes }) => stakes.includes(field.path));
      const isUsual = tests.length < USUAL_TESTS && valuesOf(approved, field).length === approved.length;
      if (!isStake && !isUsual) continue;
      const test = this.numbers.includes(field) ? this.range(field, approved) : this.usual(field, approved, isStake);
      if (test) draft = narrowed(draft, test);
    }
    return draft;
  }

  private range(field: Field, approved: Case[]): Test | undefined {
    const numbers = numbersOf(approved, field);
    const [least] = numbers;
    const nearTop = numbers.at(-LEAST_FOR_VALUE);
    if (least === undefined || nearTop === undefined) return undefined;
    // One or two far larger amounts do not raise the bound.
    const most = numbers.findLast((number) => number <= nearTop + Math.abs(nearTop) / 4) ?? nearTop;
    const isFromZero = least > 0 && !numbersOf(this.overruled, field).some((number) => number > 0 && number < least);
    const { path } = field;
    return {
      field,
      cel: `${isFromZero ? `${path} > 0` : `${path} >= ${least}`} && ${path} <= ${most}`,
      holds: (value) => (isFromZero ? Number(value) > 0 : Number(value) >= least) && Number(value) <= most,
      isSummable: least >= 0,
    };
  }

  /** The field's usual values, if it has only a few. Prose and ids are left free, unless they are at stake. */
  private usual(field: Field, approved: Case[], isStake: boolean): Test | undefined {
    const values = valuesOf(approved, field);
    const isMost = (count: number) => count >= 0.8 * values.length;
    const usual = tally(values)
      .slice(0, MOST_VALUES)
      .filter(([, count]) => count >= LEAST_FOR_VALUE);
    const test = oneOf(
      field,
      usual.map(([value]) => value),
    );
    if (isStake) return test;
    if (isIdentity(field)) return undefined;
    if (isMost(values.filter(test.holds).length) && !usual.some(([value]) => /\s/.test(String(value)))) return test;
    const [domain, count = 0] = tally(values.flatMap((value) => domainOf(value) ?? []))[0] ?? [];
    return domain && isMost(count) ? atDomain(field, domain) : undefined;
  }

  /** The draft, or else each way to keep one number below or above the overruled calls that it lets in. */
  private cuts(draft: Draft): Draft[] {
    const letIn = matching(this.overruled, draft.tests);
    if (letIn.length === 0) return [draft];
    return this.numbers.flatMap((field) => {
      const numbers = numbersOf(letIn, field);
      const sides = [(value: Scalar) => Number(value) < Number(numbers[0])];
      // A larger argument is seldom a safer one, but a customer of more years may be.
      if (field.path.startsWith("context")) sides.push((value) => Number(value) > Number(numbers.at(-1)));
      return sides.flatMap((holds) => {
        const test = this.range(field, matching(draft.approved, [{ field, cel: "", holds }]));
        return test ? [narrowed(draft, test)] : [];
      });
    });
  }

  private isSound({ tests, approved }: Draft): boolean {
    const tested = new Set(tests.map(({ field }) => field.path));
    return (
      approved.length >= LEAST_APPROVED &&
      new Set(approved.map(({ root_run_id }) => root_run_id)).size >= LEAST_RUNS &&
      approved.every(({ stakes }) => stakes.every((path) => tested.has(path))) &&
      matching(this.overruled, tests).length === 0
    );
  }

  ruleOf(tool: string, { tests }: Draft): Rule {
    const { all } = this.cases;
    const terms = tests.flatMap(({ field, cel }) =>
      all.every(({ values }) => values.has(field.path)) ? [cel] : [...field.presence, cel],
    );
    const sum = tests.find(
      ({ field, isSummable }) => isSummable && isMoney(field) && field.path.startsWith("args"),
    )?.field;
    const max = busiestDay(matching(all, tests), (one) => (sum ? Number(one.values.get(sum.path)) : 1));
    const limit = { ...(sum && { sum: sum.path }), seconds: DAY_SECONDS, max };
    return { tool, ...(terms.length > 0 && { when: [...new Set(terms)].join(" && ") }), limit, then: "allow" };
  }
}

/** The largest total of any 24 hours, rounded up to two digits. */
function busiestDay(cases: Case[], amountOf: (one: Case) => number): number {
  let [first, total, most] = [0, 0, 1];
  for (const one of cases) {
    total += amountOf(one);
    for (; (cases[first] as Case).at_ms <= one.at_ms - DAY_SECONDS * 1000; first++)
      total -= amountOf(cases[first] as Case);
    most = Math.max(most, total);
  }
  const step = 10 ** Math.max(0, Math.floor(Math.log10(most)) - 1);
  return Math.ceil(most / step) * step;
}

/** Each rule is learnt from the approved calls that those before it leave. */
export async function candidateRules(tool: string, cases: Cases): Promise<{ rule: Rule; approved: number }[]> {
  let left = cases.all.filter(({ outcome }) => outcome === "approved");
  if (left.length < LEAST_APPROVED) return [];
  const search = new Search(cases);
  const found = [];
  while (found.length < MOST_RULES) {
    const draft = await search.best(left);
    if (!draft) break;
    found.push({ rule: search.ruleOf(tool, draft), approved: draft.approved.length });
    const covered = new Set(draft.approved);
    left = left.filter((one) => !covered.has(one));
  }
  return found;
}
