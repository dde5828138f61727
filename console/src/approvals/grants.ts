import { useQuery } from "@tanstack/react-query";
import { api, readAll } from "../app/api.ts";

/** The feed tells of neither a grant's revocation nor its expiry. */
const ASK_EVERY_MS = 5000;

/** The grants that are in force. */
export const useGrants = (enabled = true) =>
  useQuery({
    queryKey: ["grants", "every"],
    queryFn: async () => (await readAll(api.grants.list)).flatMap(({ grants }) => grants),
    refetchInterval: ASK_EVERY_MS,
    enabled,
  });
