import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { type Action, api } from "../app/api.ts";
import { ToolName } from "../approvals/card-parts.tsx";
import type { Reviewed } from "../approvals/queries.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { plural } from "../ui/format.ts";
import { RelativeTime } from "../ui/time.tsx";
import { Details, FoldedText, Unfold, Value } from "../ui/value.tsx";

type Call = NonNullable<Reviewed["earlier_calls"]>[number] & Partial<Pick<Action, "error">>;

/** Calls of one session, oldest first. */
export function Calls({ calls }: { calls: Call[] }) {
  return (
    <ol className="space-y-4 border-l-2 pl-3">
      {calls.map(({ id, tool, status, created_at, why, args, result, error, omitted = {} }) => {
        const shown = (key: string, value: Call["args"]) =>
          key in omitted
            ? "Too long to show here."
            : value !== null && (
                <div className="rounded-lg bg-page px-2.5 py-1.5">
                  <Value value={value} />
                </div>
              );
        return (
          <li key={id} className="space-y-1.5">
            <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-xs text-muted">
              <ToolName name={tool} />
              <StatusBadge status={status} />
              <Link to="/actions/$actionId" params={{ actionId: id }} className="link">
                <RelativeTime at={created_at} />
              </Link>
            </p>
            <Details
              rows={[
                ["Reason given", why && <FoldedText key="why">{why}</FoldedText>],
                ["Arguments", shown("args", args)],
                ["Result", shown("result", result)],
                ["Cause", error && <FoldedText key="error">{error.message}</FoldedText>],
              ]}
            />
          </li>
        );
      })}
    </ol>
  );
}

function SessionLink({ app, session }: { app: string; session: string }) {
  return (
    <Link to="/apps/$app" params={{ app }} search={{ session }} className="link">
      View the session
    </Link>
  );
}

/** Nothing, unless a guarded app made the action in a session. */
export function SessionOf({ action: { id } }: { action: Action }) {
  const { data } = useQuery({ queryKey: ["actions", "guarded", id], queryFn: () => api.guard.get(id) });
  return data?.session ? <SessionLink app={data.app} session={data.session} /> : "None";
}

const LATEST = 3;

/** Onceover has none of a guarded app's messages, so its card shows these in their place. */
export function EarlierCalls({ approval: { app, session, earlier_calls: calls } }: { approval: Reviewed }) {
  const [isOpen, setOpen] = useState(false);
  if (app === undefined || session === undefined || !calls) return null;
  const first = isOpen ? 0 : Math.max(0, calls.length - LATEST);
  return (
    <div className="space-y-2 text-[0.8125rem]">
      <p className="flex flex-wrap gap-x-3">
        <span className="font-medium text-muted">
          {calls.length > 0 ? "Earlier in its session" : "First in its session"}
        </span>
        <SessionLink app={app} session={session} />
      </p>
      {first > 0 && <Unfold onClick={() => setOpen(true)}>Show {plural(first, "earlier call")}</Unfold>}
      {calls.length > 0 && <Calls calls={calls.slice(first)} />}
    </div>
  );
}
