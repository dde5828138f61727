import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { boundSchema, operation, READERS } from "../../api/operation.js";
import { roundDollars } from "../../core/model/budget.js";
import type { ApprovalTotals, RunTotal, Span } from "../../core/model/reader.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { type Figures, overviewSchema, type ToolFigures } from "./contract.js";
import { alwaysApproved, rejectedRuns } from "./records.js";

const DAY_SECONDS = 86_400;
const MOST_DAYS = 366;
const MOST_BUCKETS = 400;

export const getOverview = operation("GET", "/v1/overview", {
  summary: "Sum up the runs, spending and decisions of a period",
  roles: READERS,
  input: z.strictObject({
    since: boundSchema.optional().describe("Default: 7 days before until."),
    until: boundSchema.optional().describe("Default: now."),
    bucket_seconds: z.int().min(60).default(DAY_SECONDS).describe("Buckets are counted from since."),
  }),
  output: overviewSchema,
  async handle({ reader, ambient }, { since, until, bucket_seconds }) {
    // The end is left out of a span, and what happened this very millisecond belongs in it.
    const until_ms = until ? Date.parse(until) : Math.floor(ambient.clock.now()) + 1;
    const period = { since_ms: since ? Date.parse(since) : until_ms - 7 * DAY_SECONDS * 1000, until_ms };
    const buckets: Figures[] = [];
    const runs: RunTotal[] = [];
    for (const span of bucketsOf(period, bucket_seconds * 1000)) {
      const inSpan = await reader.runTotals(span);
      runs.push(...inSpan);
      const rejected = inSpan.some(({ status }) => status === "failed") ? await rejectedRuns(reader, span) : 0;
      buckets.push(
        figuresOf(span, inSpan, await reader.approvalTotals(span), await reader.writeTotals(span), rejected),
      );
      // SQLite answers on this thread, so runs and requests may go on between buckets.
      await setImmediate();
    }
    const approvals = await reader.approvalTotals(period);
    const sum = (of: (bucket: Figures) => number) => buckets.reduce((total, bucket) => total + of(bucket), 0);
    const writes = { count: sum(({ writes }) => writes.count), asked: sum(({ writes }) => writes.asked) };
    return {
      ...figuresOf(
        period,
        runs,
        approvals,
        writes,
        sum(({ rejected_runs }) => rejected_runs),
      ),
      buckets,
      tools: toolsOf(approvals),
      has_unpriced: await reader.hasUnpricedRun(period),
      ...(await alwaysApproved(reader, period)),
    };
  },
});

function bucketsOf({ since_ms, until_ms }: Span, bucketMs: number): Span[] {
  const invalid = (message: string) => new OnceoverError("invalid_request", message);
  const lengthMs = until_ms - since_ms;
  const length = Math.ceil(lengthMs / bucketMs);
  if (lengthMs <= 0) throw invalid(`since: expected a time before until, which is ${isoTime(until_ms)}.`);
  if (lengthMs > MOST_DAYS * DAY_SECONDS * 1000) throw invalid(`since: a period may be ${MOST_DAYS} days at most.`);
  if (length > MOST_BUCKETS) {
    const least = Math.ceil(lengthMs / 1000 / MOST_BUCKETS);
    throw invalid(`bucket_seconds: a period may have ${MOST_BUCKETS} buckets at most. Give ${least} or more.`);
  }
  return Array.from({ length }, (_, index) => {
    const start = since_ms + index * bucketMs;
    return { since_ms: start, until_ms: Math.min(start + bucketMs, until_ms) };
  });
}

function figuresOf(
  span: Span,
  totals: RunTotal[],
  { waits }: ApprovalTotals,
  { count, asked }: { count: number; asked: number },
  rejected_runs: number,
): Figures {
  const runs = { queued: 0, running: 0, waiting: 0, done: 0, failed: 0, cancelled: 0 };
  const usage: Figures["usage"] = { input_tokens: 0, output_tokens: 0, cost_usd: null };
  for (const { status, count, input_tokens, output_tokens, cost_usd } of totals) {
    runs[status] += count;
    usage.input_tokens += input_tokens;
    usage.output_tokens += output_tokens;
    if (cost_usd !== null) usage.cost_usd = roundDollars((usage.cost_usd ?? 0) + cost_usd);
  }
  const seconds = (ms: number | null) => (ms === null ? null : ms / 1000);
  const decisions = {
    count: waits.count,
    median_seconds: seconds(waits.median_ms),
    p90_seconds: seconds(waits.p90_ms),
  };
  const writes = { count, asked, questions_per_hundred: count === 0 ? null : Math.round((1000 * asked) / count) / 10 };
  return {
    since: isoTime(span.since_ms),
    until: isoTime(span.until_ms),
    runs,
    rejected_runs,
    usage,
    writes,
    decisions,
  };
}

/** An approval that was withdrawn or replaced says nothing of what people think of the tool. */
function toolsOf({ counts }: ApprovalTotals): ToolFigures[] {
  const tools = new Map<string, ToolFigures>();
  for (const { tool, status, edited, count } of counts) {
    if (status === "cancelled" || status === "superseded") continue;
    const row = tools.get(tool) ?? { tool, approved: 0, edited: 0, rejected: 0, answered: 0, expired: 0, pending: 0 };
    row[status === "approved" && edited ? "edited" : status] += count;
    tools.set(tool, row);
  }
  return [...tools.values()].sort((one, other) => (one.tool < other.tool ? -1 : 1));
}
