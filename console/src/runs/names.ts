import { useQuery } from "@tanstack/react-query";
import { api, type Run } from "../app/api.ts";
import { READERS, useHasRole, useNames } from "../app/me.ts";
import type { Option } from "../ui/filters.tsx";
import { humanize } from "../ui/format.ts";

/** For lists that people write by hand, and that are therefore short. */
export async function readAll<Page extends { next_cursor: string | null }>(
  read: (page: { cursor?: string }) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await read({})];
  for (let cursor = pages[0]?.next_cursor; cursor; cursor = pages.at(-1)?.next_cursor) {
    pages.push(await read({ cursor }));
  }
  return pages;
}

export function useAgents() {
  return useQuery({
    queryKey: ["agents", "every"],
    queryFn: async () => (await readAll(api.agents.list)).flatMap(({ agents }) => agents),
  });
}

/** The role `caller` may not list them. */
export function useWorkflows() {
  const mayList = useHasRole(READERS);
  return useQuery({
    queryKey: ["workflows", "every"],
    queryFn: async () => (mayList ? (await api.workflows.all()).workflows : []),
  });
}

export function useMemberOptions(): Option[] {
  const { data = [] } = useQuery({
    queryKey: ["members", "every"],
    enabled: useHasRole(READERS),
    queryFn: async () => (await readAll(api.members.list)).flatMap(({ members }) => members),
  });
  return [
    ...data.filter(({ id }) => id !== "owner").map(({ id, email }): Option => [id, email]),
    ["owner", "the owner"],
  ];
}

export const kindName = (kind: string) => (kind === "tool" ? "Tool call" : humanize(kind));

type Named = Pick<Run, "kind"> & Partial<Pick<Run, "agent" | "tool" | "workflow_id" | "roundtable_id">>;

/** What a run runs. A kind that names nothing goes by the kind itself. */
export function useRunName(): (run: Named) => string {
  const { data: workflows } = useWorkflows();
  const { data: tables } = useQuery({
    queryKey: ["roundtables", "every"],
    staleTime: 60_000,
    queryFn: async () => (await readAll(api.roundtables.list)).flatMap(({ roundtables }) => roundtables),
  });
  const nameIn = (all: { id: string; name?: string }[] | undefined, id: string | null | undefined) =>
    all?.find((one) => one.id === id)?.name ?? id;
  return ({ kind, agent, tool, workflow_id, roundtable_id }) =>
    agent ?? tool ?? nameIn(workflows, workflow_id) ?? nameIn(tables, roundtable_id) ?? `${kindName(kind)} run`;
}

export function useActorName(): (actor: Run["actor"]) => string {
  const nameOf = useNames();
  return ({ id, email }) => email ?? (id.startsWith("trigger:") ? "a trigger" : nameOf(id));
}

export const isWorking = ({ status }: Pick<Run, "status">) => status === "queued" || status === "running";
export const hasEnded = (run: Pick<Run, "status">) => !isWorking(run) && run.status !== "waiting";
