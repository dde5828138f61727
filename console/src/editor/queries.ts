import { useQuery } from "@tanstack/react-query";
import { api, readAll } from "../app/api.ts";
import { useTools } from "../app/tool-list.ts";

export type Whose = "secrets" | "mySecrets";

export function useSecrets(whose: Whose) {
  return useQuery({
    queryKey: ["secrets", whose],
    queryFn: async () => (await readAll(api[whose].list)).flatMap(({ secrets }) => secrets),
  });
}

export const useToolNames = () => useTools().data?.tools.map(({ name }) => name) ?? [];

export function useMcpServers() {
  return useQuery({
    queryKey: ["mcp-servers", "every"],
    queryFn: async () => (await readAll(api.mcpServers.list)).flatMap(({ mcp_servers }) => mcp_servers),
  });
}

export function useProviders() {
  return useQuery({
    queryKey: ["providers", "every"],
    queryFn: async () => (await readAll(api.providers.list)).flatMap(({ providers }) => providers),
  });
}

export function useRunners() {
  return useQuery({
    queryKey: ["runners"],
    async queryFn() {
      const pages = await readAll(api.runners.list);
      const { plugins = [], broken = [] } = pages[0] ?? {};
      return { runners: pages.flatMap(({ runners }) => runners), plugins, broken };
    },
  });
}
