import { z } from "zod";
import { jsonObjectSchema } from "./schemas.js";

export const ROLES = ["owner", "admin", "builder", "approver", "caller", "viewer"] as const;
export type Role = (typeof ROLES)[number];

export const actorSchema = z.strictObject({
  id: z.string().min(1).max(256),
  email: z.string().max(320).nullable().default(null),
  attributes: jsonObjectSchema.default({}),
});

/** Whom a run works for: a member, or an end user of the caller's own app. */
export type Actor = z.output<typeof actorSchema>;

export interface Member {
  id: string;
  email: string | null;
  role: Role;
  groups: string[];
}

/** Who asks for an operation. */
export interface Caller {
  workspace_id: string;
  member: Member;
  /** Present when an app acts as one of its own users. The call then has that user's rights, and none of the member's. */
  actor?: Actor;
  /** The door that the request came through. */
  via: "library" | "api";
}

export const DEFAULT_WORKSPACE = "default";
export const DEFAULT_OWNER: Member = { id: "owner", email: null, role: "owner", groups: [] };

/** The caller of an open route. Its workspace holds nothing. */
export const NOBODY: Caller = {
  workspace_id: "none",
  member: { id: "nobody", email: null, role: "viewer", groups: [] },
  via: "api",
};
