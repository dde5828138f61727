import { useQuery } from "@tanstack/react-query";
import { api } from "../app/api.ts";
import { READERS, useHasRole } from "../app/me.ts";
import { readAll } from "../runs/names.ts";

export function useMembers() {
  return useQuery({
    queryKey: ["members", "every"],
    enabled: useHasRole(READERS),
    queryFn: async () => (await readAll(api.members.list)).flatMap(({ members }) => members),
  });
}
