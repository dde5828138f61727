// Budgets, prices and spending: their shapes, and the arithmetic on them.

import { z } from "zod";
import type { Tokens } from "./message.js";

/** What may be spent. A key that is absent has no limit. */
export const budgetSchema = z.strictObject({
  tokens: z
    .int()
    .nonnegative()
    .optional()
    .describe("Input and output tokens together. Checked before each model call."),
  cost_usd: z
    .number()
    .nonnegative()
    .optional()
    .describe("Those tokens at the config's prices. Checked before each model call."),
  write_calls: z
    .int()
    .nonnegative()
    .optional()
    .describe("Writes that were sent, whatever their outcome. A re-send is not counted again."),
});
export type Budget = z.output<typeof budgetSchema>;

export const spendingSchema = z.object({ tokens: z.int(), cost_usd: z.number(), write_calls: z.int() });
export type Spending = z.output<typeof spendingSchema>;
export type Measure = keyof Spending;

const MEASURES = spendingSchema.keyof().options;

/** Dollars for a million tokens, by `provider:model`. */
export const pricesSchema = z.record(
  z.string().regex(/^[^:]+:.+$/, "expected provider:model"),
  z.strictObject({
    input: z.number().nonnegative(),
    output: z.number().nonnegative(),
    cache_read: z
      .number()
      .nonnegative()
      .optional()
      .describe("Default: Anthropic's share of input for Claude, or else input."),
    cache_write: z.number().nonnegative().optional().describe("Default: 1.25 times input for Claude, or else input."),
  }),
);
export type Prices = z.output<typeof pricesSchema>;

/** A budget that was reached, and how far a yes would let spending go. */
export const overrunSchema = z.object({
  /** The run whose budget it is. Null for the workspace's. */
  run_id: z.string().nullable(),
  month: z.string(),
  used: spendingSchema,
  up_to: budgetSchema,
});
export type Overrun = z.output<typeof overrunSchema>;

/** How many writes a run's tree, or with null the workspace, may have sent. */
export interface WriteCeiling {
  run_id: string | null;
  most: number;
}

export const BUDGET_ENTITY = { kind: "budget", id: "workspace" };

export interface WorkspaceBudget {
  budget: Budget;
  /** How far people have raised the budget, and for which month. */
  raised: { month: string; up_to: Budget } | null;
}

export function raisedIn({ raised }: WorkspaceBudget, month: string): Budget | undefined {
  return raised?.month === month ? raised.up_to : undefined;
}

export function tightest(one: Budget | null | undefined, other: Budget | undefined): Budget {
  return merge(Math.min, one, other);
}

export function loosest(one: Budget | null | undefined, other: Budget | undefined): Budget {
  return merge(Math.max, one, other);
}

function merge(pick: (...limits: number[]) => number, ...budgets: (Budget | null | undefined)[]): Budget {
  const merged: Budget = {};
  for (const measure of MEASURES) {
    const limits = budgets.flatMap((budget) => budget?.[measure] ?? []);
    if (limits.length > 0) merged[measure] = pick(...limits);
  }
  return merged;
}

/** Rounded, so that ten calls at ten cents reach a budget of one dollar. */
export const roundDollars = (dollars: number) => Math.round(dollars * 1e10) / 1e10;

export function costOf(price: Prices[string], tokens: Tokens): number {
  const { input, output, cache_read = input, cache_write = input } = price;
  const { input_tokens, output_tokens, cache_read_tokens: read = 0, cache_write_tokens: written = 0 } = tokens;
  const ofInput = input * (input_tokens - read - written) + cache_read * read + cache_write * written;
  return roundDollars((ofInput + output * output_tokens) / 1e6);
}
