import { useQuery } from "@tanstack/react-query";
import { api, readAll } from "./api.ts";
import { READERS, useHasRole } from "./me.ts";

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

export function useRoundtables() {
  return useQuery({
    queryKey: ["roundtables", "every"],
    staleTime: 60_000,
    queryFn: async () => (await readAll(api.roundtables.list)).flatMap(({ roundtables }) => roundtables),
  });
}

const TOOLS = {
  queryKey: ["tools", "every"],
  async queryFn() {
    const pages = await readAll(api.tools.list);
    return { tools: pages.flatMap(({ tools }) => tools), unavailable: pages[0]?.unavailable ?? [] };
  },
};

export const useTools = () => useQuery(TOOLS);

const byName = <Tool extends { name: string }>({ tools }: { tools: Tool[] }) =>
  new Map(tools.map((tool) => [tool.name, tool]));

export const useToolsByName = () => useQuery({ ...TOOLS, staleTime: 30_000, select: byName });
