import { Link } from "@tanstack/react-router";
import { Bot, Box, CircleDot, CloudOff, Code, Flag, Hand, Info, Timer, User, Wrench } from "lucide-react";
import { memo } from "react";
import type { Json, Run } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { authorityOf } from "../approvals/authority.ts";
import { Resolution, Votes } from "../approvals/votes.tsx";
import { Badge, StatusBadge } from "../ui/badge.tsx";
import { formatTime, humanize, plural } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { FoldedText, Value } from "../ui/value.tsx";
import { usageParts } from "./figures.ts";
import { Row } from "./row.tsx";
import { isProblem, type Step, type StepOf } from "./steps.ts";
import { gistOf, useErrorText } from "./wording.ts";

export const Name = ({ children }: { children: string }) => (
  <span className="font-medium">
    <Text>{children.slice(0, 200)}</Text>
  </span>
);

export function Problem({ error }: { error: Run["error"] | undefined }) {
  const errorText = useErrorText();
  return error ? (
    <div className="text-muted">
      <FoldedText>{errorText(error)}</FoldedText>
    </div>
  ) : null;
}

/** Steps are made anew from the facts at each read, so `version` says whether one has changed. */
export const StepRow = memo(
  ({ step }: { step: Exclude<Step, { kind: "child" | "end" }> }) => {
    if (step.kind === "message") return <MessageRow step={step} />;
    if (step.kind === "call") return <CallRow step={step} />;
    if (step.kind === "decision") return <DecisionRow step={step} />;
    if (step.kind === "node") return <NodeRow step={step} />;
    if (step.kind === "outage") return <OutageRow step={step} />;
    if (step.kind === "code") {
      return (
        <Row icon={Code} time={step} title={<Name>{step.title}</Name>}>
          <div className="rounded-lg bg-sunken p-3 font-mono text-xs">
            <FoldedText exact>{step.text}</FoldedText>
          </div>
        </Row>
      );
    }
    if (step.kind === "sleep") return <Row icon={Timer} time={step} title={`Pause until ${formatTime(step.until)}`} />;
    const title = <Name>{step.type === "custom" ? "Event" : humanize(step.type.replaceAll(".", "_"))}</Name>;
    const more = Object.keys(step.data).length > 0 ? () => <Value value={step.data} /> : undefined;
    return <Row icon={CircleDot} tone={isProblem(step) ? "bad" : "neutral"} time={step} title={title} more={more} />;
  },
  (before, after) => before.step.seq === after.step.seq && before.step.version === after.step.version,
);

function MessageRow({ step }: { step: StepOf<"message"> }) {
  const { role, content, tool_calls = [], name = "a call", is_error } = step.message;
  const text = <FoldedText>{content}</FoldedText>;
  if (role === "system") return <Row icon={Info} time={step} title={<Name>Instructions</Name>} more={() => text} />;
  if (role === "tool") {
    const title = <Name>{`${is_error ? "Error from" : "Result of"} ${name}`}</Name>;
    return <Row icon={Wrench} tone={is_error ? "bad" : "neutral"} time={step} title={title} more={() => text} />;
  }
  if (role === "user") {
    return (
      <Row icon={User} time={step} title={<Name>User</Name>}>
        <div>{text}</div>
      </Row>
    );
  }
  const calls = tool_calls.length > 0 && `proposed ${plural(tool_calls.length, "call")}`;
  const title = (
    <>
      <Name>{step.model ? "Model" : "Reply"}</Name>
      <span className="text-xs text-muted">
        <Text>{[step.model, calls].filter(Boolean).join(" · ")}</Text>
      </span>
    </>
  );
  return (
    <Row icon={Bot} tone="accent" time={step} title={title} figures={usageParts(step.usage)}>
      {content && <Markdown>{content}</Markdown>}
    </Row>
  );
}

function Part({ title, value }: { title: string; value: Json }) {
  return (
    <div className="space-y-1">
      <p className="text-xs font-medium text-muted">{title}</p>
      <Value value={value} />
    </div>
  );
}

function CallRow({ step }: { step: StepOf<"call"> }) {
  const { action } = step;
  const nameOf = useNames();
  const title = (
    <>
      <Name>{action.tool}</Name>
      {action.undoes && <Badge tone="accent">Undo</Badge>}
      <StatusBadge status={action.status} />
    </>
  );
  const votes = action.authorized_by?.grant_id ? [] : (step.approval?.decisions ?? []);
  const more = () => (
    <>
      <Part title="Arguments" value={action.args} />
      {action.result !== null && <Part title="Result" value={action.result} />}
      <p className="wrap-anywhere">
        {spellHidden(authorityOf(action, votes, nameOf))}
        {action.attempt_count > 1 && `, and sent ${action.attempt_count} times`}
      </p>
      <Link to="/actions/$actionId" params={{ actionId: action.id }} className="link inline-block">
        Open the action
      </Link>
    </>
  );
  // The wait for a decision is a step of its own, so a call's duration is that of its latest attempt.
  const time = action.sent_at ? { at: action.sent_at, ended_at: step.ended_at } : { at: step.at };
  return (
    <Row icon={Wrench} tone={isProblem(step) ? "bad" : "neutral"} time={time} title={title} more={more}>
      <p className="truncate text-xs text-muted">{gistOf(action.args)}</p>
      {action.status !== "rejected" && <Problem error={action.error} />}
      <Resolution action={action} />
    </Row>
  );
}

function DecisionRow({ step }: { step: StepOf<"decision"> }) {
  const { kind, status, preview, tool, reasons } = step.approval;
  const title = (
    <>
      <Name>{kind === "question" ? "Question" : `Approval of ${kind === "plan" ? "the plan" : tool}`}</Name>
      <StatusBadge status={status} />
    </>
  );
  return (
    <Row icon={Hand} tone={status === "pending" ? "warn" : "neutral"} time={step} title={title}>
      <div className="text-muted">
        <FoldedText>{preview ?? reasons.join("\n")}</FoldedText>
      </div>
      <Votes approval={step.approval} />
    </Row>
  );
}

function NodeRow({ step }: { step: StepOf<"node"> }) {
  const { node, route, updates, error } = step;
  const title = (
    <>
      <Name>{node}</Name>
      <span className="text-xs text-muted">
        <Text>{route ? `node, on to ${route}` : "node"}</Text>
      </span>
      {error && <StatusBadge status="failed" />}
    </>
  );
  const more = updates && Object.keys(updates).length > 0 ? () => <Value value={updates} /> : undefined;
  return (
    <Row icon={Box} tone={error ? "bad" : "neutral"} time={step} title={title} more={more}>
      <Problem error={error} />
    </Row>
  );
}

function OutageRow({ step }: { step: StepOf<"outage"> }) {
  const title = (
    <>
      <Name>{`${step.model ?? "An MCP server"} did not answer`}</Name>
      <span className="text-xs text-muted">
        {plural(step.tries, "pause")}, until {formatTime(step.retry_at)}
      </span>
    </>
  );
  return (
    <Row icon={CloudOff} tone="warn" time={step} title={title}>
      <Problem error={{ code: step.model ? "model_error" : "tool_unavailable", message: step.cause }} />
    </Row>
  );
}

const END_TONES: Record<string, "good" | "bad"> = { done: "good", failed: "bad" };

/** `answer` is given if no message has told it. */
export function EndRow({ step, output, answer }: { step: StepOf<"end">; output: Json; answer: string | null }) {
  const { status = "done", error } = step.ending;
  const more = output === null ? undefined : () => <Part title="Output" value={output} />;
  return (
    <Row icon={Flag} tone={END_TONES[status]} time={step} title={<Name>{humanize(status)}</Name>} more={more}>
      <Problem error={error} />
      {answer && <Markdown>{answer}</Markdown>}
    </Row>
  );
}
