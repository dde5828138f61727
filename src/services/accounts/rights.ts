import { type Actor, actorSchema, type Caller, includesRole, type Role } from "../../domain/caller.js";
import { OnceoverError } from "../../domain/errors.js";
import { check, formatProblem } from "../../domain/problems.js";
import { ADMINS } from "../operation.js";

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

export function checkRole({ actor, member }: Caller, roles: readonly Role[], isOpenToActors: boolean): void {
  if (actor && !isOpenToActors) {
    throw new OnceoverError("forbidden", "This is closed to an app's actors. Call it without naming one.");
  }
  if (!roles.includes(member.role)) {
    throw new OnceoverError("forbidden", `This needs one of the roles ${roles.join(", ")}.`);
  }
}
