import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { type ReactNode, useMemo, useState } from "react";
import { api, type Json } from "../app/api.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { buttonClass } from "../ui/button.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Bench, PANE, Panel, TextPane } from "./bench.tsx";
import { Canvas, type Selection } from "./canvas.tsx";
import { graphOf } from "./model/graph.ts";
import { withItems } from "./model/trace.ts";
import type { Found, Shapes } from "./queries.ts";
import { RunPane } from "./run-pane.tsx";
import { useDraft } from "./use-draft.ts";
import { type Progress, useTrace } from "./use-trace.ts";

interface Props {
  id: string;
  title: string;
  above: ReactNode;
  shapes: Shapes;
  /** The workflow as it is now, unless it is gone. */
  current?: Found;
}

/** One run's path, on the workflow as the run pinned it. */
export function RunView({ id, title, above, shapes, current }: Props) {
  const pinned = useQuery({
    queryKey: ["pinned-workflow", id],
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: () => api.runs.workflow(id),
  });
  const progress = useTrace(id);
  const { run } = progress.data ?? {};
  const { version, workflow_id } = pinned.data ?? {};
  const isOwn = current?.id === workflow_id;
  const description = run && (
    <span className="flex flex-wrap items-center gap-2">
      <StatusBadge status={run.status} />
      <span>
        Began <RelativeTime at={run.created_at} />
        {version && `, on version ${version}`}
        {version && isOwn && version !== current?.version && `. The current one is ${current?.version}`}
      </span>
    </span>
  );
  const actions = (
    <>
      <Link to="/runs/$runId" params={{ runId: id }} className={buttonClass()}>
        Open the timeline
      </Link>
      {current && (
        <Link to="." search={{}} className={buttonClass()}>
          Back to the workflow
        </Link>
      )}
    </>
  );
  return (
    <Page width="full" title={pinned.data && !isOwn ? "A workflow's run" : title} {...{ above, description, actions }}>
      <Loaded query={pinned}>
        {({ executable }) => (
          <Loaded query={progress}>{(data) => <RunBench {...{ executable, shapes }} progress={data} />}</Loaded>
        )}
      </Loaded>
    </Page>
  );
}

const TABS = ["Run", "Text"] as const;

function RunBench({
  executable,
  shapes: { types },
  progress,
}: {
  executable: Json;
  shapes: Shapes;
  progress: Progress;
}) {
  const draft = useDraft(executable);
  const graph = useMemo(() => graphOf(draft.document, types), [draft.document, types]);
  const trace = withItems(progress.trace, graph);
  const [tab, setTab] = useState<(typeof TABS)[number]>("Run");
  const [selection, onSelect] = useState<Selection>({});
  return (
    <Bench>
      <Canvas {...{ graph, types, selection, onSelect }} run={{ status: progress.run.status, trace }} />
      <Panel tabs={TABS} tab={tab} onTab={setTab}>
        {tab === "Text" ? (
          <TextPane draft={draft} />
        ) : (
          <div className={PANE}>
            <RunPane {...progress} trace={trace} selected={selection.node} onSelect={(node) => onSelect({ node })} />
          </div>
        )}
      </Panel>
    </Bench>
  );
}
