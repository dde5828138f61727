import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { api, type JsonObject } from "../app/api.ts";
import { Section } from "../editor/section.tsx";
import { Button } from "../ui/button.tsx";
import { formatNumber, plural } from "../ui/format.ts";
import { LIST, None } from "../ui/list.tsx";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { RuleRow } from "./rule-row.tsx";
import { daysAgo, USUAL_DAYS } from "./use-policy-editor.ts";

interface Props {
  /** Of the policy. Another policy leaves other questions to save. */
  version: string;
  /** Absent for a reader who cannot change the policy. */
  onAdopt: ((rule: JsonObject) => void) | undefined;
  isBusy: boolean;
}

export function Suggestions({ version, onAdopt, isBusy }: Props) {
  const query = useQuery({
    queryKey: ["suggestions", version],
    queryFn: ({ signal }) => api.policy.suggest({ since: daysAgo(USUAL_DAYS) }, { signal }),
    // It replays every call of the period.
    refetchOnWindowFocus: false,
  });
  return (
    <Section
      title="Suggestions"
      note={`From the last ${USUAL_DAYS} days. None allows a call that a person stopped, changed or undid in that time.`}
    >
      <Loaded query={query}>
        {({ suggestions }) =>
          suggestions.length === 0 ? (
            <None>None yet. One takes at least 10 like calls that people approved, and that no ask rule matches.</None>
          ) : (
            suggestions.map(({ rule, saved, approved, calls }) => (
              <ul key={JSON.stringify(rule)} className={LIST}>
                <RuleRow rule={rule as JsonObject} />
                <li className="space-y-2 px-4 py-2.5">
                  <div className="flex flex-wrap items-center justify-between gap-2">
                    <p className="font-medium">It would have saved {plural(saved, "question")}.</p>
                    {onAdopt && (
                      <Button disabled={isBusy} onClick={() => onAdopt(rule as JsonObject)}>
                        Backtest and adopt…
                      </Button>
                    )}
                  </div>
                  <details className="text-xs">
                    <summary className="text-muted">
                      The {approved > calls.length && `latest ${calls.length} of `}
                      {formatNumber(approved)} approved calls behind it
                    </summary>
                    <ul className="mt-2 max-h-64 space-y-1.5 overflow-y-auto">
                      {calls.map(({ action_id, created_at, summary }) => (
                        <li key={action_id} className="wrap-anywhere">
                          <Link to="/actions/$actionId" params={{ actionId: action_id }} className="link">
                            <RelativeTime at={created_at} />
                          </Link>{" "}
                          <code>
                            <Text exact>{summary}</Text>
                          </code>
                        </li>
                      ))}
                    </ul>
                  </details>
                </li>
              </ul>
            ))
          )
        }
      </Loaded>
    </Section>
  );
}
