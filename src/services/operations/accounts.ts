import { z } from "zod";
import { emailSchema, newPasswordSchema, passwordSchema, userSchema, workspaceSchema } from "../../domain/account.js";
import { ROLES } from "../../domain/caller.js";
import { changedEntity } from "../../domain/entity.js";
import { OnceoverError } from "../../domain/errors.js";
import { quote } from "../../domain/problems.js";
import { auditEntry } from "../accounts/audit.js";
import { hashPassword, isPassword } from "../accounts/passwords.js";
import { accountsIn, credentialsOf, nextWorkspace } from "../accounts/records.js";
import {
  authorIn,
  checkPassword,
  openSession,
  sessionsOf,
  signedIn,
  signedInSchema,
  wrongPassword,
} from "../accounts/sessions.js";
import { tokenSource } from "../accounts/tokens.js";
import { commitOnce } from "../commit-once.js";
import { noInput, operation } from "../operation.js";

export const logIn = operation({
  summary: "Log in",
  roles: ROLES,
  input: z.strictObject({
    email: emailSchema,
    password: passwordSchema,
    workspace: z.string().optional().describe("A workspace's id. Default: the first that the account joined."),
  }),
  output: signedInSchema,
  async handle(call, { email, password, workspace }) {
    const proven = await checkPassword(call, email, password);
    const id = call.ambient.newId("ses");
    const tokenOf = tokenSource(call, "session");
    const sessionId = await commitOnce(call, id, async () => {
      const account = await accountsIn(call.store).get(email);
      if (account?.body.password_hash !== proven.password_hash) throw wrongPassword();
      const { id: member_id, workspace_ids } = account.body;
      const workspace_id = workspace_ids.find((one) => one === (workspace ?? one));
      if (workspace_id === undefined) {
        const which = workspace === undefined ? "any workspace" : `the workspace ${quote(workspace)}`;
        throw new OnceoverError("forbidden", `This account is not a member of ${which}. Ask for an invite.`, {
          workspace_ids,
        });
      }
      const { put, remove } = await openSession(call, tokenOf(id), { id, workspace_id, member_id });
      // The account moves too, so that a reset or a removal at the same moment cannot miss this session.
      return {
        put: [...put, changedEntity(account, account.body)],
        remove,
        author: authorIn(workspace_id, proven, call),
      };
    });
    return signedIn(call, tokenOf(sessionId));
  },
});

export const logOut = operation({
  summary: "End this session",
  roles: ROLES,
  input: noInput,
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
});

export const getMe = operation({
  summary: "Say who is calling, and with what role",
  roles: ROLES,
  input: noInput,
  output: z.object({ user: userSchema, workspace: workspaceSchema, workspaces: z.array(workspaceSchema) }),
  async handle({ caller: { workspace_id, member, proof }, store }) {
    const workspaceOf = async (id: string) => (await nextWorkspace(store, id)).body;
    // A key belongs to one workspace, and is not told of its maker's others.
    const account = proof?.kind === "session" ? await accountsIn(store).get(member.email ?? "") : undefined;
    const workspaces = await Promise.all((account?.body.workspace_ids ?? [workspace_id]).map(workspaceOf));
    return { user: member, workspace: await workspaceOf(workspace_id), workspaces };
  },
});

export const resetPassword = operation({
  summary: "Set an account's password and end its sessions (the server's own key only)",
  roles: ["owner"],
  input: z.strictObject({ email: emailSchema, password: newPasswordSchema }),
  output: z.object({ id: z.string(), email: z.string() }),
  async handle(call, { email, password }) {
    const { accounts, caller, store } = call;
    // An account may be in several workspaces, so no one workspace's owner has a say over it.
    if (caller.proof?.kind !== "operator") {
      throw new OnceoverError(
        "forbidden",
        'This takes the server\'s own key. Run "onceover password" beside its data.',
      );
    }
    const needAccount = async () => {
      const account = await accountsIn(store).get(email);
      if (account) return account;
      throw new OnceoverError("not_found", `There is no account with the email ${quote(email)}. Check it.`);
    };
    const { id } = (await needAccount()).body;
    const password_hash = await hashPassword(password, accounts.passwordCost);
    await commitOnce(call, id, async () => {
      const account = await needAccount();
      const event = { operation: call.name, target: id, details: { email } };
      const notices = account.body.workspace_ids
        .filter((workspace_id) => workspace_id !== caller.workspace_id)
        .map((workspace_id) => auditEntry(call, { ...caller, workspace_id }, event));
      const changed = changedEntity(account, { ...account.body, password_hash });
      return { put: [changed, ...notices], remove: await sessionsOf(call, id) };
    });
    // No fingerprint covers a password, so a repeat with another one is caught here.
    if (
      call.request &&
      !(await isPassword(password, (await needAccount()).body.password_hash, accounts.passwordCost))
    ) {
      throw new OnceoverError(
        "idempotency_conflict",
        "This Idempotency-Key was used for another password. Use a new key.",
      );
    }
    return { id, email };
  },
});
