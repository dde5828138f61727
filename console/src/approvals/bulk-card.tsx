import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { api, type Reply } from "../app/api.ts";
import { Badge, RiskBadge } from "../ui/badge.tsx";
import { plural } from "../ui/format.ts";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { Background } from "./background.tsx";
import { type BatchChoice, BatchChoices } from "./batch-choices.tsx";
import { BatchTable } from "./batch-table.tsx";
import type { Group } from "./bulk-groups.ts";
import { Card } from "./card-parts.tsx";
import { type Reviewed, useChange } from "./queries.ts";
import { useTicks } from "./ticks.ts";

type Result = Reply<typeof api.approvals.decideMany>["results"][number];

/** Calls of one tool that the same rules asked about, from any runs. Each decision stands or fails alone. */
export function BulkCard({ group: { approvals, oddities } }: { group: Group }) {
  const first = approvals[0] as Reviewed;
  const [results, setResults] = useState<Result[]>([]);
  const left = approvals.filter(({ id }) => !results.some(({ approval_id }) => approval_id === id));
  const { ticked, tick } = useTicks(left, ({ id }) => !oddities.has(id));
  const decide = useChange(async ({ decision, comment }: BatchChoice) => {
    const decisions = [...ticked].map(({ id }) => ({ approval_id: id, decision, comment }));
    const reply = await api.approvals.decideMany({ decisions });
    setResults((before) => [...before, ...reply.results]);
  });
  const having = (status: Result["status"]) => results.filter((one) => one.ok && one.status === status).length;
  const done = [
    having("approved") > 0 && `Approved ${plural(having("approved"), "call")}.`,
    having("rejected") > 0 && `Rejected ${plural(having("rejected"), "call")}.`,
    having("pending") > 0 && `Voted on ${plural(having("pending"), "call")}, which more people must approve.`,
  ].filter(Boolean);
  const unusual = left.filter(({ id }) => oddities.has(id)).length;
  return (
    <Card
      title={<Text>{`${plural(approvals.length, "call")} of ${first.tool}`}</Text>}
      isOpen={left.length > 0}
      meta={
        <>
          {first.risk_level && <RiskBadge risk={first.risk_level} canUndo={approvals.every((one) => one.can_undo)} />}
          <span>From {plural(new Set(approvals.map(({ root_run_id }) => root_run_id)).size, "run")}</span>
          {unusual > 0 && <Badge tone="warn">{unusual} unusual</Badge>}
        </>
      }
      aside={left.length > 0 && <Background approvals={left} />}
      footer={
        <>
          {left.length > 0 && (
            <BatchChoices
              ticked={ticked.size}
              pending={left.length}
              decide={decide}
              failure={<ErrorState error={decide.error} />}
            />
          )}
          {done.length > 0 && <Notice tone="good">{done.join(" ")}</Notice>}
          {results.map(
            ({ approval_id, error }) =>
              error && (
                <Notice key={approval_id} tone="warn">
                  Your decision changed nothing for{" "}
                  <Link to="/approvals/$approvalId" params={{ approvalId: approval_id }} className="underline">
                    one call
                  </Link>
                  . <Text>{error.message}</Text>
                </Notice>
              ),
          )}
        </>
      }
    >
      {left.length > 0 && <BatchTable approvals={left} ticked={ticked} onTick={tick} oddities={oddities} />}
    </Card>
  );
}
