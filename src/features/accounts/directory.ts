import { hash, randomBytes } from "node:crypto";
import { type Call, readPage } from "../../api/operation.js";
import {
  type Caller,
  DEFAULT_OWNER,
  DEFAULT_WORKSPACE,
  includesRole,
  lesserRole,
  type Member,
} from "../../core/model/caller.js";
import { type Entity, type EntityKey, newEntity, SYSTEM_WORKSPACE } from "../../core/model/entity.js";
import { type EntityFilter, EVERYTHING, type Page } from "../../core/model/reader.js";
import type { Store } from "../../core/store/store.js";
import type { Clock } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import type { Account, ApiKey, Credential, Invite, StoredMember, Workspace } from "./contract.js";

/** So that people and secret scanners can tell what they have found. */
const PREFIXES = { session: "oo_session_", api_key: "oo_key_", invite: "oo_invite_" };

/** Whose a token is, for as long as neither the credential nor the member changes. */
interface Identity {
  caller: Caller;
  hash: string;
  /** Of the key that the session stands for. */
  keyHash?: string;
  expiresAtMs: number | null;
}

const MOST_KNOWN = 10_000;
const OPERATOR = "operator";

const unauthorized = (message: string) => new OnceoverError("unauthorized", message);

function restsOn({ hash, keyHash, caller }: Identity, { workspace_id, kind, id }: EntityKey): boolean {
  if (kind === "credential") return id === hash || id === keyHash;
  return workspace_id === caller.workspace_id && id === caller.member.id;
}

/** Tells whose a token is. A known token costs one hash and no read. */
export class Credentials {
  private readonly known = new Map<string, Identity>();
  private readonly watchers = new Map<() => void, Identity>();
  private readonly operatorHash: string | undefined;
  /** Rises with each change to a credential or a member. */
  private generation = 0;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    operatorKey: string | undefined,
    private readonly allowsPasswords: boolean,
  ) {
    this.operatorHash = operatorKey === undefined ? undefined : hashToken(operatorKey);
    store.watch(({ source, entities }) => (source === "gap" ? this.forgetAll() : this.forget(entities)));
  }

  /** Rejects with `unauthorized` unless the token is someone's. */
  async identify(token: string | undefined): Promise<Identity> {
    if (!token) throw unauthorized(`Send "Authorization: Bearer <API key or access token>". ${this.hint()}`);
    const hash = hashToken(token);
    const identity = await this.find(hash === this.operatorHash ? OPERATOR : hash);
    if (!identity && isSessionToken(token)) throw unauthorized("This session has ended. Log in again.");
    if (!identity) throw unauthorized(`That API key is not known. ${this.hint()}`);
    if (identity.expiresAtMs !== null && identity.expiresAtMs <= this.clock.now()) {
      throw unauthorized("This session has expired. Log in again.");
    }
    return identity;
  }

  /** The server's own key and the library are one member with whoever uses the setup link, so they share one vote. */
  async operator(): Promise<Caller> {
    const identity = await this.find(OPERATOR);
    invariant(identity, "the operator has no identity");
    return identity.caller;
  }

  /** Calls `onLapse` when the identity expires or changes. Returns a function that ends the watch. */
  watch(identity: Identity, onLapse: () => void): () => void {
    if (identity.hash === OPERATOR) return () => {};
    const cancelTimer = identity.expiresAtMs === null ? undefined : this.clock.schedule(identity.expiresAtMs, onLapse);
    this.watchers.set(onLapse, identity);
    return () => {
      cancelTimer?.();
      this.watchers.delete(onLapse);
    };
  }

  private async find(hash: string): Promise<Identity | undefined> {
    for (;;) {
      const known = this.known.get(hash);
      if (known) return known;
      const before = this.generation;
      const identity = await (hash === OPERATOR ? this.readOperator() : this.read(hash));
      if (!identity) return undefined;
      if (this.known.size >= MOST_KNOWN) this.known.clear();
      if (this.generation === before) this.known.set(hash, identity);
    }
  }

  private async readOperator(): Promise<Identity> {
    const first = (await findMember(this.store, DEFAULT_WORKSPACE, DEFAULT_OWNER.id)) ?? DEFAULT_OWNER;
    const member = { ...first, role: DEFAULT_OWNER.role };
    const caller: Caller = { workspace_id: DEFAULT_WORKSPACE, member, proof: { kind: "operator" }, via: "api" };
    return { caller, hash: OPERATOR, expiresAtMs: null };
  }

  private async read(hash: string): Promise<Identity | undefined> {
    const credential = (await credentialsIn(this.store).get(hash))?.body;
    if (!credential) return undefined;
    const { kind, id, workspace_id, member_id, expires_at_ms, app, key_hash, ...most } = credential;
    if (key_hash !== undefined) {
      const key = await (key_hash === this.operatorHash ? this.readOperator() : this.read(key_hash));
      return key && { caller: key.caller, hash, keyHash: key_hash, expiresAtMs: expires_at_ms };
    }
    if (kind === "session" && !this.allowsPasswords && !credential.is_oidc) return undefined;
    const member = await findMember(this.store, workspace_id, member_id);
    if (!member || kind === "invite") return undefined;
    const role = lesserRole(most.role, member.role);
    if (!role) {
      throw unauthorized(`This is a ${most.role}'s key, and its maker's role is now ${member.role}. Make a new key.`);
    }
    const can_act_as = most.can_act_as && includesRole(member.role, "admin");
    if (app !== undefined && !includesRole(member.role, "admin")) {
      throw unauthorized("This is an app's key, and its maker is no longer an admin. Make a new key.");
    }
    const proof = { kind, id, can_act_as, ...(app !== undefined && { app }) };
    const rights = { ...member, role: app === undefined ? role : ("caller" as const) };
    const caller: Caller = { workspace_id, member: rights, proof, via: "api" };
    return { caller, hash, expiresAtMs: expires_at_ms };
  }

  /** Drops what rests on these entities. */
  private forget(entities: readonly EntityKey[]): void {
    for (const key of entities) {
      if (key.kind !== "credential" && key.kind !== "member") continue;
      this.generation += 1;
      for (const [hash, identity] of this.known) if (restsOn(identity, key)) this.known.delete(hash);
      for (const [onLapse, identity] of this.watchers) if (restsOn(identity, key)) onLapse();
    }
  }

  private forgetAll(): void {
    this.generation += 1;
    this.known.clear();
    for (const onLapse of this.watchers.keys()) onLapse();
  }

  private hint(): string {
    return this.operatorHash
      ? "The server's own key is ONCEOVER_API_KEY, or else the file api-key in the data folder."
      : "This instance has no key of its own: set ONCEOVER_API_KEY, or pass api_key to createOnceover.";
  }
}

/** The entities of one kind in one workspace. */
function shelf<Body>(store: Store, workspace_id: string, kind: string) {
  const reader = store.in(workspace_id);
  return {
    get: (id: string) => reader.entity<Body>(kind, id),
    list: (filter: EntityFilter = {}) => reader.entities<Body>(kind, filter, EVERYTHING),
    page: (asked: Page, filter: EntityFilter = {}) =>
      readPage(asked, (page) => reader.entities<Body>(kind, filter, page)),
    make: (id: string, body: Body, parent: string | null = null): Entity<Body> =>
      newEntity({ workspace_id, kind, id }, body, { parent }),
  };
}

export const accountsIn = (store: Store) => shelf<Account>(store, SYSTEM_WORKSPACE, "account");
export const credentialsIn = (store: Store) => shelf<Credential>(store, SYSTEM_WORKSPACE, "credential");
export const SETUP_USED = "used";
/** Holds one entity, once the setup link has been used. */
export const setupIn = (store: Store) => shelf<null>(store, SYSTEM_WORKSPACE, "setup");
export const membersOf = (store: Store, workspaceId: string) => shelf<StoredMember>(store, workspaceId, "member");
export const keysOf = (store: Store, workspaceId: string) => shelf<ApiKey>(store, workspaceId, "api_key");
export const invitesOf = (store: Store, workspaceId: string) => shelf<Invite>(store, workspaceId, "invite");
export const workspaceShelf = (store: Store, workspaceId: string) => shelf<Workspace>(store, workspaceId, "workspace");

/**
 * The workspace's next version. Read it first, and put it in any change that rests on who the members are:
 * of two such changes that race, one is then planned again.
 */
export async function nextWorkspace(store: Store, id: string): Promise<Entity<Workspace>> {
  const workspaces = workspaceShelf(store, id);
  const stored = await workspaces.get(id);
  return stored ? { ...stored, version: stored.version + 1 } : workspaces.make(id, { id, name: id });
}

/** The default workspace's first owner is a member even before anyone has signed up as them. */
export async function findMember(store: Store, workspaceId: string, id: string): Promise<Member | undefined> {
  const stored = (await membersOf(store, workspaceId).get(id))?.body;
  if (stored?.is_suspended) return undefined;
  if (stored) return { id, email: stored.email, role: stored.role, groups: stored.groups };
  return workspaceId === DEFAULT_WORKSPACE && id === DEFAULT_OWNER.id ? DEFAULT_OWNER : undefined;
}

/** The credentials of one session, key or invite, or else all that a member has in a workspace. */
export async function credentialsOf(store: Store, workspace_id: string, memberId: string, id?: string) {
  const all = await credentialsIn(store).list({ parent: memberId });
  return all.filter(({ body }) => body.workspace_id === workspace_id && (id === undefined || body.id === id));
}

export const isSessionToken = (token: string): boolean => token.startsWith(PREFIXES.session);

export const hashToken = (token: string): string => hash("sha256", token);

/**
 * Gives one request's token for a session, key or invite. Only its hash is stored. A request with an idempotency
 * key must get the same token again, so there it is worked out from that key and the server's secret key.
 */
export function tokenSource(
  { catalogue, idempotency_key }: Call<"catalogue">,
  kind: Credential["kind"],
): (id: string) => string {
  const random = randomBytes(32).toString("hex");
  return (id) =>
    PREFIXES[kind] + (idempotency_key === undefined ? random : catalogue.vault.blind(digest([id, idempotency_key])));
}

export function newCredential({ store }: Call<"store">, token: string, credential: Credential): Entity<Credential> {
  return credentialsIn(store).make(hashToken(token), credential, credential.member_id);
}

export function hasExpired({ expires_at_ms }: Credential, nowMs: number): boolean {
  return expires_at_ms !== null && expires_at_ms <= nowMs;
}
