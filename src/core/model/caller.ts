// Who makes a request: a member of a workspace, perhaps acting for one of an app's own users.

import { z } from "zod";
import { jsonObjectSchema } from "../../lib/schemas.js";
import type { Role } from "./roles.js";

export { includesRole, lesserRole, ROLES, type Role } from "./roles.js";

export const actorSchema = z.strictObject({
  id: z.string().min(1).max(256),
  email: z.string().max(320).nullable().default(null),
  attributes: jsonObjectSchema.default({}),
});

/** Whom a run works for: a member, or an end user of the caller's own app. */
export type Actor = z.output<typeof actorSchema>;

export type GivenActor = z.input<typeof actorSchema>;

export const GROUP_NAME = /^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,63}(?<! )$/u;

export interface Member {
  id: string;
  email: string | null;
  role: Role;
  groups: string[];
}

/** What a caller proved itself with. The operator's is the server's own key, or the library. */
export type Proof =
  { kind: "operator" } | { kind: "session" | "api_key"; id: string; can_act_as: boolean; app?: string };

/** Who asks for an operation. */
export interface Caller {
  workspace_id: string;
  member: Member;
  /** Present when an app acts as one of its own users. The call then has that user's rights, and none of the member's. */
  actor?: Actor;
  proof?: Proof;
  /** The door that the request came through. */
  via: "library" | "api" | "cli" | "slack";
}

export const DEFAULT_WORKSPACE = "default";
export const DEFAULT_OWNER: Member = { id: "owner", email: null, role: "owner", groups: [] };

/** The caller of an open route. Its workspace is empty. */
export const NOBODY: Caller = {
  workspace_id: "none",
  member: { id: "nobody", email: null, role: "viewer", groups: [] },
  via: "api",
};
