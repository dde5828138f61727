import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import type { Action, Approval } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { formatTime, plural } from "../ui/format.ts";
import { Text } from "../ui/text.tsx";
import { FoldedText, Value } from "../ui/value.tsx";

const DEEDS = { approve: "approved", reject: "rejected", edit: "edited and approved", respond: "answered" };
const OUTCOMES = { happened: "said that it happened", retry: "had it sent again", abandon: "abandoned it" };

interface DeedProps {
  by: string;
  deed: string;
  at: string | undefined;
  comment: string | null;
  children?: ReactNode;
}

function Deed({ by, deed, at, comment, children }: DeedProps) {
  const nameOf = useNames();
  return (
    <div>
      <span className="font-medium">
        <Text>{nameOf(by)}</Text>
      </span>{" "}
      {deed}
      {at && <span className="text-muted"> on {formatTime(at)}</span>}
      {comment && (
        <blockquote className="mt-1 border-l-2 pl-2 text-muted">
          <FoldedText>{comment}</FoldedText>
        </blockquote>
      )}
      {children}
    </div>
  );
}

/** What each person decided. */
export function Votes({ approval, dated }: { approval: Approval; dated?: boolean }) {
  return approval.decisions.map(({ by, at, decision, comment, value, grant }, index) => {
    const deed = DEEDS[decision] + (grant ? `, with a grant for ${plural(grant.calls, "more call")}` : "");
    return (
      <Deed key={index} by={by} deed={deed} at={dated ? at : undefined} comment={comment}>
        {decision === "respond" && (
          <div className="mt-1 border-l-2 pl-2">
            <Value value={value} />
          </div>
        )}
      </Deed>
    );
  });
}

/** For a call that a grant allowed: who gave it, and on what terms. The approval's own preview is another call's. */
export function GrantOffers({ approval: { id, decisions } }: { approval: Approval }) {
  return (
    <>
      {decisions.map(({ by, at, grant }, index) => {
        if (!grant) return null;
        const where = grant.scope === "actor" ? "in any run for the same person" : "in the same run";
        const lasting = grant.seconds ? ` for ${plural(grant.seconds, "second")}` : "";
        const deed = `allowed ${plural(grant.calls, "more call")} ${where}${lasting}`;
        return (
          <Deed key={index} by={by} deed={deed} at={at} comment={null}>
            <div className="text-muted">
              <FoldedText exact>
                {grant.when ? `Only when ${grant.when}` : "With no condition on the arguments"}
              </FoldedText>
            </div>
          </Deed>
        );
      })}
      <Link to="/approvals/$approvalId" params={{ approvalId: id }} className="link">
        The earlier call that it came with
      </Link>
    </>
  );
}

/** Each time that a person settled an uncertain action, oldest first. */
export function Resolution({ action: { resolution, earlier_attempts }, dated }: { action: Action; dated?: boolean }) {
  const all = [...(earlier_attempts ?? []).map((one) => one.resolution), resolution].filter((one) => one !== null);
  // The latest retry is also on the attempt that it followed.
  const distinct = new Map(all.map((one) => [`${one.at} ${one.by} ${one.outcome}`, one]));
  return [...distinct].map(([key, { by, outcome, at, comment }]) => (
    <Deed key={key} by={by} deed={OUTCOMES[outcome]} at={dated ? at : undefined} comment={comment} />
  ));
}
