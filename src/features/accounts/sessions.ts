import { z } from "zod";
import { auditEntry, commitOnce, type EntityRows } from "../../api/commit-once.js";
import { type Call, operation } from "../../api/operation.js";
import { type Caller, DEFAULT_WORKSPACE, ROLES } from "../../core/model/caller.js";
import type { Rows } from "../../core/model/change.js";
import { changedEntity, type Entity } from "../../core/model/entity.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import { timeSchema } from "../../lib/schemas.js";
import {
  type Account,
  type Credential,
  emailSchema,
  newPasswordSchema,
  passwordSchema,
  signupSchema,
  userSchema,
  workspaceSchema,
} from "./contract.js";
import {
  accountsIn,
  credentialsIn,
  credentialsOf,
  hasExpired,
  membersOf,
  newCredential,
  nextWorkspace,
  tokenSource,
} from "./directory.js";
import { hashPassword, isPassword } from "./passwords.js";

const replySchema = z.object({ id: z.string(), email: z.string() });

const SESSION_MS = 14 * 86_400_000;

export const signedInSchema = z.object({
  access_token: z.string(),
  expires_at: timeSchema,
  user: userSchema,
  workspace: workspaceSchema,
});

/** Not a 401, which a client would take for the end of its session. */
const notCurrent = () =>
  new OnceoverError("forbidden", "The current password is wrong.", {
    problems: [{ path: "current_password", message: "This is not your current password." }],
  });

const anotherPassword = () =>
  new OnceoverError("idempotency_conflict", "This Idempotency-Key was used for another password. Use a new key.");

export const sessionOperations = {
  "auth.login": operation("POST", "/v1/auth/login", {
    summary: "Log in",
    open: true,
    uses: ["accounts", "catalogue", "commit", "store"],
    roles: ROLES,
    input: z.strictObject({
      email: emailSchema,
      password: passwordSchema,
      workspace: z.string().optional().describe("A workspace's id. Default: the first that the account joined."),
    }),
    output: signedInSchema,
    async handle(call, { email, password, workspace }) {
      checkPasswordsAreOn(call);
      const proven = await checkPassword(call, email, password);
      const id = call.ambient.newId("ses");
      const tokenOf = tokenSource(call, "session");
      const sessionId = await commitOnce(call, id, async () => {
        const account = await accountsIn(call.store).get(email);
        if (!account || account.body.password_hash !== proven.password_hash) throw wrongPassword();
        const { id: member_id, workspace_ids } = account.body;
        const wanted = workspace_ids.filter((one) => one === (workspace ?? one));
        const barred = (await mustUseOidc(call, member_id)) ? DEFAULT_WORKSPACE : undefined;
        const workspace_id = wanted.find((one) => one !== barred);
        if (workspace_id === undefined && wanted.length > 0) {
          throw new OnceoverError("forbidden", "This account now uses single sign-on. Sign in that way.");
        }
        if (workspace_id === undefined) {
          const which = workspace === undefined ? "any workspace" : `the workspace ${quote(workspace)}`;
          throw new OnceoverError("forbidden", `This account is not a member of ${which}. Ask for an invite.`, {
            workspace_ids,
          });
        }
        const { put, remove } = await openSession(call, tokenOf(id), { id, workspace_id, member_id });
        const author = authorIn(workspace_id, proven, call);
        // The account moves too, so that a reset or a removal at the same moment cannot miss this session.
        return { put: [...put, changedEntity(account, account.body)], remove, author };
      });
      return signedIn(call, tokenOf(sessionId));
    },
  }),
  "auth.logout": operation("POST", "/v1/auth/logout", {
    summary: "End this session",
    uses: ["commit", "store"],
    roles: ROLES,
    output: z.object({ logged_out: z.literal(true) }),
    async handle(call) {
      const { workspace_id, member, proof } = call.caller;
      if (proof?.kind !== "session") {
        throw new OnceoverError("invalid_request", "Only a session can log out. To end an API key, delete it.");
      }
      await commitOnce(call, proof.id, async () => ({
        remove: await credentialsOf(call.store, workspace_id, member.id, proof.id),
      }));
      return { logged_out: true as const };
    },
  }),
  "auth.me": operation("GET", "/v1/auth/me", {
    summary: "Say who is calling, and with what role",
    uses: ["accounts", "store"],
    roles: ROLES,
    output: z.object({
      user: userSchema,
      workspace: workspaceSchema,
      workspaces: z.array(workspaceSchema),
      is_oidc: z.literal(true).optional().describe("They sign in only with single sign-on."),
    }),
    async handle(call) {
      const { store } = call;
      const { workspace_id, member, proof } = call.caller;
      const workspaceOf = async (id: string) => (await nextWorkspace(store, id)).body;
      // A key belongs to one workspace, and is not told of its maker's others.
      const account = proof?.kind === "session" ? await accountsIn(store).get(member.email ?? "") : undefined;
      const workspaces = await Promise.all((account?.body.workspace_ids ?? [workspace_id]).map(workspaceOf));
      const isOidc = workspace_id === DEFAULT_WORKSPACE && (await mustUseOidc(call, member.id));
      return {
        user: member,
        workspace: await workspaceOf(workspace_id),
        workspaces,
        ...(isOidc && { is_oidc: true as const }),
      };
    },
  }),
  "auth.options": operation("GET", "/v1/auth/options", {
    summary: "Say how people sign in, and whether registering takes an invite",
    open: true,
    uses: ["accounts"],
    roles: ROLES,
    output: z.object({
      signup: signupSchema,
      passwords: z.boolean(),
      oidc: z.boolean(),
      is_set_up: z.boolean().describe("The setup link has been used."),
    }),
    handle: async ({ accounts }) => ({
      signup: accounts.signup,
      passwords: accounts.allowsPasswords,
      oidc: accounts.oidc !== undefined,
      is_set_up: (await accounts.setupToken()) === undefined,
    }),
  }),
  "auth.changePassword": operation("POST", "/v1/auth/password", {
    summary: "Change your own password, and end your other sessions",
    uses: ["accounts", "commit", "store"],
    roles: ROLES,
    input: z.strictObject({ current_password: passwordSchema, password: newPasswordSchema }),
    output: replySchema,
    async handle(call, { current_password, password }) {
      checkPasswordsAreOn(call);
      const { accounts, caller, store } = call;
      const { id, email } = caller.member;
      const { proof } = caller;
      if (proof?.kind !== "session" || email === null) {
        throw new OnceoverError("forbidden", "A key cannot change a password. Log in with the current one first.");
      }
      let proven: Account | undefined;
      let password_hash: string | undefined;
      await commitOnce(call, id, async () => {
        proven ??= await checkPassword(call, email, current_password, notCurrent);
        password_hash ??= await hashPassword(password, accounts.passwordCost);
        const account = await accountsIn(store).get(email);
        if (!account || account.body.password_hash !== proven.password_hash) throw notCurrent();
        return {
          ...withPassword(call, account, password_hash, {}),
          remove: (await sessionsOf(call, id)).filter(({ body }) => body.id !== proof.id),
        };
      });
      // No fingerprint covers a password, so a repeat has yet to show that it asks for the same one.
      if (call.request) await checkPassword(call, email, password, anotherPassword);
      return { id, email };
    },
  }),
  "auth.resetPassword": operation("POST", "/v1/auth/reset-password", {
    summary: "Set an account's password and end its sessions (the server's own key only)",
    uses: ["accounts", "commit", "store"],
    roles: ["owner"],
    input: z.strictObject({ email: emailSchema, password: newPasswordSchema }),
    output: replySchema,
    async handle(call, { email, password }) {
      const { passwordCost } = call.accounts;
      // An account may be in several workspaces, so no one workspace's owner has a say over it.
      if (call.caller.proof?.kind !== "operator") {
        throw new OnceoverError(
          "forbidden",
          `This takes the server's own key. Run "onceover password" beside its data.`,
        );
      }
      const { id } = (await needAccount(call, email)).body;
      const password_hash = await hashPassword(password, passwordCost);
      await commitOnce(call, id, async () => {
        const { put = [], ...rows } = withPassword(call, await needAccount(call, email), password_hash, { email });
        return { ...rows, put: [...put, ...(await unlinked(call, id))], remove: await sessionsOf(call, id) };
      });
      // No fingerprint covers a password, so a repeat with another one is caught here.
      const stored = call.request && (await needAccount(call, email)).body.password_hash;
      if (stored && !(await isPassword(password, stored, passwordCost))) throw anotherPassword();
      return { id, email };
    },
  }),
};

export function checkPasswordsAreOn({ accounts }: Call<"accounts">): void {
  if (accounts.allowsPasswords) return;
  throw new OnceoverError("forbidden", "Passwords are turned off on this server. Use single sign-on, or an API key.");
}

/**
 * A password would let a member keep groups that the provider has taken away. Only an owner keeps theirs, for when the
 * provider is down. One that was set outside the workspace never counts: anyone may have registered that email.
 */
async function mustUseOidc({ accounts, store }: Call<"accounts" | "store">, id: string): Promise<boolean> {
  const member = (await membersOf(store, DEFAULT_WORKSPACE).get(id))?.body;
  if (!member?.oidc) return false;
  return (
    !accounts.allowsPasswords || !member.oidc.had_password || (accounts.oidc !== undefined && member.role !== "owner")
  );
}

/** Frees a member from their subject, so that a lost provider does not lose the account. */
async function unlinked({ store }: Call<"store">, id: string): Promise<Entity[]> {
  const member = await membersOf(store, DEFAULT_WORKSPACE).get(id);
  if (!member?.body.oidc) return [];
  const { oidc: _link, ...body } = member.body;
  return [changedEntity(member, body, { parent: null })];
}

async function needAccount({ store }: Call<"store">, email: string): Promise<Entity<Account>> {
  const account = await accountsIn(store).get(email);
  if (account) return account;
  throw new OnceoverError("not_found", `There is no account with the email ${quote(email)}. Check it.`);
}

/** The changed account, and an entry for the audit log of each of its other workspaces. */
function withPassword(call: Call, account: Entity<Account>, password_hash: string, details: JsonObject): Rows {
  const event = { operation: call.name, target: account.body.id, details };
  const audit = account.body.workspace_ids
    .filter((workspace_id) => workspace_id !== call.caller.workspace_id)
    .map((workspace_id) => auditEntry(call, { ...call.caller, workspace_id }, event));
  return { put: [changedEntity(account, { ...account.body, password_hash })], audit };
}

const wrongPassword = () => new OnceoverError("unauthorized", "The email or the password is wrong.");

/** The account, if this is its password. An unknown email is treated just as a wrong password is. */
export async function checkPassword(
  call: Call<"accounts" | "commit" | "store">,
  email: string,
  password: string,
  refusal = wrongPassword,
): Promise<Account> {
  const { accounts, store, address } = call;
  const account = (await accountsIn(store).get(email))?.body;
  const isRight = await accounts.signIns.attempt(email, address, () =>
    isPassword(password, account?.password_hash, accounts.passwordCost),
  );
  if (account && isRight) return account;
  // Not awaited, or the reply would be slower for an email that has an account.
  if (account) logFailure(call, account).catch(() => call.ambient.log.warn({}, "A failed sign-in was not audited"));
  throw refusal();
}

async function logFailure(call: Call<"commit">, account: Account): Promise<void> {
  const event = { operation: "auth.login_failed", target: account.id, details: { address: call.address ?? null } };
  const audit = account.workspace_ids.map((id) => auditEntry(call, authorIn(id, account, call), event));
  if (audit.length > 0) await call.commit({ workspace_id: call.caller.workspace_id, audit });
}

/** Names an account in a workspace's audit log. */
export function authorIn(workspace_id: string, { id, email }: Account, { caller }: Call): Caller {
  return { workspace_id, member: { id, email, role: "viewer", groups: [] }, via: caller.via };
}

async function sessionsOf({ store }: Call<"store">, accountId: string) {
  return (await credentialsIn(store).list({ parent: accountId })).filter(({ body }) => body.kind === "session");
}

/** Opens a session, and clears away the account's expired ones. */
export async function openSession(
  call: Call<"store">,
  token: string,
  session: Pick<Credential, "id" | "workspace_id" | "member_id" | "key_hash" | "is_oidc">,
  lastsMs = SESSION_MS,
): Promise<EntityRows> {
  const nowMs = call.ambient.clock.now();
  const rights = { role: "owner", can_act_as: false } as const;
  return {
    put: [newCredential(call, token, { kind: "session", ...session, ...rights, expires_at_ms: nowMs + lastsMs })],
    remove: (await sessionsOf(call, session.member_id)).filter(({ body }) => hasExpired(body, nowMs)),
  };
}

export async function signedIn(
  { accounts, store }: Call<"accounts" | "store">,
  token: string,
): Promise<z.output<typeof signedInSchema>> {
  const { caller, expiresAtMs } = await accounts.credentials.identify(token);
  const workspace = (await nextWorkspace(store, caller.workspace_id)).body;
  return { access_token: token, expires_at: isoTime(expiresAtMs ?? 0), user: caller.member, workspace };
}
