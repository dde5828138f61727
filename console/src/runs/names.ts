import type { Run } from "../app/api.ts";
import { useRoundtables, useWorkflows } from "../app/lists.ts";
import { useFormerMembers, useMembers, useNames } from "../app/me.ts";
import { titleOf } from "../roundtables/table.ts";
import type { Option } from "../ui/filters.tsx";
import { humanize } from "../ui/format.ts";

export function useMemberOptions(): Option[] {
  const { data = [] } = useMembers();
  const former = useFormerMembers();
  return [
    ...[...data, ...former].filter(({ id }) => id !== "owner").map(({ id, email }): Option => [id, email]),
    ["owner", "the owner"],
  ];
}

export const kindName = (kind: string) => (kind === "tool" ? "Tool call" : humanize(kind));

type Named = Pick<Run, "kind"> & Partial<Pick<Run, "agent" | "tool" | "workflow_id" | "roundtable_id">>;

/** What a run runs. A kind that names nothing goes by the kind itself. */
export function useRunName(): (run: Named) => string {
  const { data: workflows } = useWorkflows();
  const { data: tables } = useRoundtables();
  return ({ kind, agent, tool, workflow_id, roundtable_id }) => {
    const table = tables?.find(({ id }) => id === roundtable_id);
    const workflow = workflows?.find(({ id }) => id === workflow_id);
    return agent ?? tool ?? workflow?.name ?? workflow_id ?? (table ? titleOf(table) : `${kindName(kind)} run`);
  };
}

export function useActorName(): (actor: Run["actor"]) => string {
  const nameOf = useNames();
  return ({ id, email }) => email ?? (id.startsWith("trigger:") ? "a trigger" : nameOf(id));
}

export const isWorking = ({ status }: Pick<Run, "status">) => status === "queued" || status === "running";
export const hasEnded = (run: Pick<Run, "status">) => !isWorking(run) && run.status !== "waiting";
