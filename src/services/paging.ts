import { z } from "zod";

const NOT_A_TIME = "expected an ISO 8601 date or time, such as 2026-01-31 or 2026-01-31T09:00:00Z";

// Stored times are compared as text, so a bound is rewritten in their form.
export const boundSchema = z
  .union([z.iso.datetime({ offset: true, error: NOT_A_TIME }), z.iso.date(NOT_A_TIME)], NOT_A_TIME)
  .transform((time) => new Date(time).toISOString());

export const byNameSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(1000),
  cursor: z.string().optional(),
});

export function pageByName<Item extends { name: string }>(
  items: Item[],
  { limit, cursor = "" }: z.output<typeof byNameSchema>,
) {
  const rest = items.filter(({ name }) => name > cursor).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { items: rest.slice(0, limit), next_cursor: rest.length > limit ? (rest[limit - 1]?.name ?? null) : null };
}
