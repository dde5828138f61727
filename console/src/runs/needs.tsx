import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { api, type Run } from "../app/api.ts";
import { ApprovalCard } from "../inbox/approval-card.tsx";
import { Steady } from "../inbox/steady.tsx";
import { UncertainCard } from "../inbox/uncertain-card.tsx";
import { ErrorState, Notice } from "../ui/states.tsx";

const FIRST_FEW = { order: "asc", limit: 5 } as const;

/** What a run and its children need from people, to be decided on the spot. An uncertain action outlives its run. */
export function Needs({ run: { id } }: { run: Run }) {
  const uncertain = useQuery({
    queryKey: ["actions", "uncertain-in", id],
    queryFn: () => api.runs.actions(id, { status: "uncertain", ...FIRST_FEW }),
  });
  const pending = useQuery({
    queryKey: ["approvals", "pending-in", id],
    queryFn: () => api.approvals.list({ run_id: id, status: "pending", ...FIRST_FEW }),
  });
  const failed = [uncertain, pending].find(({ error }) => error);
  const [actions, approvals] = [uncertain.data?.actions ?? [], pending.data?.approvals ?? []];
  if (!failed && actions.length + approvals.length === 0) return null;
  return (
    <Steady>
      {actions.map((action) => (
        <UncertainCard key={action.id} action={action} />
      ))}
      {approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} inPlace />
      ))}
      {(uncertain.data?.next_cursor || pending.data?.next_cursor) && (
        <Notice>
          More are waiting. The{" "}
          <Link to="/" className="link">
            inbox
          </Link>{" "}
          has them all.
        </Notice>
      )}
      <ErrorState error={failed?.error} onRetry={failed?.refetch} />
    </Steady>
  );
}
