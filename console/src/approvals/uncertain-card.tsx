import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { toText } from "../../../src/lib/json.ts";
import { api, type ListedAction } from "../app/api.ts";
import { useToolsByName } from "../app/tool-list.ts";
import { objectIn, ownValue } from "../editor/values.ts";
import { gistOf } from "../runs/wording.ts";
import { Badge, RiskBadge, StatusBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { formatTime } from "../ui/format.ts";
import { ErrorState, Loading } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Details, FoldedText, Value } from "../ui/value.tsx";
import { wordAsk } from "./background.tsx";
import { Card, focusCard, RunLink, ToolName } from "./card-parts.tsx";
import { useWho } from "./outcome.tsx";
import { useApproval } from "./queries.ts";
import { ResolveDialog, WAYS, type Way } from "./resolve-dialog.tsx";

/** A write that was sent and never answered, with the three ways to settle it. */
export function UncertainCard({ action }: { action: ListedAction }) {
  const { id, tool, status, resolution, attempt_count } = action;
  const isOpen = status === "uncertain";
  const who = useWho();
  // The attempt is the one in view when the dialog opened. The server refuses a word about any other.
  const [choice, setChoice] = useState<{ outcome: Way; attempt: number }>();
  const preview = useApproval(action.approval_id ?? "", !!action.approval_id).data?.preview;
  const reviewed = useQuery({
    queryKey: ["actions", "reviewed", id, attempt_count],
    queryFn: () => api.actions.get(id, { include: "review" }),
    enabled: isOpen,
  });
  const { may: ways = [], asks = [], is_retry_enough = true } = reviewed.data?.review ?? {};
  // The ways to settle it come with the whole action, so none is offered before the arguments are here.
  const args = action.omitted?.args ? reviewed.data?.args : action.args;
  const needs = asks.map(wordAsk).join(", and ");
  const targetKeys = useToolsByName().data?.get(tool)?.target_key_fields ?? [];
  const target = (args === undefined ? [] : targetKeys)
    .map((key) => `${key.replaceAll("_", " ")} ${toText(ownValue(objectIn(args), key) ?? "")}`)
    .join(", ");
  const sentAt = action.sent_at ?? action.created_at;
  const attempts = [
    ...(action.earlier_attempts ?? []).map(
      ({ sent_at, resolution }) =>
        `${formatTime(sent_at)}${resolution ? `, and then ${who(resolution.by)} had it sent again` : ""}`,
    ),
    `${formatTime(sentAt)}${attempt_count > 1 ? ` (attempt ${attempt_count})` : ""}`,
  ];
  const question =
    attempt_count > 1
      ? "Each attempt may have gone through. Was this change made at any of those times?"
      : "Was this change made at about that time?";
  const check = `Open the system that “${tool}” writes to${target && `, and look up ${target}`}. ${question}`;
  // A call that nobody was asked about has no preview.
  const gist = args === undefined ? "" : gistOf(args);

  const buttons = (
    <div className="flex flex-wrap items-center gap-2">
      {ways.map((outcome) => (
        <Button
          key={outcome}
          className="max-sm:flex-1"
          onClick={({ currentTarget }) => {
            focusCard(currentTarget);
            setChoice({ outcome, attempt: attempt_count });
          }}
        >
          {WAYS[outcome].label}
        </Button>
      ))}
      {!ways.includes("retry") && <p className="text-muted">Its run has ended, so it cannot be sent again.</p>}
    </div>
  );
  const outcome = (
    <p role="status" className="flex flex-wrap items-center gap-2">
      <StatusBadge status={status} />
      <Text>
        {resolution
          ? `${status === "pending" ? "Another attempt was asked for" : WAYS[resolution.outcome].past} by ${who(resolution.by)}`
          : "Its outcome became known"}
      </Text>
    </p>
  );
  return (
    <Card
      className={isOpen ? "border-warn/50" : undefined}
      isOpen={isOpen}
      title={
        <FoldedText>{`Did this happen? ${preview || (gist ? `${tool}: ${gist}` : `A call of ${tool}`)}`}</FoldedText>
      }
      meta={
        <>
          {isOpen && <Badge tone="warn">Outcome unknown</Badge>}
          <RiskBadge risk={action.risk_level} canUndo={action.can_undo} />
          <ToolName name={tool} />
          <Link to="/actions/$actionId" params={{ actionId: id }} className="hover:underline">
            Sent <RelativeTime at={sentAt} />
          </Link>
          <RunLink id={action.root_run_id} />
        </>
      }
      aside={
        isOpen && (
          <div className="text-[0.8125rem]">
            <Details
              rows={[
                ["Sent", <FoldedText key="sent">{attempts.join("\n")}</FoldedText>],
                ["What to check", <FoldedText key="check">{check}</FoldedText>],
                [
                  "To send it again",
                  needs && (ways.length === 0 || !is_retry_enough) ? <Text key="needs">{needs}</Text> : null,
                ],
                ["What went wrong", action.error && <FoldedText key="error">{action.error.message}</FoldedText>],
              ]}
            />
          </div>
        )
      }
      footer={
        <>
          {!isOpen ? (
            outcome
          ) : ways.length > 0 ? (
            buttons
          ) : reviewed.data ? (
            <p className="text-muted">
              {needs
                ? "Only someone who could have approved this call can settle it."
                : "An approver, an admin or an owner can settle this."}
            </p>
          ) : (
            <ErrorState error={reviewed.error} onRetry={reviewed.refetch} />
          )}
          {choice && (
            <ResolveDialog
              id={id}
              about={{ preview: preview ?? null, tool }}
              args={args}
              {...choice}
              needs={is_retry_enough ? undefined : needs}
              onClose={() => setChoice(undefined)}
            />
          )}
        </>
      }
    >
      {isOpen && (
        <>
          <p>
            This was sent, but no clear answer came back. It may have gone through, so it will not be sent again unless
            someone says so.
          </p>
          <div className="rounded-lg bg-page px-3 py-2.5">
            {args === undefined ? <Loading /> : <Value value={args} />}
          </div>
        </>
      )}
    </Card>
  );
}
