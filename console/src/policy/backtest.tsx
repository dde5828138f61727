import { Link } from "@tanstack/react-router";
import type { api, ListedAction, Reply } from "../app/api.ts";
import { Warnings } from "../editor/warnings.tsx";
import { omittedText } from "../runs/wording.ts";
import { formatNumber, plural } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Value } from "../ui/value.tsx";
import { ruleName } from "./rule-name.ts";

export type Report = Reply<typeof api.policy.test>;

const DID = { reject: "Rejected", edit: "Edited", respond: "Answered instead", undo: "Undone" };

/** What a policy would have made of past calls. */
export function Backtest({ report }: { report: Report }) {
  return (
    <>
      {report.unevaluated.map(({ rule_id, count, error, action_id }) => (
        <Notice key={rule_id} tone="warn">
          <Text>{`${ruleName(rule_id).replace(/^(rule )?/, "Rule ")} could not be evaluated on ${plural(count, "call")}: ${error}.`}</Text>{" "}
          <Link to="/actions/$actionId" params={{ actionId: action_id }} target="_blank" className="underline">
            See one
          </Link>
        </Notice>
      ))}
      <Warnings
        of={{
          warnings: report.warnings.map((warning) =>
            warning.replace(/^rules\[\d+\]/, (id) => `Rule ${Number(id.slice(6, -1)) + 1}`),
          ),
        }}
      />
      <Replay report={report} />
    </>
  );
}

function Replay({ report }: { report: Report }) {
  const { actions, questions_before, questions_after, overruled, overruled_count } = report;
  if (actions === 0) return <Notice>No tool was called in this period, so there is nothing to replay.</Notice>;
  const figures = {
    "Questions saved": report.questions_saved,
    "Questions added": report.questions_added,
    "Newly denied": report.newly_denied,
    "Newly allowed": report.newly_allowed,
  };
  return (
    <>
      <p>
        Of {plural(actions, "past call")}, people were asked about {formatNumber(questions_before)}. With this policy it
        would be {formatNumber(questions_after)}.
      </p>
      <dl className="grid grid-cols-2 gap-2 sm:grid-cols-4">
        {Object.entries(figures).map(([label, count]) => (
          <div key={label} className="rounded-lg border px-3 py-2">
            <dt className="text-xs text-muted">{label}</dt>
            <dd className="text-xl font-semibold tabular-nums">{formatNumber(count)}</dd>
          </div>
        ))}
      </dl>
      {overruled_count === 0 ? (
        <Notice tone="good">It allows no call that a person stopped or changed.</Notice>
      ) : (
        <>
          <Notice tone="warn">
            It would have let through {plural(overruled_count, "call")} that a person stopped or changed.
            {overruled_count > overruled.length && ` These are the latest ${overruled.length}.`}
          </Notice>
          <ul className="max-h-64 divide-y overflow-y-auto rounded-lg border">
            {overruled.map(({ action, decision, rule_id }) => (
              <li key={action.id} className="space-y-1 px-3 py-2 text-xs">
                <p className="text-muted">
                  <Link
                    to="/actions/$actionId"
                    params={{ actionId: action.id }}
                    target="_blank"
                    className="link text-sm font-medium"
                  >
                    <Text>{action.tool}</Text>
                  </Link>{" "}
                  {DID[decision]} · <RelativeTime at={action.created_at} /> · now allowed by{" "}
                  <Text>{ruleName(rule_id)}</Text>
                </p>
                <FirstArguments action={action} />
              </li>
            ))}
          </ul>
        </>
      )}
    </>
  );
}

function FirstArguments({ action: { args, original_args, omitted } }: { action: ListedAction }) {
  const characters = omitted?.original_args ?? (original_args === null ? omitted?.args : undefined);
  return characters ? (
    <p className="text-muted">{omittedText("Arguments", characters)}</p>
  ) : (
    <Value value={original_args ?? args} />
  );
}
