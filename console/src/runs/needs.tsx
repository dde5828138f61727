import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { api, type Run } from "../app/api.ts";
import { ApprovalCard } from "../inbox/approval-card.tsx";
import { ErrorState, Notice } from "../ui/states.tsx";

const MOST_CARDS = 5;

/** What a run and its children need from people, to be decided on the spot. */
export function Needs({ run }: { run: Run }) {
  const { data, error, refetch } = useQuery({
    queryKey: ["approvals", "of-run", run.id],
    queryFn: () => api.approvals.list({ run_id: run.id, status: "pending", order: "asc", limit: MOST_CARDS }),
  });
  const inbox = (
    <Link to="/" className="link">
      inbox
    </Link>
  );
  return (
    <>
      {run.waiting_on.some(({ kind }) => kind === "resolution") && (
        <Notice tone="warn">
          A call may or may not have happened. Someone must check, and settle it in the {inbox}.
        </Notice>
      )}
      <ErrorState error={error} onRetry={refetch} />
      {data?.approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} inPlace />
      ))}
      {data?.next_cursor && <Notice>More are waiting. The {inbox} can decide them together.</Notice>}
    </>
  );
}
