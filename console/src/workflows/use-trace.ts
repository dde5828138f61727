import { useQuery } from "@tanstack/react-query";
import { api, queryClient, type Run } from "../app/api.ts";
import { type Trace, traced } from "./model/trace.ts";

export interface Progress {
  run: Run;
  trace: Trace;
  /** The last fact that is in the trace. */
  cursor: string | undefined;
}

/** The workspace's feed tells of a change of status, but not of each node. */
const POLL_MS: Partial<Record<Run["status"], number>> = { queued: 400, running: 400, waiting: 2000 };

/** Reads the journal and not the run's events, whose stream ends at every wait. Each read adds to the last. */
export function useTrace(id: string) {
  const queryKey = ["runs", "trace", id];
  return useQuery({
    queryKey,
    refetchInterval: ({ state }) => (state.data && POLL_MS[state.data.run.status]) ?? false,
    async queryFn(): Promise<Progress> {
      // The run first: if it has ended, the journal that follows is whole.
      const run = await api.runs.get(id);
      let { trace = new Map(), cursor } = queryClient.getQueryData<Progress>(queryKey) ?? {};
      for (;;) {
        const { facts, next_cursor } = await api.runs.journal(id, { cursor });
        trace = traced(trace, facts);
        cursor = facts.at(-1)?.seq.toString() ?? cursor;
        if (!next_cursor) return { run, trace, cursor };
      }
    },
  });
}
