import { z } from "zod";
import { GROUP_NAME, ROLES, type Role } from "../../core/model/caller.js";
import { timeSchema } from "../../lib/schemas.js";

export const signupSchema = z.enum(["invite", "open"]);
export type Signup = z.output<typeof signupSchema>;

export const roleSchema = z.enum(ROLES);

export const emailSchema = z
  .string()
  .trim()
  .toLowerCase()
  .max(320)
  .regex(z.regexes.html5Email, "expected an email address, such as ann@example.com");

export const passwordSchema = z.string().max(1024);
export const newPasswordSchema = passwordSchema.min(8, "expected 8 characters or more");

export const groupsSchema = z
  .array(z.string().regex(GROUP_NAME, 'expected a name such as "finance", with no colon and no space around it'))
  .max(100);

/** Stored under its email. Its `id` is also its id as a member, in every workspace. */
export interface Account {
  id: string;
  email: string;
  /** Absent if single sign-on made it. */
  password_hash?: string;
  /** In the order joined. */
  workspace_ids: string[];
}

export const workspaceSchema = z.object({ id: z.string(), name: z.string() });
export type Workspace = z.output<typeof workspaceSchema>;

export const userSchema = z.object({
  id: z.string(),
  email: z.string().nullable(),
  role: roleSchema,
  groups: z.array(z.string()),
});

export const memberSchema = userSchema.extend({
  email: z.string(),
  created_at: timeSchema,
  oidc: z
    .object({
      issuer: z.string(),
      subject: z.string(),
      had_password: z.boolean().describe("They were a member with a password before."),
    })
    .optional()
    .describe("Who they are at the provider, once they have used single sign-on."),
  is_suspended: z
    .literal(true)
    .optional()
    .describe("The provider no longer gives them a role, so they have no access."),
});
export type StoredMember = z.output<typeof memberSchema>;

export const apiKeySchema = z.object({
  id: z.string(),
  name: z.string(),
  role: roleSchema,
  can_act_as: z.boolean(),
  app: z.string().optional().describe("The guarded app that it was made for."),
  member_id: z.string(),
  created_at: timeSchema,
});
export type ApiKey = z.output<typeof apiKeySchema>;

export const inviteSchema = z.object({
  id: z.string(),
  email: z.string(),
  role: roleSchema,
  groups: z.array(z.string()),
  /** Who made it. */
  member_id: z.string(),
  created_at: timeSchema,
  expires_at: timeSchema,
});
export type Invite = z.output<typeof inviteSchema>;

/** What a token stands for. It is stored under the token's hash, and listed under its member. */
export interface Credential {
  kind: "session" | "api_key" | "invite";
  /** Of the session, key or invite. */
  id: string;
  workspace_id: string;
  member_id: string;
  /** The most that it may do. */
  role: Role;
  can_act_as: boolean;
  app?: string;
  expires_at_ms: number | null;
  /** Of the key whose link opened this session. The session has that key's rights, and ends with it. */
  key_hash?: string;
  /** Single sign-on opened this session. */
  is_oidc?: true;
}

/** Stands in for an email that the provider has not verified. No mail reaches it, and no rule means it. */
export const UNVERIFIED_DOMAIN = "@unverified.invalid";

/** Why a single sign-on failed. The console has the words for each. */
export type OidcRefusal = "expired" | "denied" | "provider" | "no_role" | "no_invite" | "bad_invite" | "email_taken";
