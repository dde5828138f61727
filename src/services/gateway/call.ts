import type { Caller } from "../../domain/caller.js";
import { digest } from "../../domain/digest.js";
import { OnceoverError } from "../../domain/errors.js";
import type { Call } from "../operation.js";

/** A request from an MCP client. */
export interface GatewayCall extends Call {
  /** Present if it came through a wrapper, whose client sees only that server's tools. */
  wrapper: { name: string; id: string } | undefined;
}

export function checkRole({ actor, member }: Caller, roles: readonly string[], mayBeActor: boolean): void {
  if (actor && !mayBeActor) throw new OnceoverError("forbidden", "This is closed to an app's actors.");
  if (!roles.includes(member.role)) {
    throw new OnceoverError("forbidden", `This needs one of the roles ${roles.join(", ")}.`);
  }
}

/** Equal for requests with one key. Wrappers share a key, so their name counts too. */
export function clientOf({ caller: { workspace_id, member, actor, proof }, wrapper }: GatewayCall): string {
  const key = proof && "id" in proof ? proof.id : null;
  return digest([workspace_id, member.id, actor?.id ?? null, key, wrapper?.name ?? null]);
}
