import { useQuery } from "@tanstack/react-query";
import { createContext, use, useMemo } from "react";
import { api, type Reply, type Role, readAll } from "./api.ts";

export type Me = Reply<typeof api.auth.me>;

export const ADMINS: Role[] = ["owner", "admin"];
export const BUILDERS: Role[] = [...ADMINS, "builder"];
export const APPROVERS: Role[] = [...ADMINS, "approver"];
export const STARTERS: Role[] = [...BUILDERS, "caller"];
export const READERS: Role[] = [...BUILDERS, "approver", "viewer"];

export const MeContext = createContext<Me | null>(null);

/** Who is signed in. Every page inside the shell has it. */
export const useMe = () => use(MeContext) as Me;

export function useHasRole(roles: readonly Role[]): boolean {
  return roles.includes(useMe().user.role);
}

/** How people sign in to this server. */
export const useAuthOptions = () => useQuery({ queryKey: ["auth-options"], queryFn: () => api.auth.options() });

export function useMembers() {
  return useQuery({
    queryKey: ["members", "every"],
    enabled: useHasRole(READERS),
    staleTime: 60_000,
    queryFn: async () => (await readAll(api.members.list)).flatMap(({ members }) => members),
  });
}

/** Those who were removed, and have not come back. Their ids are still on what they did. */
export function useFormerMembers(): { id: string; email: string }[] {
  const { data: members } = useMembers();
  const { data: removed = [] } = useQuery({
    queryKey: ["members", "former"],
    enabled: useHasRole(READERS),
    staleTime: 60_000,
    queryFn: async () => (await readAll(api.formerMembers.list)).flatMap(({ members }) => members),
  });
  return useMemo(() => {
    const byId = new Map(removed.map((one) => [one.id, one]));
    for (const { id } of members ?? []) byId.delete(id);
    return [...byId.values()];
  }, [removed, members]);
}

/** Turns a member's id, or `actor:` and an id, into what a person would call them. */
export function useNames(): (id: string) => string {
  const { user } = useMe();
  const { data: members } = useMembers();
  const former = useFormerMembers();
  return (id) =>
    members?.find((member) => member.id === id)?.email ??
    former.find((member) => member.id === id && id !== "owner")?.email ??
    (id === user.id ? user.email : null) ??
    (id === "owner" ? "the owner" : id.replace(/^actor:/, ""));
}
