import type { PlanOutcome } from "../../../src/core/model/plan.ts";
import type { UndoneStep, UndoOutcome } from "../../../src/features/undo/contract.ts";
import type { Run } from "../app/api.ts";
import { ActionLink } from "../approvals/undo.tsx";
import { Badge, StatusBadge } from "../ui/badge.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText } from "../ui/value.tsx";

interface Line {
  name: string;
  action_id: string | null;
  status?: string;
  undo?: UndoneStep["status"] | undefined;
  cause?: string | null | undefined;
}

const UNDOS = {
  undone: ["accent", "Undone"],
  failed: ["bad", "Its undo failed"],
  not_possible: ["warn", "Not undone"],
} as const;

function linesOf({ kind, output }: Run): Line[] {
  if (output === null) return [];
  if (kind === "undo")
    return (output as UndoOutcome).steps.map((one) => ({
      ...one,
      name: one.tool,
      undo: one.status,
      status: undefined,
      cause: one.reason,
    }));
  if (kind !== "plan") return [];
  return (output as PlanOutcome).steps.map(({ id, tool, action_id, status, error, undo }) => ({
    name: `${id}: ${tool}`,
    action_id,
    status,
    undo: undo?.status,
    cause: [status !== "not_run" && error?.message, undo?.reason].filter(Boolean).join("\n"),
  }));
}

/** What became of each step of a plan, or of each write that an undo set out to reverse. */
export function StepOutcomes({ run }: { run: Run }) {
  const lines = linesOf(run);
  if (lines.length === 0) return null;
  return (
    <ol aria-label="What became of each step" className="card divide-y">
      {lines.map(({ name, action_id, status, undo, cause }, index) => (
        <li key={index} className="space-y-1 px-4 py-2.5">
          <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
            <span className="mr-auto font-medium">
              {action_id && status !== "not_run" ? (
                <ActionLink id={action_id}>
                  <Text>{name}</Text>
                </ActionLink>
              ) : (
                <Text>{name}</Text>
              )}
            </span>
            {status && <StatusBadge status={status} />}
            {undo && <Badge tone={UNDOS[undo][0]}>{UNDOS[undo][1]}</Badge>}
          </div>
          {cause && (
            <div className="text-muted">
              <FoldedText>{cause}</FoldedText>
            </div>
          )}
        </li>
      ))}
    </ol>
  );
}
