import { Link } from "@tanstack/react-router";
import { Bot, Gavel } from "lucide-react";
import type { Run } from "../app/api.ts";
import type { Draft } from "../runs/drafts.ts";
import { useRun } from "../runs/journal.ts";
import { Row } from "../runs/row.tsx";
import { Name } from "../runs/step-row.tsx";
import { Timeline } from "../runs/timeline.tsx";
import { StatusBadge } from "../ui/badge.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Loaded } from "../ui/states.tsx";
import { FoldedText } from "../ui/value.tsx";
import { type Turn, wordPick } from "./rounds.ts";

interface Props {
  turn: Turn;
  run: Run;
  drafts: readonly Draft[];
}

/** A turn that has not ended fares as its table does. Opening it shows its own steps. */
export function TurnRow({ turn, run, drafts }: Props) {
  const { agent, role, child_run_id, status = run.status, text = "" } = turn;
  const isSeat = role === "seat";
  const draft = drafts.find(({ run_id }) => run_id === child_run_id)?.text;
  const title = (
    <>
      <Name>{agent}</Name>
      {!isSeat && <span className="text-xs text-muted">manager</span>}
      {status !== "done" && <StatusBadge status={status} />}
    </>
  );
  return (
    <Row
      icon={isSeat ? Bot : Gavel}
      tone={status === "failed" ? "bad" : isSeat ? "accent" : "neutral"}
      time={turn}
      title={title}
      more={() => <TurnSteps id={child_run_id} drafts={drafts} />}
    >
      {isSeat && (turn.status ?? "done") === "done" ? (
        <Markdown>{turn.text ?? draft ?? ""}</Markdown>
      ) : (
        <div className="text-muted">
          <FoldedText>{status === "done" ? wordPick(text) : text}</FoldedText>
        </div>
      )}
    </Row>
  );
}

function TurnSteps({ id, drafts }: { id: string; drafts: readonly Draft[] }) {
  const query = useRun(id);
  return (
    <>
      <Loaded query={query}>{(child) => <Timeline run={child} drafts={drafts} />}</Loaded>
      <Link to="/runs/$runId" params={{ runId: id }} className="link inline-block">
        Open this run
      </Link>
    </>
  );
}
