import { Check } from "lucide-react";
import type { MouseEvent } from "react";
import { isGrantable } from "../../../src/core/model/built-in-asks.ts";
import { toText } from "../../../src/lib/json.ts";
import type { Json } from "../app/api.ts";
import { useMe } from "../app/me.ts";
import { Button } from "../ui/button.tsx";
import { humanize } from "../ui/format.ts";
import { Text } from "../ui/text.tsx";
import { focusCard } from "./card-parts.tsx";
import type { Choice, DecisionProps, Reviewed } from "./queries.ts";
import type { PlanEdit } from "./use-plan-edit.ts";

export type DialogName = "edit" | "grant" | "reject" | "respond";

const MOST_BUTTONS = 6;

/** A question's allowed answers, if they are few enough to be buttons. */
function quickAnswers({ budget, answer_schema }: Reviewed): Json[] {
  const answers = answer_schema?.type === "boolean" ? [true, false] : answer_schema?.enum;
  return !budget && Array.isArray(answers) && answers.length <= MOST_BUTTONS ? answers : [];
}

function wordAnswer(answer: Json): string {
  if (typeof answer === "boolean") return answer ? "Yes" : "No";
  return /^[a-z_]+$/.test(toText(answer)) ? humanize(toText(answer)) : toText(answer);
}

/** The buttons of a pending approval. */
export function Choices({
  approval,
  decide,
  onOpen,
  planEdit,
}: Omit<DecisionProps, "onClose"> & { onOpen(name: DialogName): void; planEdit: PlanEdit }) {
  const { user } = useMe();
  const { review, kind, budget, decisions } = approval;
  const may = review?.may ?? [];
  const answers = may.includes("respond") ? quickAnswers(approval) : [];
  const isCall = kind === "tool_call";
  const isQuestion = kind === "question";
  const mayGrant = may.includes("approve") && (review?.asks ?? []).every(isGrantable);
  const hasVoted = !may.includes("approve") && decisions.some(({ by, has_lapsed }) => by === user.id && !has_lapsed);

  const sending = (choice: Choice) => ({
    disabled: decide.isPending,
    onClick({ currentTarget }: MouseEvent) {
      focusCard(currentTarget);
      decide.mutate(choice);
    },
  });
  const opening = (name: DialogName, key: string) => ({
    disabled: decide.isPending,
    "aria-keyshortcuts": key,
    onClick({ currentTarget }: MouseEvent) {
      focusCard(currentTarget);
      onOpen(name);
    },
  });

  return (
    <div className="flex min-h-8 flex-wrap items-center gap-2">
      {hasVoted ? (
        <p className="mr-auto text-good">Your approval is counted. It waits for others.</p>
      ) : (
        review &&
        may.length === 0 && (
          <p className="text-muted">
            {approval.undecidable ? "You cannot decide this." : "This is for someone else to decide."}
          </p>
        )
      )}
      {planEdit.isChanged && (
        <Button
          variant="primary"
          icon={Check}
          className="max-sm:flex-1"
          {...sending({ decision: "edit", steps: planEdit.changes })}
          disabled={decide.isPending || !planEdit.preview.data}
        >
          Approve with changes
        </Button>
      )}
      {may.includes("approve") && !planEdit.isChanged && (
        <Button
          variant="primary"
          icon={Check}
          aria-keyshortcuts="a"
          className="max-sm:flex-1"
          {...sending({ decision: "approve" })}
        >
          {budget ? "Go on" : "Approve"}
        </Button>
      )}
      {answers.map((value) => (
        <Button
          key={toText(value)}
          className="h-auto! min-h-10 max-w-full py-1 sm:min-h-8"
          {...sending({ decision: "respond", value })}
        >
          <Text>{wordAnswer(value)}</Text>
        </Button>
      ))}
      {!isCall && may.includes("respond") && answers.length === 0 && (
        <Button variant="primary" {...opening("respond", "s")}>
          Answer
        </Button>
      )}
      {may.includes("reject") && !answers.some((value) => toText(value).toLowerCase() === "reject") && (
        <Button variant={!isQuestion || budget ? "danger" : "ghost"} {...opening("reject", "r")}>
          {!isQuestion ? "Reject" : budget ? "Stop the run" : "Decline to answer"}
        </Button>
      )}
      {isCall && may.includes("edit") && <Button {...opening("edit", "e")}>Edit</Button>}
      {isCall && (may.includes("respond") || mayGrant) && (
        <div className="flex justify-center max-sm:w-full sm:-mr-3 sm:ml-auto">
          {may.includes("respond") && (
            <Button variant="ghost" {...opening("respond", "s")}>
              Respond
            </Button>
          )}
          {mayGrant && (
            <Button variant="ghost" {...opening("grant", "g")}>
              Allow more like this
            </Button>
          )}
        </div>
      )}
    </div>
  );
}
