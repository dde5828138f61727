import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { api, type JsonObject, type Reply, readAll, stringifyJson } from "../app/api.ts";
import { pathOfPointer } from "../editor/text.ts";
import { nodeTypesOf, stateSlotSchemaOf } from "./model/node-types.ts";
import type { Problem } from "./problems.ts";

export type Found = Reply<typeof api.workflows.find>;
export type Summary = Omit<Found, "executable">;
export type Project = Reply<typeof api.projects.get>;
export type Shapes = ReturnType<typeof shapesOf>;

const shapesOf = (schema: JsonObject) => ({ types: nodeTypesOf(schema), slot: stateSlotSchemaOf(schema) });

export function useShapes() {
  return useQuery({
    queryKey: ["workflow-schema"],
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: async () => shapesOf((await api.workflows.schema()).schema),
  });
}

export function useProjects() {
  return useQuery({
    queryKey: ["workflows", "projects"],
    queryFn: async () => (await readAll(api.projects.list)).flatMap(({ projects }) => projects),
  });
}

const PAUSE_MS = 300;

/** The server's verdict, asked for whenever typing pauses. */
export function useCheck(document: JsonObject, enabled: boolean) {
  const [settled, setSettled] = useState(document);
  useEffect(() => {
    const timer = setTimeout(setSettled, PAUSE_MS, document);
    return () => clearTimeout(timer);
  }, [document]);
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ["workflow-check", useMemo(() => stringifyJson(settled), [settled])],
    enabled,
    gcTime: 0,
    placeholderData: keepPreviousData,
    queryFn: ({ signal }) => api.workflows.check({ executable: settled }, { signal }),
  });
  const problems: Problem[] = useMemo(
    () => (data?.problems ?? []).map(({ pointer, message }) => ({ path: pathOfPointer(pointer), message })),
    [data],
  );
  return { problems, error, isCurrent: !!data && !isPlaceholderData && settled === document };
}
