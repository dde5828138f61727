import { Link } from "@tanstack/react-router";
import { Activity } from "lucide-react";
import { api, type Run } from "../app/api.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { FilterBar, FilterInput, FilterSelect, type Option, useFilters } from "../ui/filters.tsx";
import { humanize } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { spellHidden } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { between, formatCompact, formatCost, tokensOf } from "./figures.ts";
import { hasEnded, kindName, useActorName, useAgents, useMemberOptions, useRunName, useWorkflows } from "./names.ts";
import { excerptOf, useErrorText, waitText } from "./wording.ts";

const FILTERS = ["status", "kind", "agent", "workflow_id", "actor", "thread_id", "parent_id"] as const;
const STATUSES = ["queued", "running", "waiting", "done", "failed", "cancelled"];
const KINDS = ["agent", "workflow", "tool", "code", "roundtable", "runner"];
const ANY_LEVEL = "any";

export default function RunsPage() {
  const filters = useFilters(FILTERS);
  const [agents, workflows, members] = [useAgents().data ?? [], useWorkflows().data ?? [], useMemberOptions()];
  const { parent_id = "none" } = filters;
  const input = { ...filters, parent_id: parent_id === ANY_LEVEL ? undefined : parent_id, limit: 50 };
  const isFiltered = Object.keys(filters).length > 0;
  return (
    <Page title="Runs">
      <FilterBar names={FILTERS}>
        <FilterSelect name="status" label="Status" options={STATUSES.map((one) => [one, humanize(one)])} />
        <FilterSelect name="kind" label="Kind" options={KINDS.map((one) => [one, kindName(one)])} />
        <FilterSelect name="agent" label="Agent" options={agents.map(({ name }): Option => [name, name])} />
        <FilterSelect name="workflow_id" label="Workflow" options={workflows.map(({ id, name }) => [id, name])} />
        <FilterInput name="actor" label="For" options={members} />
        <FilterSelect name="parent_id" label="Child runs" any="Hidden" options={[[ANY_LEVEL, "Shown"]]} />
        {filters.thread_id && (
          <FilterSelect name="thread_id" label="Thread" options={[[filters.thread_id, "One thread"]]} />
        )}
      </FilterBar>
      <Paged
        queryKey={["runs", "list", input]}
        read={(cursor) => api.runs.list({ ...input, status: filters.status as Run["status"], cursor })}
        rowsOf={({ runs }) => runs}
        empty={
          <Empty icon={Activity} title={isFiltered ? "No run matches these filters" : "No runs yet"}>
            {!isFiltered && "Each time that an agent or a workflow is started, it appears here."}
          </Empty>
        }
      >
        {(runs) => <RunsTable runs={runs} />}
      </Paged>
    </Page>
  );
}

function RunsTable({ runs }: { runs: Run[] }) {
  const [runName, actorName, errorText] = [useRunName(), useActorName(), useErrorText()];
  const gist = (run: Run) => (run.error ? errorText(run.error) : (waitText(run) ?? run.answer ?? ""));
  const figure = { align: "right", wideOnly: true, className: "whitespace-nowrap text-muted" } as const;
  const columns: Column<Run>[] = [
    {
      header: "Run",
      className: "w-full max-w-0",
      cell: (run) => (
        <>
          <p className="truncate">
            <Link to="/runs/$runId" params={{ runId: run.id }} className="font-medium after:absolute after:inset-0">
              {spellHidden(runName(run))}
            </Link>
            <span className="ml-2 text-xs text-muted max-md:hidden">
              {kindName(run.kind)}
              {run.parent_id && ", child run"}
            </span>
          </p>
          <p className="truncate text-xs text-muted">{excerptOf(gist(run))}</p>
        </>
      ),
    },
    { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
    { header: "For", wideOnly: true, className: "max-w-52 truncate", cell: (run) => spellHidden(actorName(run.actor)) },
    { ...figure, header: "Took", cell: (run) => hasEnded(run) && between(run.created_at, run.updated_at) },
    { ...figure, header: "Tokens", cell: ({ usage }) => tokensOf(usage) > 0 && formatCompact(tokensOf(usage)) },
    { ...figure, header: "Cost", cell: ({ usage }) => usage.cost_usd !== null && formatCost(usage.cost_usd) },
    { ...figure, header: "Started", wideOnly: false, cell: (run) => <RelativeTime at={run.created_at} /> },
  ];
  return <Table label="Runs" columns={columns} rows={runs} rowKey={({ id }) => id} />;
}
