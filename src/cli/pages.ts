interface Page {
  next_cursor: string | null;
}

/** Each page of a list, read when it is wanted. */
export async function* pagesOf<One extends Page>(read: (cursor?: string) => Promise<One>): AsyncGenerator<One> {
  let cursor: string | undefined;
  do {
    const page = await read(cursor);
    yield page;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
}

/** A whole list, whose pages hold their items under `key`. */
export async function allPages<Key extends string, Item>(
  key: Key,
  read: (page: { cursor?: string; limit: number }) => Promise<Page & Record<Key, Item[]>>,
): Promise<Item[]> {
  const items: Item[] = [];
  for await (const page of pagesOf((cursor) => read({ cursor, limit: 1000 }))) items.push(...page[key]);
  return items;
}
