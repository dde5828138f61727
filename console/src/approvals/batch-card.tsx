import { api } from "../app/api.ts";
import { RiskBadge } from "../ui/badge.tsx";
import { plural } from "../ui/format.ts";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Background } from "./background.tsx";
import { type BatchChoice, BatchChoices } from "./batch-choices.tsx";
import { BatchTable } from "./batch-table.tsx";
import { Card, RunLink, TimeLeft } from "./card-parts.tsx";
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
  const pending = approvals.filter(isPending);
  const decide = useChange(async ({ decision, comment }: BatchChoice) => {
    await api.runs.resume(first.root_run_id, {
      decisions: [...ticked].map(({ id }) => ({ approval_id: id, decision, comment })),
    });
    tick([...ticked], false);
  });
  const wasBeaten = cameTooLate(decide.error);
  const [soonest] = pending.map(({ expires_at }) => expires_at).sort();
  const sites = new Map(pending.map(({ run_id, code }) => [`${run_id} ${code?.line}`, code]));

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
          {pending.some(canTick) ? (
            <BatchChoices
              ticked={ticked.size}
              pending={pending.length}
              decide={decide}
              failure={!wasBeaten && <ErrorState error={decide.error} />}
            />
          ) : (
            <p className="text-muted">{standing}</p>
          )}
          {wasBeaten && (
            <Notice tone="warn">
              One of these was settled first, so your decision changed nothing. Check the table again.
            </Notice>
          )}
        </>
      }
    >
      <BatchTable approvals={approvals} ticked={ticked} onTick={tick} />
    </Card>
  );
}
