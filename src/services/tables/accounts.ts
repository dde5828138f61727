import type { Operation } from "../operation.js";
import { getMe, logIn, logOut, resetPassword } from "../operations/accounts.js";
import { changePassword } from "../operations/accounts-password.js";
import { getOptions, register } from "../operations/accounts-register.js";
import { listAudit } from "../operations/audit.js";
import { createKey, listKeys, revokeKey } from "../operations/keys.js";
import { changeMember, listMembers, removeMember } from "../operations/members.js";
import { createInvite, listInvites, withdrawInvite } from "../operations/members-invites.js";
import type { ACCOUNT_ROUTES } from "../routes/accounts.js";

export const ACCOUNT_OPERATIONS = {
  "auth.register": register,
  "auth.login": logIn,
  "auth.logout": logOut,
  "auth.me": getMe,
  "auth.options": getOptions,
  "auth.changePassword": changePassword,
  "auth.resetPassword": resetPassword,
  "invites.create": createInvite,
  "invites.list": listInvites,
  "invites.delete": withdrawInvite,
  "members.list": listMembers,
  "members.update": changeMember,
  "members.delete": removeMember,
  "apiKeys.create": createKey,
  "apiKeys.list": listKeys,
  "apiKeys.delete": revokeKey,
  "audit.list": listAudit,
} satisfies Record<keyof typeof ACCOUNT_ROUTES, Operation>;
