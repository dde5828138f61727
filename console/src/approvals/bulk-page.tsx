import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { CheckCheck } from "lucide-react";
import { api } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { BulkCard } from "./bulk-card.tsx";
import { groupsOf, isForBulk } from "./bulk-groups.ts";
import type { Reviewed } from "./queries.ts";
import { Steady } from "./steady.tsx";

const MOST_READ = 500;

async function readGroups(signal: AbortSignal) {
  const pending: Reviewed[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.approvals.list({ status: "pending", include: "review", limit: 100, cursor }, { signal });
    pending.push(...page.approvals);
    cursor = page.next_cursor ?? undefined;
  } while (cursor && pending.length < MOST_READ);
  const calls = pending.filter(isForBulk);
  return { groups: groupsOf(calls), others: pending.length - calls.length, hasMore: cursor !== undefined };
}

export default function BulkPage() {
  // It is read only when asked for, so that no row moves or joins under a click.
  const query = useQuery({
    queryKey: ["bulk"],
    queryFn: ({ signal }) => readGroups(signal),
    gcTime: 0,
    staleTime: Number.POSITIVE_INFINITY,
  });
  return (
    <Page
      title="Decide in bulk"
      description="The calls that you can approve, by tool and rule. Unusual ones come first, unticked."
      width="narrow"
      actions={
        <Button busy={query.isFetching} onClick={() => query.refetch()}>
          Refresh
        </Button>
      }
    >
      <Loaded query={query}>
        {({ groups, others, hasMore }) => (
          <Steady key={query.dataUpdatedAt}>
            {others > 0 && (
              <Notice>
                Not shown: {plural(others, "request")}, such as a question, a plan or a call for someone else. See{" "}
                <Link to="/" className="underline">
                  the inbox
                </Link>
                .
              </Notice>
            )}
            {groups.map((group) => (
              <BulkCard key={group.key} group={group} />
            ))}
            {groups.length === 0 && <Empty icon={CheckCheck} title="No call is waiting for you" />}
            {hasMore && <Notice>These are of the oldest {MOST_READ} requests. Decide them, and then refresh.</Notice>}
          </Steady>
        )}
      </Loaded>
    </Page>
  );
}
