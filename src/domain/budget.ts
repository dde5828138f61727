import { z } from "zod";

/** What may be spent. A key that is absent has no limit. */
export const budgetSchema = z.strictObject({
  /** Input and output together. */
  tokens: z.int().positive().optional(),
  cost_usd: z.number().positive().optional(),
  write_calls: z.int().positive().optional(),
});
export type Budget = z.output<typeof budgetSchema>;

/** Dollars for a million tokens, by `provider:model`. */
export const pricesSchema = z.record(
  z.string().regex(/^[^:]+:.+$/, "expected provider:model"),
  z.strictObject({ input: z.number().nonnegative(), output: z.number().nonnegative() }),
);
export type Prices = z.output<typeof pricesSchema>;
