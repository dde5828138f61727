import { useQuery } from "@tanstack/react-query";
import { createContext, use } from "react";
import { api, type Reply, type Role } from "./api.ts";

export type Me = Reply<typeof api.auth.me>;

export const ADMINS: Role[] = ["owner", "admin"];
export const BUILDERS: Role[] = [...ADMINS, "builder"];
export const STARTERS: Role[] = [...BUILDERS, "caller"];
export const READERS: Role[] = [...BUILDERS, "approver", "viewer"];

export const MeContext = createContext<Me | null>(null);

/** Who is signed in. Every page inside the shell has it. */
export const useMe = () => use(MeContext) as Me;

export function useHasRole(roles: readonly Role[]): boolean {
  return roles.includes(useMe().user.role);
}

/** Turns a member's id, or `actor:` and an id, into what a person would call them. */
export function useNames(): (id: string) => string {
  const { user } = useMe();
  const { data: emails } = useQuery({
    queryKey: ["members", "emails"],
    enabled: READERS.includes(user.role),
    staleTime: 60_000,
    async queryFn() {
      const found = new Map<string, string>();
      let cursor: string | undefined;
      do {
        const page = await api.members.list({ cursor });
        for (const { id, email } of page.members) found.set(id, email);
        cursor = page.next_cursor ?? undefined;
      } while (cursor);
      return found;
    },
  });
  return (id) =>
    emails?.get(id) ??
    (id === user.id ? user.email : null) ??
    (id === "owner" ? "the owner" : id.replace(/^actor:/, ""));
}
