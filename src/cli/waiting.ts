import type { Api } from "../services/api.js";
import type { Waiting } from "./view/cards.js";

type Page<Key extends string, Item> = Record<Key, Item[]> & { next_cursor: string | null };

export async function allPages<Key extends string, Item>(
  key: Key,
  read: (page: { cursor?: string; limit: number }) => Promise<Page<Key, Item>>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const page = await read({ cursor, limit: 1000 });
    items.push(...page[key]);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return items;
}

/** All that waits for a person, oldest first: in one run and its children, or everywhere. */
export async function whatWaits(api: Api, runId?: string): Promise<Waiting> {
  const filter = { status: "uncertain", order: "asc" } as const;
  const [uncertain, approvals] = await Promise.all([
    allPages("actions", (page) =>
      runId ? api.runs.actions(runId, { ...filter, ...page }) : api.actions.list({ ...filter, ...page }),
    ),
    allPages("approvals", (page) => api.approvals.list({ status: "pending", run_id: runId, ...page })),
  ]);
  return { uncertain, approvals };
}
