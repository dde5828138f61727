import { z } from "zod";
import type { Page } from "../store/store.js";

const NOT_A_TIME = "expected an ISO 8601 date or time, such as 2026-01-31 or 2026-01-31T09:00:00Z";

// With an offset, a time can fall in the year 10000, whose text would sort first.
const LAST_MS = Date.parse("9999-12-31T23:59:59.999Z");
// Stored times are compared as text, so a bound is rewritten in their form.
export const boundSchema = z
  .union([z.iso.datetime({ offset: true, error: NOT_A_TIME }), z.iso.date(NOT_A_TIME)], NOT_A_TIME)
  .transform((time) => new Date(Math.min(Date.parse(time), LAST_MS)).toISOString());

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

export function pageShape(order: Page["order"]) {
  return {
    limit: z.int().min(1).max(1000).default(100),
    cursor: z
      .string()
      .regex(/^[a-z]{3}_\w{1,64}$/, "expected the next_cursor of an earlier page")
      .optional(),
    order: z.enum(["asc", "desc"]).default(order).describe("By time of creation."),
  };
}

export const nextCursorSchema = z.string().nullable();

/** Reads one row more than asked, to learn whether another page follows. */
export async function readPage<Row extends { id: string }>(
  { limit, cursor, order }: Page,
  read: (page: Page) => Promise<Row[]>,
): Promise<{ rows: Row[]; next_cursor: string | null }> {
  const rows = await read({ limit: limit + 1, cursor, order });
  return { rows: rows.slice(0, limit), next_cursor: rows.length > limit ? (rows[limit - 1]?.id ?? null) : null };
}
