import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import { type Call, operation } from "../../api/operation.js";
import { DEFAULT_OWNER, DEFAULT_WORKSPACE, includesRole, ROLES, type Role } from "../../core/model/caller.js";
import { changedEntity, type Entity } from "../../core/model/entity.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { type Account, emailSchema, newPasswordSchema } from "./contract.js";
import {
  accountsIn,
  credentialsIn,
  findMember,
  hasExpired,
  hashToken,
  invitesOf,
  membersOf,
  nextWorkspace,
  SETUP_USED,
  setupIn,
  tokenSource,
  workspaceShelf,
} from "./directory.js";
import { hashPassword } from "./passwords.js";
import { authorIn, checkPassword, checkPasswordsAreOn, openSession, signedIn, signedInSchema } from "./sessions.js";

const inputSchema = z.strictObject({
  email: emailSchema,
  password: newPasswordSchema.describe("For an email that has an account, that account's password."),
  invite: z.string().trim().max(200).optional().describe("An invite's token, or the first start's setup token."),
});
type Input = z.output<typeof inputSchema>;

export const register = operation("POST", "/v1/auth/register", {
  summary: "Make an account, or join a workspace by invite, and log in",
  open: true,
  uses: ["accounts", "catalogue", "commit", "store"],
  roles: ROLES,
  input: inputSchema,
  output: signedInSchema,
  creates: true,
  async handle(call, input) {
    checkPasswordsAreOn(call);
    const { ambient, store } = call;
    if (input.invite === undefined) call.accounts.rates.countSignUp(call.address);
    const id = ambient.newId("ses");
    const tokenOf = tokenSource(call, "session");
    const accountFor = accountSource(call, input);
    const sessionId = await commitOnce(call, id, async () => {
      const admission = await admit(call, input.email, input.invite);
      const { workspace_id, role, groups } = admission;
      const account = await accountFor(admission);
      const { id: member_id, email } = account.body;
      const created_at = isoTime(ambient.clock.now());
      const member = membersOf(store, workspace_id).make(member_id, { id: member_id, email, role, groups, created_at });
      const session = await openSession(call, tokenOf(id), { id, workspace_id, member_id });
      return {
        put: [...admission.put, account, member, ...session.put],
        remove: [...admission.remove, ...session.remove],
        author: authorIn(workspace_id, account.body, call),
      };
    });
    // No fingerprint covers a password, so a repeat has yet to show it.
    if (sessionId !== id) await checkPassword(call, input.email, input.password);
    return signedIn(call, tokenOf(sessionId));
  },
});

/** Only someone who holds an invite for the email is told this. */
const needsOwnPassword = () =>
  new OnceoverError("unauthorized", "This email already has an account. To join, give that account's password.");

/** Gives the account as it is once it has joined. The password is worked on once, however often the plan is made. */
function accountSource(call: Call<"accounts" | "commit" | "store">, { email, password, invite }: Input) {
  const { accounts, ambient, store } = call;
  let newHash: string | undefined;
  let proven: Account | undefined;

  return async ({ workspace_id, member_id }: Admission): Promise<Entity<Account>> => {
    const stored = await accountsIn(store).get(email);
    if (!stored) {
      newHash ??= await hashPassword(password, accounts.passwordCost);
      const id = member_id ?? ambient.newId("usr");
      return accountsIn(store).make(email, { id, email, password_hash: newHash, workspace_ids: [workspace_id] });
    }
    if (invite === undefined || member_id !== undefined) {
      throw new OnceoverError("conflict", "This email already has an account. Log in, or use another email.");
    }
    proven ??= await checkPassword(call, email, password, needsOwnPassword);
    const { password_hash, workspace_ids } = stored.body;
    if (password_hash !== proven.password_hash) throw needsOwnPassword();
    if (workspace_ids.includes(workspace_id)) {
      throw new OnceoverError("conflict", "This account is already a member of that workspace. Log in.");
    }
    return changedEntity(stored, { ...stored.body, workspace_ids: [...workspace_ids, workspace_id] });
  };
}

/** Where someone who registers goes, and the rows that use up what let them in. */
export interface Admission {
  workspace_id: string;
  role: Role;
  groups: string[];
  /** Set if the place is for one member only. */
  member_id?: string;
  put: Entity[];
  remove: Entity[];
}

const forbidden = (message: string) => new OnceoverError("forbidden", message);

export async function admit(
  call: Call<"accounts" | "store">,
  email: string,
  invite: string | undefined,
): Promise<Admission> {
  if (invite === undefined) return toOwnWorkspace(call, email);
  const setupToken = await call.accounts.setupToken();
  const isSetup = setupToken !== undefined && hashToken(invite) === hashToken(setupToken);
  return isSetup ? asFirstOwner(call) : byInvite(call, email, invite);
}

function toOwnWorkspace({ accounts, ambient, store }: Call<"accounts" | "store">, email: string): Admission {
  if (accounts.signup !== "open") {
    throw forbidden('Registering takes an "invite": ask an admin for one, or use the setup token that serve prints.');
  }
  const id = ambient.newId("wsp");
  const workspace = workspaceShelf(store, id).make(id, { id, name: email });
  return { workspace_id: id, role: "owner", groups: [], put: [workspace], remove: [] };
}

async function asFirstOwner({ store }: Call<"store">): Promise<Admission> {
  const put = [setupIn(store).make(SETUP_USED, null), await nextWorkspace(store, DEFAULT_WORKSPACE)];
  return { workspace_id: DEFAULT_WORKSPACE, role: "owner", groups: [], member_id: DEFAULT_OWNER.id, put, remove: [] };
}

async function byInvite({ ambient, store }: Call<"store">, email: string, token: string): Promise<Admission> {
  const credential = await credentialsIn(store).get(hashToken(token));
  const invite = credential && (await invitesOf(store, credential.body.workspace_id).get(credential.body.id));
  if (!invite) throw forbidden("This invite is not known, or has been used or withdrawn. Ask for a new one.");
  const { role, groups, member_id, expires_at } = invite.body;
  if (hasExpired(credential.body, ambient.clock.now())) {
    throw forbidden(`This invite expired at ${expires_at}. Ask for a new one.`);
  }
  if (invite.body.email !== email) throw forbidden("This invite is for another email. Use the one it was made for.");
  const { workspace_id } = invite;
  const workspace = await nextWorkspace(store, workspace_id);
  const inviter = await findMember(store, workspace_id, member_id);
  if (!inviter || !includesRole(inviter.role, "admin") || !includesRole(inviter.role, role)) {
    throw forbidden("Whoever made this invite may no longer give its role. Ask for a new one.");
  }
  return { workspace_id, role, groups, put: [workspace], remove: [invite, credential] };
}
