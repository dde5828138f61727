import { Check } from "lucide-react";
import { useState } from "react";
import { api } from "../app/api.ts";
import { RiskBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Background } from "./background.tsx";
import { BatchTable } from "./batch-table.tsx";
import { Card, focusCard, RunLink, TimeLeft } from "./card-parts.tsx";
import { CellSource } from "./cell-source.tsx";
import { Conversation } from "./conversation.tsx";
import { isPending } from "./entries.ts";
import { cameTooLate, type Reviewed, useChange } from "./queries.ts";
import { canTick, useTicks } from "./ticks.ts";

/** The page of each call shows its own. */
const MOST_SOURCES = 3;

/** Calls of one tool from one run, decided all or none. */
export function BatchCard({ approvals, inPlace }: { approvals: Reviewed[]; inPlace?: boolean }) {
  const first = approvals[0] as Reviewed;
  const { ticked, tick } = useTicks(approvals);
  const [reason, setReason] = useState<string>();
  const pending = approvals.filter(isPending);
  const decide = useChange(async (decision: "approve" | "reject") => {
    const comment = reason?.trim() || undefined;
    await api.runs.resume(first.root_run_id, {
      decisions: [...ticked].map(({ id }) => ({ approval_id: id, decision, comment })),
    });
    tick([...ticked], false);
    setReason(undefined);
  });
  const wasBeaten = cameTooLate(decide.error);
  const [soonest] = pending.map(({ expires_at }) => expires_at).sort();
  const disabled = ticked.size === 0 || decide.isPending;
  const left = pending.length - ticked.size;
  const sites = new Map(pending.map(({ run_id, code }) => [`${run_id} ${code?.line}`, code]));

  const buttons = (
    <div className="flex flex-wrap items-center gap-2">
      <Button
        variant="primary"
        icon={Check}
        aria-keyshortcuts="a"
        className="max-sm:flex-1"
        disabled={disabled}
        onClick={({ currentTarget }) => {
          focusCard(currentTarget);
          decide.mutate("approve");
        }}
      >
        Approve {plural(ticked.size, "call")}
      </Button>
      <Button
        variant="danger"
        aria-keyshortcuts="r"
        disabled={disabled}
        onClick={({ currentTarget }) => {
          focusCard(currentTarget);
          decide.reset();
          setReason("");
        }}
      >
        Reject {plural(ticked.size, "call")}
      </Button>
      {left > 0 && <p className="text-muted sm:ml-auto">{plural(left, "unticked call")} will keep waiting.</p>}
    </div>
  );
  const standing =
    pending.length > 0 ? `Waiting for someone else: ${plural(pending.length, "call")}.` : "Every call is settled.";
  return (
    <Card
      title={<Text>{`${plural(approvals.length, "call")} of ${first.tool}`}</Text>}
      isOpen={pending.length > 0}
      meta={
        <>
          {first.risk_level && <RiskBadge risk={first.risk_level} canUndo={approvals.every((one) => one.can_undo)} />}
          <span>
            Asked <RelativeTime at={first.created_at} />
          </span>
          {soonest && <TimeLeft until={soonest} />}
          {!inPlace && <RunLink id={first.root_run_id} />}
        </>
      }
      aside={
        <>
          {[...sites].slice(0, MOST_SOURCES).map(([key, code]) => code && <CellSource key={key} code={code} />)}
          <Background approvals={pending.length > 0 ? pending : approvals} />
          {!inPlace && <Conversation approval={first} />}
        </>
      }
      footer={
        <>
          {pending.some(canTick) ? buttons : <p className="text-muted">{standing}</p>}
          {wasBeaten ? (
            <Notice tone="warn">
              One of these was settled first, so your decision changed nothing. Check the table again.
            </Notice>
          ) : (
            reason === undefined && <ErrorState error={decide.error} />
          )}
          {reason !== undefined && (
            <FormDialog
              title={`Reject ${plural(ticked.size, "call")}`}
              submit="Reject"
              danger
              disabled={disabled}
              mutation={decide}
              onClose={() => setReason(undefined)}
              onSubmit={() => decide.mutate("reject")}
            >
              <Field label="Reason (optional)" hint="The agent reads it, and may try another way.">
                <Textarea value={reason} onChange={({ target }) => setReason(target.value)} />
              </Field>
            </FormDialog>
          )}
        </>
      }
    >
      <BatchTable approvals={approvals} ticked={ticked} onTick={tick} />
    </Card>
  );
}
