import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { Badge, RiskBadge } from "../ui/badge.tsx";
import { plural } from "../ui/format.ts";
import { ErrorState, Notice } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { FoldedText, Value } from "../ui/value.tsx";
import { Background } from "./background.tsx";
import { Card, RepeatWarning, RunLink, TimeLeft, ToolName, Undecidable } from "./card-parts.tsx";
import { CellSource } from "./cell-source.tsx";
import { Choices, type DialogName } from "./choices.tsx";
import { Conversation } from "./conversation.tsx";
import { EditDialog } from "./edit-dialog.tsx";
import { EvidenceView, UndoNote } from "./evidence.tsx";
import { GrantDialog } from "./grant-dialog.tsx";
import { Grounds } from "./grounds.tsx";
import { Outcome } from "./outcome.tsx";
import { PlanSteps } from "./plan-steps.tsx";
import { cameTooLate, type Reviewed, useApproval, useDecide } from "./queries.ts";
import { RejectDialog, RespondDialog } from "./reply-dialogs.tsx";
import { UndoOf } from "./undo.tsx";
import { usePlanEdit } from "./use-plan-edit.ts";

const DIALOGS = { edit: EditDialog, grant: GrantDialog, reject: RejectDialog, respond: RespondDialog };

interface Props {
  approval: Reviewed;
  /** Leaves out the conversation, for a page that shows it already. */
  inPlace?: boolean;
  /** On its own page the conversation is open, and the card stays whole once it is decided. */
  isAlone?: boolean;
}

const progressOf = ({ status, decisions }: Reviewed) => decisions.length + (status === "pending" ? 0 : 1e6);

/** Any kind of approval, with the decisions that are open to the reader. */
export function ApprovalCard({ approval: given, inPlace, isAlone }: Props) {
  const [dialog, setDialog] = useState<DialogName>();
  const decide = useDecide(given.id);
  const lacksSource = given.code?.source === null;
  const fetched = useApproval(given.id, given.status === "pending" && (!given.review || lacksSource));
  // Copies come from a list, a stream and a reply, in any order.
  const copies: Reviewed[] = [fetched.data, given, decide.data].filter((copy) => copy !== undefined);
  const approval = copies.reduce((best, copy) => (progressOf(copy) > progressOf(best) ? copy : best));
  const { kind, tool, preview, risk_level, repeat_of, args, status, code } = approval;
  const planEdit = usePlanEdit(approval);
  const isOpen = status === "pending";
  // A model's own question has a tool too, but its arguments only repeat the question.
  const hasCall = kind === "tool_call" || (kind === "question" && tool !== null && approval.tool_call_id === null);
  const isBrief = !isOpen && (decide.isSuccess || inPlace) && !isAlone;
  const wasBeaten = !isOpen && cameTooLate(decide.error);
  const Dialog = dialog && DIALOGS[dialog];

  function open(name: DialogName): void {
    decide.reset();
    setDialog(name);
  }

  const meta = (
    <>
      {kind === "plan" ? (
        <Badge tone="accent">
          Plan of {plural(planEdit.steps.filter(({ is_struck }) => !is_struck).length, "step")}
        </Badge>
      ) : risk_level ? (
        <RiskBadge risk={risk_level} canUndo={approval.can_undo} />
      ) : (
        <Badge tone="accent">{approval.budget ? "Budget" : "Question"}</Badge>
      )}
      {kind === "tool_call" && tool && <ToolName name={tool} />}
      <Link to="/approvals/$approvalId" params={{ approvalId: approval.id }} className="hover:underline">
        Asked <RelativeTime at={approval.created_at} />
      </Link>
      {isOpen && <TimeLeft until={approval.expires_at} />}
      {!inPlace && <RunLink id={approval.root_run_id} />}
    </>
  );
  const footer = (
    <>
      {isOpen ? (
        <Choices approval={approval} decide={decide} onOpen={open} planEdit={planEdit} />
      ) : (
        <Outcome approval={approval} />
      )}
      {wasBeaten ? (
        <Notice tone="warn">It was settled before your decision arrived, so yours changed nothing.</Notice>
      ) : (
        !dialog && <ErrorState error={decide.error} />
      )}
      {isOpen && !approval.review && <ErrorState error={fetched.error} onRetry={fetched.refetch} />}
      {Dialog && !wasBeaten && !decide.isSuccess && (
        <Dialog approval={approval} decide={decide} onClose={() => setDialog(undefined)} />
      )}
    </>
  );
  const title = <FoldedText>{preview || (kind === "plan" ? "Carry out a plan" : `Call ${tool}`)}</FoldedText>;
  if (isBrief) return <Card title={title} footer={footer} isOpen={false} />;
  const aside = (
    <>
      {code && <CellSource code={code} />}
      <Background approvals={[approval]} />
      {!inPlace && <Conversation approval={approval} startsOpen={isAlone} />}
    </>
  );
  return (
    <Card title={title} meta={meta} aside={aside} footer={footer} isOpen={isOpen}>
      {isOpen && approval.undecidable && <Undecidable why={approval.undecidable} />}
      {approval.undoes && <UndoOf id={approval.undoes} reasons={approval.reasons} />}
      {kind === "plan" && <PlanSteps approval={approval} edit={planEdit} />}
      {repeat_of && repeat_of !== approval.undoes && <RepeatWarning of={repeat_of} args={args} />}
      <EvidenceView of={approval} />
      {hasCall && (
        <div className="rounded-lg bg-page px-3 py-2.5">
          <Value value={args} />
        </div>
      )}
      {kind === "tool_call" && <UndoNote of={approval} />}
      {kind !== "plan" && <Grounds approval={approval} />}
    </Card>
  );
}
