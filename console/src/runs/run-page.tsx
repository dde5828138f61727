import { Link } from "@tanstack/react-router";
import { useParam, useSearchState } from "../app/address.ts";
import type { Run } from "../app/api.ts";
import { READERS, useHasRole, useNames } from "../app/me.ts";
import { UndoRunButton } from "../approvals/undo.tsx";
import { SignIns } from "../tools/sign-ins.tsx";
import { BackLink } from "../ui/back-link.tsx";
import { StatusBadge } from "../ui/badge.tsx";
import { buttonClass } from "../ui/button.tsx";
import { formatNumber, formatTime } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Segments } from "../ui/segments.tsx";
import { Loaded } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";
import { Details, Value } from "../ui/value.tsx";
import { CancelButton } from "./cancel-button.tsx";
import { between, formatCost, tokensOf, usageParts } from "./figures.ts";
import { useFollow } from "./follow.ts";
import { useRun } from "./journal.ts";
import { JournalView } from "./journal-view.tsx";
import { hasEnded, kindName, useActorName, useRunName } from "./names.ts";
import { Needs } from "./needs.tsx";
import { RunError } from "./run-error.tsx";
import { StepOutcomes } from "./step-outcomes.tsx";
import { LENSES, Timeline } from "./timeline.tsx";
import { waitText } from "./wording.ts";

const BACK = <BackLink to="/runs">Runs</BackLink>;

export default function RunPage() {
  const id = useParam("runId");
  const query = useRun(id);
  if (query.data) return <RunView key={id} run={query.data} />;
  return (
    <Page title="Run" above={BACK}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function RunView({ run }: { run: Run }) {
  const [{ view, show = "" }, change] = useSearchState();
  const [runName, mayRead] = [useRunName(), useHasRole(READERS)];
  const drafts = useFollow(run);
  const isJournal = view === "journal";
  return (
    <Page
      title={spellHidden(runName(run))}
      above={BACK}
      description={
        <span className="flex flex-wrap items-center gap-2" role="status">
          <StatusBadge status={run.status} />
          {waitText(run)}
          <span className="text-xs lg:hidden">{usageParts(run.usage).join(" · ")}</span>
        </span>
      }
      actions={
        <>
          {run.kind === "workflow" && run.workflow_id && mayRead && (
            <Link
              to="/workflows/$workflowId"
              params={{ workflowId: run.workflow_id }}
              search={{ run: run.id }}
              className={buttonClass()}
            >
              Show on the graph
            </Link>
          )}
          {run.kind === "roundtable" && (
            <Link to="/runs/$runId/rounds" params={{ runId: run.id }} className={buttonClass()}>
              Show the rounds
            </Link>
          )}
          <UndoRunButton run={run} />
          <CancelButton run={run} />
        </>
      }
    >
      <div className="grid grid-cols-1 items-start gap-4 lg:grid-cols-[minmax(0,1fr)_19rem]">
        <div className="flex flex-col gap-3">
          {run.status === "failed" && <RunError run={run} />}
          {run.waiting_on.some(({ server }) => server) && (
            <SignIns where={({ server }) => run.waiting_on.some((wait) => wait.server === server)} />
          )}
          <StepOutcomes run={run} />
          <Needs run={run} />
          <div className="flex flex-wrap justify-between gap-2">
            <Segments
              label="View"
              options={[
                ["", "Timeline"],
                ["journal", "Raw journal"],
              ]}
              value={isJournal ? view : ""}
              onChange={(view) => change({ view })}
            />
            {!isJournal && (
              <Segments label="Show" options={LENSES} value={show} onChange={(show) => change({ show })} />
            )}
          </div>
          <div className="card p-3 md:p-4">
            {isJournal ? <JournalView run={run} /> : <Timeline run={run} lens={show} drafts={drafts} />}
          </div>
        </div>
        <Summary run={run} />
      </div>
    </Page>
  );
}

function Summary({ run }: { run: Run }) {
  const [nameOf, actorName, now] = [useNames(), useActorName(), useNow()];
  const { usage, thread_id, parent_id, started_by, actor } = run;
  const tokens = `${formatNumber(usage.input_tokens)} in, ${formatNumber(usage.output_tokens)} out${usage.estimated ? " (estimated)" : ""}`;
  const parent = parent_id && (
    <Link to="/runs/$runId" params={{ runId: parent_id }} className="link">
      Its parent run
    </Link>
  );
  const thread = thread_id && (
    <Link to="/runs" search={{ thread_id }} className="link">
      All its runs
    </Link>
  );
  const id = <code className="text-xs select-all">{run.id}</code>;
  const forWhom = <Text>{actorName(actor)}</Text>;
  const metadata = Object.keys(run.metadata).length > 0 && <Value value={run.metadata} />;
  return (
    <section aria-label="Summary" className="card space-y-3 p-4 lg:sticky lg:top-4">
      <Details
        rows={[
          ["Kind", kindName(run.kind)],
          ["For", forWhom],
          ["Started by", started_by !== actor.id && nameOf(started_by)],
          ["Started", formatTime(run.created_at)],
          hasEnded(run)
            ? ["Took", between(run.created_at, run.updated_at)]
            : ["So far", between(run.created_at, new Date(now).toISOString())],
          ["Tokens", tokensOf(usage) > 0 && tokens],
          ["Cost", usage.cost_usd === null ? tokensOf(usage) > 0 && "No price is set" : formatCost(usage.cost_usd)],
          ["Part of", parent],
          ["Thread", thread],
          ["Id", id],
        ]}
      />
      {metadata && <div className="border-t pt-3">{metadata}</div>}
    </section>
  );
}
