import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { api, serverUrl } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";

/** What starts a workflow by itself, and its latest runs. */
export function RecentRuns({ workflowId: workflow_id }: { workflowId: string }) {
  const nameOf = useNames();
  const runs = useQuery({
    queryKey: ["runs", "of-workflow", workflow_id],
    queryFn: () => api.runs.list({ workflow_id, limit: 30 }),
  });
  const triggers = useQuery({
    queryKey: ["workflows", "triggers", workflow_id],
    queryFn: () => api.triggers.list({ workflow_id }),
  });
  return (
    <>
      {triggers.data?.triggers.map((trigger) => (
        <div key={trigger.id} className="rounded-lg bg-sunken/60 p-2 wrap-anywhere">
          <p className="font-medium">{trigger.node_id}</p>
          {trigger.type === "webhook" ? (
            <code className="text-xs select-all">{serverUrl + trigger.path}</code>
          ) : (
            <p className="text-muted">
              Next run: {trigger.next_tick_at ? <RelativeTime at={trigger.next_tick_at} /> : "never"}
            </p>
          )}
          {trigger.problem && (
            <p className="text-xs text-bad">
              <Text>{trigger.problem}</Text>
            </p>
          )}
        </div>
      ))}
      <Loaded query={runs}>
        {({ runs }) =>
          runs.length === 0 ? (
            <p className="p-6 text-center text-muted">It has not run yet.</p>
          ) : (
            <ul>
              {runs.map(({ id, status, started_by, created_at }) => (
                <li key={id}>
                  <Link to="." search={{ run: id }} className="flex items-center gap-2 rounded-md p-2 hover:bg-sunken">
                    <StatusBadge status={status} />
                    <span className="min-w-0 flex-1 truncate text-muted">by {nameOf(started_by)}</span>
                    <RelativeTime at={created_at} />
                  </Link>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </>
  );
}
