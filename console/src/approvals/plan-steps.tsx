import { CornerDownRight, Undo2 } from "lucide-react";
import { useState } from "react";
import type { PlanStep } from "../../../src/core/model/plan.ts";
import { failureLine, ownReasons, referenceLines } from "../../../src/core/model/plan-text.ts";
import { Badge, RiskBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { cx } from "../ui/cx.ts";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText, Value } from "../ui/value.tsx";
import { RepeatWarning, ToolName } from "./card-parts.tsx";
import { StillNeeds } from "./edit-dialog.tsx";
import { EvidenceView, UndoNote } from "./evidence.tsx";
import { Grounds } from "./grounds.tsx";
import type { Reviewed } from "./queries.ts";
import { StepDialog } from "./step-dialog.tsx";
import type { PlanEdit } from "./use-plan-edit.ts";

/** A plan's steps, each with its evidence, as the reader's changes would leave them. */
export function PlanSteps({ approval, edit }: { approval: Reviewed; edit: PlanEdit }) {
  const [editing, setEditing] = useState<PlanStep>();
  const { steps, preview } = edit;
  const mayEdit = approval.status === "pending" && approval.review?.may.includes("edit");
  const isUndone = approval.on_failure === "undo";
  return (
    <>
      <ol aria-label="Steps" className="divide-y border-y">
        {steps.map((step, index) => (
          <li key={step.id} data-step={step.id} className="space-y-2.5 py-3">
            <Heading step={step} number={index + 1} />
            {!step.is_struck && <Consequences step={step} approval={approval} />}
            {mayEdit && (
              <div className="flex gap-2">
                {!step.is_struck && (
                  <Button size="small" aria-label={`Edit step ${index + 1}`} onClick={() => setEditing(step)}>
                    Edit
                  </Button>
                )}
                <Button
                  size="small"
                  aria-label={`${step.is_struck ? "Put back" : "Strike"} step ${index + 1}`}
                  onClick={() => edit.change({ id: step.id, strike: !step.is_struck })}
                >
                  {step.is_struck ? "Put back" : "Strike"}
                </Button>
              </div>
            )}
          </li>
        ))}
      </ol>
      <p className={cx("flex items-start gap-1.5 font-medium", !isUndone && "text-warn")}>
        <Undo2 className="mt-0.5 size-4 shrink-0" />
        <Text>{failureLine({ steps, on_failure: approval.on_failure })}</Text>
      </p>
      <div aria-live="polite" className="space-y-2 empty:hidden">
        {preview.isFetching && <p className="text-muted">Checking the edited plan…</p>}
        {edit.isChanged && preview.data && <StillNeeds edit={preview.data} />}
        {edit.isChanged && <ErrorState error={preview.error} />}
      </div>
      {editing && mayEdit && (
        <StepDialog approval={approval} step={editing} edit={edit} onClose={() => setEditing(undefined)} />
      )}
    </>
  );
}

function Heading({ step, number }: { step: PlanStep; number: number }) {
  return (
    <div className="flex gap-2.5">
      <span className="grid size-6 shrink-0 place-items-center rounded-full bg-sunken text-xs font-medium tabular-nums">
        {number}
      </span>
      <div className="min-w-0 space-y-1">
        <h3 className={cx("font-medium", step.is_struck && "text-muted line-through")}>
          <FoldedText>{step.preview || `Call ${step.tool}`}</FoldedText>
        </h3>
        <div className="flex flex-wrap items-center gap-x-3 gap-y-1 text-xs text-muted">
          {step.is_struck ? <Badge>Struck out</Badge> : <RiskBadge risk={step.risk_level} canUndo={step.can_undo} />}
          {step.original_args !== null && <Badge tone="accent">Edited</Badge>}
          <ToolName name={step.tool} />
          <span className="wrap-anywhere">{step.id}</span>
        </div>
      </div>
    </div>
  );
}

function Consequences({ step, approval }: { step: PlanStep; approval: Reviewed }) {
  const notes = ownReasons(step, approval);
  return (
    <>
      {step.repeat_of && <RepeatWarning of={step.repeat_of} args={step.args} />}
      <EvidenceView of={step} />
      <div className="rounded-lg bg-page px-3 py-2.5">
        <Value value={step.args} />
      </div>
      {referenceLines(step).map((line, index) => (
        <p key={index} data-reference className="flex items-start gap-1.5 text-[0.8125rem] text-warn">
          <CornerDownRight className="mt-0.5 size-3.5 shrink-0" />
          <Text>{line}</Text>
        </p>
      ))}
      {notes.length > 0 && (
        <Notice>
          <FoldedText>{notes.join("\n")}</FoldedText>
        </Notice>
      )}
      <UndoNote of={step} />
      <Grounds approval={step} />
    </>
  );
}
