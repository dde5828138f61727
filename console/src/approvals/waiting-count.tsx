import { useQuery } from "@tanstack/react-query";
import { api } from "../app/api.ts";
import { isWanted, useSignIns } from "../tools/sign-ins.tsx";
import { Badge } from "../ui/badge.tsx";

/** Counting stops here, so that it costs the same however many are waiting. */
const MOST = 50;
const limit = MOST + 1;

/** A page of large calls ends early, and then there are more than it has. */
const countOf = (rows: unknown[], next_cursor: string | null) => ({
  count: rows.length,
  hasMore: next_cursor !== null,
});
const NONE = countOf([], null);

export function WaitingCount() {
  const { data: pending = NONE } = useQuery({
    queryKey: ["approvals", "count"],
    queryFn: () =>
      api.approvals.list({ status: "pending", limit }).then((page) => countOf(page.approvals, page.next_cursor)),
  });
  const { data: uncertain = NONE } = useQuery({
    queryKey: ["actions", "uncertain count"],
    queryFn: () =>
      api.actions.list({ status: "uncertain", limit }).then((page) => countOf(page.actions, page.next_cursor)),
  });
  const signIns = useSignIns().data?.filter(isWanted).length ?? 0;
  const count = pending.count + uncertain.count + signIns;
  const text = count > MOST || pending.hasMore || uncertain.hasMore ? `${Math.min(count, MOST)}+` : count;
  return count > 0 && <Badge tone={uncertain.count > 0 ? "warn" : "accent"}>{text}</Badge>;
}
