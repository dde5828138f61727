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
