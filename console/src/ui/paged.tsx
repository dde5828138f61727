import { type QueryKey, useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { ErrorState, Loaded } from "./states.tsx";

/** Follows `next_cursor`, a page for each `fetchNextPage`. */
export function usePages<Page extends { next_cursor: string | null }>(
  queryKey: QueryKey,
  read: (cursor: string | undefined) => Promise<Page>,
  enabled = true,
) {
  return useInfiniteQuery({
    queryKey,
    enabled,
    queryFn: ({ pageParam }) => read(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
  });
}

interface Props<Page, Row> {
  queryKey: QueryKey;
  read(cursor: string | undefined): Promise<Page>;
  rowsOf(page: Page): Row[];
  empty: ReactNode;
  children(rows: Row[]): ReactNode;
}

/** A list that the API gives a page at a time, with its loading, empty and error states. */
export function Paged<Page extends { next_cursor: string | null }, Row>(props: Props<Page, Row>) {
  const query = usePages(props.queryKey, props.read);
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const rows = pages.flatMap(props.rowsOf);
        return (
          <>
            {rows.length > 0 ? props.children(rows) : props.empty}
            {query.isFetchNextPageError && <ErrorState error={query.error} />}
            {query.hasNextPage && (
              <Button className="self-center" busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
                Show more
              </Button>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
