import { useMutation } from "@tanstack/react-query";
import { type Approval, api } from "../app/api.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { ErrorState } from "../ui/states.tsx";
import { FoldedText, Value } from "../ui/value.tsx";

/** `inPlace` leaves out the conversation, for a page that shows it already. */
export function ApprovalCard({ approval }: { approval: Approval; inPlace?: boolean }) {
  const decide = useMutation({
    mutationFn: (decision: "approve" | "reject") => api.approvals.decide(approval.id, { decision }),
  });
  return (
    <article className="card space-y-3 p-4">
      <FoldedText>{approval.preview ?? approval.tool ?? ""}</FoldedText>
      <Value value={approval.args} />
      <ErrorState error={decide.error} />
      {approval.status === "pending" ? (
        <div className="flex gap-2">
          <Button variant="primary" onClick={() => decide.mutate("approve")}>
            Approve
          </Button>
          <Button onClick={() => decide.mutate("reject")}>Reject</Button>
        </div>
      ) : (
        <StatusBadge status={approval.status} />
      )}
    </article>
  );
}
