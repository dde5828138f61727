import { Activity } from "lucide-react";
import { api, type Run } from "../app/api.ts";
import { useAgents, useWorkflows } from "../app/lists.ts";

import { FilterBar, FilterInput, FilterSelect, type Option, useFilters } from "../ui/filters.tsx";
import { humanize } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Empty } from "../ui/states.tsx";
import { kindName, useMemberOptions } from "./names.ts";
import { RunsTable } from "./runs-table.tsx";

const FILTERS = ["status", "kind", "agent", "workflow_id", "actor", "thread_id", "parent_id"] as const;
const STATUSES = ["queued", "running", "waiting", "done", "failed", "cancelled"];
const KINDS = ["agent", "workflow", "tool", "code", "roundtable"];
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
