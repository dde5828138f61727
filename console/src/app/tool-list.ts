import { useQuery } from "@tanstack/react-query";
import { api, readAll } from "./api.ts";

// Apart from lists.ts, since the inbox loads this list alone.

const TOOLS = {
  queryKey: ["tools", "every"],
  async queryFn() {
    const pages = await readAll(api.tools.list);
    return { tools: pages.flatMap(({ tools }) => tools), unavailable: pages[0]?.unavailable ?? [] };
  },
};

const AGAIN_MS = 3000;

/** It looks again while an MCP server is starting or down. */
export const useTools = () =>
  useQuery({ ...TOOLS, refetchInterval: ({ state }) => Boolean(state.data?.unavailable.length) && AGAIN_MS });

const WATCH_MS = 6000;

/** For a page that says how servers stand. Each look also finds out whether they still answer. */
export const useWatchedTools = () => useQuery({ ...TOOLS, staleTime: 0, refetchInterval: WATCH_MS });

const byName = <Tool extends { name: string }>({ tools }: { tools: Tool[] }) =>
  new Map(tools.map((tool) => [tool.name, tool]));

export const useToolsByName = () => useQuery({ ...TOOLS, staleTime: 30_000, select: byName });
