import { useMutation, useQuery } from "@tanstack/react-query";
import { api, type Reply, refresh } from "../app/api.ts";

/** An approval, with its `review` if that was asked for. */
export type Reviewed = Reply<typeof api.approvals.get>;
export type Choice = Parameters<typeof api.approvals.decide>[1];
type Tool = Reply<typeof api.tools.list>["tools"][number];

/** A vote that leaves an approval pending is no event, so those that take several are read now and then. */
export function votePollMs(approvals: (Reviewed | undefined)[]): number | false {
  const votesNeeded = (one?: Reviewed) => one?.review?.asks.reduce((sum, { quorum }) => sum + quorum, 0) ?? 0;
  return approvals.some((one) => one?.status === "pending" && votesNeeded(one) > 1) && 4000;
}

export function useApproval(id: string, enabled = true) {
  return useQuery({
    queryKey: ["approvals", "reviewed", id],
    queryFn: () => api.approvals.get(id, { include: "review" }),
    enabled,
    refetchInterval: ({ state }) => votePollMs([state.data]),
  });
}

export function useAction(id: string | null) {
  return useQuery({ queryKey: ["actions", "plain", id], queryFn: () => api.actions.get(id ?? ""), enabled: !!id });
}

export function useTools() {
  return useQuery({
    queryKey: ["tools", "by name"],
    staleTime: 30_000,
    async queryFn() {
      const byName = new Map<string, Tool>();
      let cursor: string | undefined;
      do {
        const page = await api.tools.list({ cursor });
        for (const tool of page.tools) byName.set(tool.name, tool);
        cursor = page.next_cursor ?? undefined;
      } while (cursor);
      return byName;
    },
  });
}

/** A refusal is followed by a fresh read too: it often means that someone else was first. */
export function useChange<Input, Result>(mutationFn: (input: Input) => Promise<Result>) {
  return useMutation({ mutationFn, onSettled: () => void refresh("approvals", "actions", "runs", "grants") });
}

export const useDecide = (id: string) => useChange((choice: Choice) => api.approvals.decide(id, choice));

/** What each of an approval's dialogs is given. */
export interface DecisionProps {
  approval: Reviewed;
  decide: ReturnType<typeof useDecide>;
  onClose(): void;
}
