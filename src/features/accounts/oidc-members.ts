// Turns the provider's word on a person into a member of the default workspace, and a session.

import { auditEntry, commitOnce, type EntityRows, joinRows } from "../../api/commit-once.js";
import type { Call } from "../../api/operation.js";
import { fieldChanges } from "../../api/setting-changes.js";
import { DEFAULT_OWNER, DEFAULT_WORKSPACE, GROUP_NAME, ROLES, type Role } from "../../core/model/caller.js";
import { changedEntity, type Entity } from "../../core/model/entity.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { ignoring, invariant } from "../../lib/errors.js";
import type { OidcConfig } from "./config.js";
import { type Account, type OidcRefusal, type StoredMember, UNVERIFIED_DOMAIN } from "./contract.js";
import { accountsIn, credentialsOf, membersOf, nextWorkspace, tokenSource } from "./directory.js";
import { grantsLost, isLastOwner } from "./members.js";
import type { Person } from "./oidc-provider.js";
import { type Admission, admit } from "./register.js";
import { authorIn, openSession } from "./sessions.js";

type OidcCall = Call<"accounts" | "catalogue" | "commit" | "store">;

const HOUR_MS = 3_600_000;

export class OidcRefused extends Error {
  constructor(readonly reason: OidcRefusal) {
    super(reason);
  }
}

/** A member is listed under this. */
const linkOf = ({ issuer, subject }: Person) => digest([issuer, subject]);

/** Gives the session's token. `invite` is the token of the setup or invite link that the person came by. */
export async function signInWithOidc(given: OidcCall, config: OidcConfig, person: Person, invite?: string) {
  const call = { ...given };
  const id = call.ambient.newId("ses");
  const token = tokenSource(call, "session")(id);
  let isSuspended = false;
  await commitOnce(call, id, async () => {
    const workspace = await nextWorkspace(call.store, DEFAULT_WORKSPACE);
    const admission = invite === undefined ? undefined : await admitted(call, person, invite);
    const found = await findAccount(call, person, admission);
    const { before, account } = found;
    const member = await memberNow(call, config, person, found, admission);
    isSuspended = member.body.is_suspended ?? false;
    const session = { id, workspace_id: DEFAULT_WORKSPACE, member_id: member.id, is_oidc: true } as const;
    const rows = joinRows([
      admission ?? {},
      found,
      { put: [workspace, account], remove: before ? await grantsLost(call, before.body, member.body) : [] },
      // Writing a member cuts off their streams.
      before && digest(before.body) === digest(member.body) ? {} : { put: [member] },
      isSuspended ? {} : await openSession(call, token, session, Math.ceil(config.session_hours * HOUR_MS)),
      // A password opened those of someone who was not yet linked.
      isSuspended || !before?.body.oidc ? { remove: await sessionsHere(call, member.id) } : {},
    ]);
    const author = authorIn(DEFAULT_WORKSPACE, account.body, call);
    const changed = changeOf(before?.body, member.body);
    const event = changed && {
      operation: before ? "members.update" : "auth.register",
      target: member.id,
      details: changed,
    };
    call.name = isSuspended ? "auth.login_failed" : "auth.login";
    return {
      put: distinct(rows.put),
      remove: distinct(rows.remove),
      author,
      audit: event ? [auditEntry(call, author, event)] : [],
    };
  });
  if (isSuspended) throw new OidcRefused("no_role");
  return token;
}

/** Of two rows for one entity, the first was read first. */
function distinct(entities: Entity[]): Entity[] {
  const keyOf = ({ workspace_id, kind, id }: Entity) => `${workspace_id} ${kind} ${id}`;
  return [...new Map(entities.toReversed().map((entity) => [keyOf(entity), entity])).values()];
}

async function admitted(call: OidcCall, { email = "" }: Person, invite: string): Promise<Admission> {
  const admission = await admit(call, email, invite).catch(ignoring("forbidden"));
  if (admission?.workspace_id !== DEFAULT_WORKSPACE) throw new OidcRefused("bad_invite");
  return admission;
}

async function sessionsHere({ store }: OidcCall, memberId: string): Promise<Entity[]> {
  return (await credentialsOf(store, DEFAULT_WORKSPACE, memberId)).filter(({ body }) => body.kind === "session");
}

/** The account's next version, the member that it was, and the other rows that move with it. */
interface Found extends Partial<EntityRows> {
  account: Entity<Account>;
  before?: Entity<StoredMember> | undefined;
}

async function findAccount(call: OidcCall, person: Person, admission: Admission | undefined): Promise<Found> {
  const { ambient, store } = call;
  const [accounts, members] = [accountsIn(store), membersOf(store, DEFAULT_WORKSPACE)];
  const [linked] = await members.list({ parent: linkOf(person) });
  if (linked) return { before: linked, ...(await underPresentEmail(call, linked.body, person)) };

  // Rules name people by email, so one that is only claimed is not used. A link from an admin vouches for a new one.
  const isOwn = person.email && (person.isVerified || (admission && !(await accounts.get(person.email))));
  const email = (isOwn && person.email) || standIn(person);
  const stored = await accounts.get(email);
  if (!stored) {
    const id = admission?.member_id ?? ambient.newId("usr");
    return { account: accounts.make(email, { id, email, workspace_ids: [DEFAULT_WORKSPACE] }) };
  }
  const before = await members.get(stored.body.id);
  if (before?.body.oidc) throw new OidcRefused("email_taken");
  const workspace_ids = [...new Set([...stored.body.workspace_ids, DEFAULT_WORKSPACE])];
  return { before, account: changedEntity(stored, { ...stored.body, workspace_ids }) };
}

function standIn(person: Person): string {
  const name = person.email?.split("@")[0] ?? person.subject.toLowerCase().replaceAll(/[^\w.-]/g, "");
  return `${name.slice(0, 40)}+${linkOf(person).slice(0, 12).toLowerCase()}${UNVERIFIED_DOMAIN}`;
}

/** An account follows its person to a new email, if that is verified and is nobody else's. */
async function underPresentEmail(
  { store }: OidcCall,
  { id, email: old }: StoredMember,
  person: Person,
): Promise<Found> {
  const accounts = accountsIn(store);
  const stored = await accounts.get(old);
  invariant(stored, `the member ${id} has no account`);
  const { email } = person;
  if (!email || !person.isVerified || (await accounts.get(email)))
    return { account: changedEntity(stored, stored.body) };
  const others = stored.body.workspace_ids.filter((one) => one !== DEFAULT_WORKSPACE);
  const elsewhere = await Promise.all(others.map((one) => membersOf(store, one).get(id)));
  return {
    account: accounts.make(email, { ...stored.body, email }),
    put: elsewhere.flatMap((member) => (member ? changedEntity(member, { ...member.body, email }) : [])),
    remove: [stored],
  };
}

async function memberNow(
  call: OidcCall,
  { roles }: OidcConfig,
  person: Person,
  { account, before }: Found,
  admission: Admission | undefined,
): Promise<Entity<StoredMember>> {
  const { id, email, password_hash } = account.body;
  const had_password = before?.body.oidc?.had_password ?? Boolean(before && password_hash);
  const oidc = { issuer: person.issuer, subject: person.subject, had_password };
  // The first owner is also the maker of every key that the server's own key made.
  const isSetup = admission?.member_id !== undefined || (id === DEFAULT_OWNER.id && before?.body.role === "owner");
  const staysOwner = isSetup || (before && (await isLastOwner(call, { ...before, body: { ...before.body, oidc } })));
  const byHand = admission?.role ?? (before?.body.is_suspended ? undefined : before?.body.role);
  const role = staysOwner ? "owner" : roles ? roleFor(person, roles) : byHand;
  if (!role && !before) throw new OidcRefused(roles ? "no_role" : "no_invite");
  const groups = [...new Set(person.groups.map(plain))].filter((group) => GROUP_NAME.test(group)).sort();
  const rights = role ? { role, groups } : { role: "viewer" as const, groups: [], is_suspended: true as const };
  const created_at = before?.body.created_at ?? isoTime(call.ambient.clock.now());
  const body = { id, email, ...rights, created_at, oidc };
  const parent = linkOf(person);
  return before
    ? changedEntity(before, body, { parent })
    : membersOf(call.store, DEFAULT_WORKSPACE).make(id, body, parent);
}

/** Keycloak writes a group as a path. */
const plain = (group: string) => group.trim().replace(/^\//, "");

/** Of the roles that a person's groups give, the first in the table of roles. */
function roleFor({ groups }: Person, roles: Record<string, Role>): Role | undefined {
  const theirs = new Set(groups.map((group) => plain(group).toLowerCase()));
  const given = Object.entries(roles).filter(([group]) => theirs.has(plain(group).toLowerCase()));
  return ROLES.find((role) => given.some(([, one]) => one === role)) ?? roles["*"];
}

/** For the audit log. Undefined if nothing changed. */
function changeOf(before: StoredMember | undefined, after: StoredMember) {
  const stateOf = ({ email, role, groups, oidc, is_suspended }: StoredMember) => ({
    ...{ email, role, groups },
    ...(oidc && { issuer: oidc.issuer, subject: oidc.subject }),
    ...(is_suspended && { is_suspended }),
  });
  if (!before) return stateOf(after);
  return digest(stateOf(before)) === digest(stateOf(after))
    ? undefined
    : { ...stateOf(after), before: stateOf(before), changes: fieldChanges(stateOf(before), stateOf(after)) };
}
