import { type Actor, actorSchema, type Caller, includesRole, type Role } from "../../domain/caller.js";
import { OnceoverError } from "../../domain/errors.js";
import { check, formatProblem } from "../../domain/problems.js";

export const ADMINS: readonly Role[] = ["owner", "admin"];

export const isAdmin = ({ member }: Caller): boolean => ADMINS.includes(member.role);

export function checkIncludes({ member }: Caller, role: Role, deed: string): void {
  if (includesRole(member.role, role)) return;
  throw new OnceoverError("forbidden", `You may not ${deed}: the role ${role} has rights that ${member.role} lacks.`);
}

export function hasActingKey({ proof }: Caller): boolean {
  return proof?.kind === "api_key" && proof.can_act_as;
}

export function checkMayActAs(caller: Caller): void {
  if (caller.actor) throw new OnceoverError("forbidden", "A call made as an actor cannot name another actor.");
  if (isAdmin(caller) || hasActingKey(caller)) return;
  throw new OnceoverError("forbidden", "Naming another actor takes an admin, an owner, or a key made with can_act_as.");
}

export function checkActor(given: unknown): Actor {
  const actor = check(actorSchema, given);
  if (actor.ok) return actor.value;
  throw new OnceoverError("invalid_request", `The actor is not valid. ${actor.problems.map(formatProblem).join("\n")}`);
}
