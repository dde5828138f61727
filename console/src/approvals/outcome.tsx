import { Link } from "@tanstack/react-router";
import { type Aftermath, aftermathOf, hasAftermath } from "../../../src/features/approvals/contract.ts";
import { toText } from "../../../src/lib/json.ts";
import type { Action, Approval } from "../app/api.ts";
import { useMe, useNames } from "../app/me.ts";
import { Badge, StatusBadge, type Tone } from "../ui/badge.tsx";
import { cx } from "../ui/cx.ts";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { FoldedText } from "../ui/value.tsx";
import { useGrants } from "./grants.ts";
import { useAction } from "./queries.ts";

const and = new Intl.ListFormat("en");

/** Like `useNames`, with "you" for the reader. */
export function useWho(): (id: string) => string {
  const nameOf = useNames();
  const { user } = useMe();
  return (id) => (id === user.id ? "you" : nameOf(id));
}

/** Who settled an approval, and how. */
function wordOutcome({ status, decisions }: Approval, who: (id: string) => string, aftermath?: Aftermath): string {
  const last = decisions.at(-1);
  if (status === "expired") return "Nobody decided in time";
  if (status === "superseded" && last?.decision === "edit") return `Edited by ${who(last.by)}, and asked again`;
  if (status === "superseded") return "Something changed, so it was asked again";
  if (status === "cancelled" && aftermath) return "No decision is needed";
  if (status === "cancelled" || !last) return "The run withdrew it";
  if (status !== "approved") return `${status === "rejected" ? "Rejected" : "Answered"} by ${who(last.by)}`;
  if (last.decision === "edit") return `Edited and approved by ${who(last.by)}`;
  return `Approved by ${and.format(new Set(decisions.filter((one) => !one.has_lapsed).map(({ by }) => who(by))))}`;
}

const TONES: Record<Aftermath["state"], Tone> = {
  done: "good",
  under_way: "accent",
  uncertain: "warn",
  not_done: "bad",
};

/** Only a call that is known to be done is green. */
function AftermathBadge({ approval, aftermath }: { approval: Approval; aftermath: Aftermath | undefined }) {
  if (aftermath) return <Badge tone={TONES[aftermath.state]}>{aftermath.words}</Badge>;
  const isUnread = approval.status === "approved" && hasAftermath(approval);
  return isUnread ? <Badge>Approved</Badge> : <StatusBadge status={approval.status} />;
}

function Cause({ aftermath }: { aftermath: Aftermath | undefined }) {
  if (!aftermath?.cause) return null;
  return (
    <p className="text-bad">
      <FoldedText>{aftermath.cause}</FoldedText>
    </p>
  );
}

/** For a settled row of a table. */
export function RowOutcome({ approval, action }: { approval: Approval; action: Action | undefined }) {
  const who = useWho();
  const aftermath = action && aftermathOf(approval, action);
  return (
    <div className="mt-0.5 space-y-0.5">
      <p className={cx("flex flex-wrap items-center gap-x-2", approval.status === "rejected" && "text-bad")}>
        {aftermath && <AftermathBadge {...{ approval, aftermath }} />}
        <Text>{wordOutcome(approval, who, aftermath)}</Text>
      </p>
      <Cause aftermath={aftermath} />
    </div>
  );
}

export function Outcome({ approval }: { approval: Approval }) {
  const { id, status, decisions, settled_at, action_id, grant_id } = approval;
  const who = useWho();
  const action = useAction(hasAftermath(approval) || status === "superseded" ? action_id : null).data;
  const aftermath = action && aftermathOf(approval, action);
  const last = ["approved", "rejected", "answered"].includes(status) ? decisions.at(-1) : undefined;
  const words = status === "answered" && last ? toText(last.value) : last?.comment;
  const grant = useGrants(Boolean(grant_id)).data?.find((one) => one.id === grant_id);
  const nextId = action?.approval_id !== id && action?.approval_id;
  return (
    <div role="status" className="space-y-1.5">
      <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
        {aftermath ? (
          <Link to="/actions/$actionId" params={{ actionId: action.id }} className="flex">
            <AftermathBadge {...{ approval, aftermath }} />
          </Link>
        ) : (
          <AftermathBadge {...{ approval, aftermath }} />
        )}
        <Text>{wordOutcome(approval, who, aftermath)}</Text>
        <span className="text-muted">{settled_at && <RelativeTime at={settled_at} />}</span>
        <span className="ml-auto flex gap-3">
          {grant && (
            <Link to="/grants" className="link">
              {grant.still_asks.length > 0 ? "Some later calls are allowed too" : "Later calls are allowed too"}
            </Link>
          )}
          {nextId ? (
            <Link to="/approvals/$approvalId" params={{ approvalId: nextId }} className="link">
              Open the new request
            </Link>
          ) : (
            action && (
              <Link to="/actions/$actionId" params={{ actionId: action.id }} className="link">
                View the action
              </Link>
            )
          )}
        </span>
      </div>
      {words && (
        <blockquote className="border-l-2 pl-3 text-muted">
          <FoldedText>{words}</FoldedText>
        </blockquote>
      )}
      <Cause aftermath={aftermath} />
    </div>
  );
}
