// The stored sign-ins to one MCP server, and how their tokens are kept fresh.

import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Ambient } from "../../../core/model/ambient.js";
import type { Rows } from "../../../core/model/change.js";
import { changedEntity, type Entity, type EntityKey } from "../../../core/model/entity.js";
import type { WorkspaceReader } from "../../../core/model/reader.js";
import { SIGN_IN, signInId, signInNeeded } from "../../../core/model/sign-in.js";
import { digest } from "../../../lib/digest.js";
import { keptIn } from "../../../lib/once-per.js";
import type { Guard, Outside } from "../http/send.js";
import { withSecrets } from "../http/template.js";
import type { McpServerConfig, OAuthConfig } from "../tool-config.js";
import type { Granted, Peer } from "./oauth.js";

/** Well over the time that a refresh may take. */
const CLAIM_MS = 60_000;
const POLL_MS = 50;
const MOST_EARLY_MS = 60_000;

/** Beside these, the body has what was granted, sealed. Its parent is the member whose own it is. */
export interface SignIn {
  /** Stays the same through refreshes. */
  serial: string;
  /** A digest of the server's URL and the client. Tokens are not sent to a server that has changed. */
  covers: string;
  by: string;
  at: string;
  lasts: { from_ms: number; until_ms: number } | null;
  /** A node is spending the refresh token. If it never says what came of that, nobody may spend it again. */
  claim?: { id: string; until_ms: number } | null;
  has_ended?: boolean;
  /** The server has refused these tools for lack of these scopes. */
  lacks?: { tools: string[]; scopes: string[] };
}

/** What sign-ins need of their workspace. */
export interface Keeper {
  workspace_id: string;
  reader: WorkspaceReader;
  cached(): Promise<ReadonlyMap<string, Entity<SignIn>>>;
  /** False after a conflict. */
  commit(rows: Rows): Promise<boolean>;
  seal(place: EntityKey, text: string): object;
  /** Gives nothing under another key. */
  unseal(entity: Entity): string | undefined;
  hide(secret: string): void;
  secret: Outside["secret"];
  guard: Pick<Guard, "fetch" | "refusalOf">;
  /** Onceover waits for these before it stops, since a new refresh token exists nowhere else. */
  refreshes: Set<Promise<unknown>>;
}

/** `member` is undefined for the workspace's sign-in. */
export class SignIns {
  readonly oauth: OAuthConfig;
  private readonly url: string;
  readonly covers: string;
  private readonly opened = new WeakMap<Entity, Granted | undefined>();
  /** By sign-in, the latest access token that the server has turned away. */
  private readonly rejected = new Map<string | undefined, string>();
  private readonly renewals = new Map<string | undefined, Promise<string>>();

  /** `isVouchedFor`: the config file names the server, so its own origin needs no entry in `allowed_hosts`. */
  constructor(
    readonly server: string,
    { url = "", oauth }: McpServerConfig,
    private readonly isVouchedFor: boolean,
    readonly keeper: Keeper,
    private readonly ambient: Ambient,
  ) {
    this.url = url;
    this.oauth = typeof oauth === "object" ? oauth : {};
    this.covers = digest([url, this.oauth.client_id ?? null]);
  }

  get isPerMember(): boolean {
    return this.oauth.per_member === true;
  }

  placeOf(member: string | undefined, kind = SIGN_IN): EntityKey {
    return { workspace_id: this.keeper.workspace_id, kind, id: signInId(this.server, member) };
  }

  read(member: string | undefined): Promise<Entity<SignIn> | undefined> {
    return this.keeper.reader.entity<SignIn>(SIGN_IN, signInId(this.server, member));
  }

  /** The sign-in, if there is one that may still work. */
  async current(member: string | undefined): Promise<Entity<SignIn> | undefined> {
    const entity = (await this.keeper.cached()).get(signInId(this.server, member));
    return this.grantOf(entity) && entity;
  }

  /** Whose sign-in lists the tools. Rejects if there is none. */
  async lister(): Promise<string | undefined> {
    if (!this.isPerMember) return void (await this.need(undefined));
    for (const entity of (await this.keeper.cached()).values()) {
      if (entity.parent && entity.id === signInId(this.server, entity.parent) && this.grantOf(entity))
        return entity.parent;
    }
    throw this.needed();
  }

  /** Rejects unless there is a sign-in that is good for the tool. */
  async need(member: string | undefined, tool = ""): Promise<Entity<SignIn>> {
    const entity = await this.current(member);
    if (!entity) throw this.needed();
    if (entity.body.lacks?.tools.includes(tool)) throw this.needed(`a new sign-in that allows ${tool}`);
    return entity;
  }

  /** An access token. `isEarly` also refreshes one that will soon expire. Rejects if a sign-in is needed. */
  async token(member: string | undefined, isEarly = false): Promise<string> {
    const entity = await this.need(member);
    const granted = this.grantOf(entity);
    if (!granted) throw this.needed();
    const { access_token, refresh_token } = granted.tokens;
    const isUsable = this.rejected.get(member) !== access_token && !this.hasExpired(entity.body);
    if (isUsable && !(isEarly && refresh_token && this.hasExpired(entity.body, true))) return access_token;
    const renewal = keptIn(this.renewals, member, () => {
      const work = this.renew(member, access_token).finally(() => {
        this.renewals.delete(member);
        this.keeper.refreshes.delete(work);
      });
      this.keeper.refreshes.add(work);
      return work;
    });
    return renewal.catch(async (error) =>
      isUsable && (await this.current(member)) ? access_token : Promise.reject(error),
    );
  }

  /** The next request gets another token. */
  reject(member: string | undefined, token: string): void {
    this.rejected.set(member, token);
  }

  /** The server refuses even a new token, so only a person can help. */
  end(member: string | undefined, token: string): Promise<void> {
    return this.change(member, (entity) => this.grantOf(entity)?.tokens.access_token === token && { has_ended: true });
  }

  /** The next sign-in asks for these scopes too, and calls of the tool wait for it. */
  noteLack(member: string | undefined, tool: string, scopes: string[]): Promise<void> {
    return this.change(member, (entity) => {
      const { tools = [], scopes: earlier = [] } = entity.body.lacks ?? {};
      const held = this.grantOf(entity)?.tokens.scope?.split(" ") ?? [];
      return {
        lacks: { tools: [...new Set([...tools, tool])], scopes: [...new Set([...held, ...earlier, ...scopes])] },
      };
    });
  }

  /** The part of a sign-in's body that comes of new tokens. */
  sealed(member: string | undefined, granted: Granted): Pick<SignIn, "covers" | "lasts"> {
    this.hide(granted);
    const from_ms = Math.floor(this.ambient.clock.now());
    const seconds = granted.tokens.expires_in;
    const lasts = seconds ? { from_ms, until_ms: from_ms + seconds * 1000 } : null;
    return { ...this.keeper.seal(this.placeOf(member), JSON.stringify(granted)), covers: this.covers, lasts };
  }

  async peer(): Promise<Peer> {
    const { url, keeper, oauth } = this;
    const isOwn = (to: unknown) => this.isVouchedFor && new URL(String(to)).origin === new URL(url).origin;
    // The server says where the secret goes, so it is the server's origin that must be agreed to.
    const { client_secret } = await withSecrets({ client_secret: oauth.client_secret ?? "" }, (reference) =>
      keeper.secret(reference, url),
    );
    return {
      url,
      fetch: (to, init) => (isOwn(to) ? fetch(to, { ...init, redirect: "manual" }) : keeper.guard.fetch(to, init)),
      refusalOf: async (to) => (isOwn(to) ? null : keeper.guard.refusalOf(to)),
      client: oauth.client_id ? { client_id: oauth.client_id, ...(client_secret && { client_secret }) } : undefined,
    };
  }

  grantOf(entity: Entity<SignIn> | undefined): Granted | undefined {
    if (!entity || entity.body.has_ended || entity.body.covers !== this.covers) return undefined;
    if (entity.body.claim && entity.body.claim.until_ms <= this.ambient.clock.now()) return undefined;
    const granted = keptIn(this.opened, entity, () => {
      const text = this.keeper.unseal(entity);
      return text === undefined ? undefined : this.hide(JSON.parse(text));
    });
    return granted?.tokens.refresh_token || !this.hasExpired(entity.body) ? granted : undefined;
  }

  private hide(granted: Granted): Granted {
    const { access_token, refresh_token, id_token } = granted.tokens;
    for (const secret of [access_token, refresh_token, id_token, granted.registered?.client_secret]) {
      if (secret) this.keeper.hide(secret);
    }
    return granted;
  }

  private needed(what?: string) {
    return signInNeeded(this.server, this.isPerMember, what);
  }

  private hasExpired({ lasts }: SignIn, isEarly = false): boolean {
    const earlyMs = lasts && isEarly ? Math.min((lasts.until_ms - lasts.from_ms) / 4, MOST_EARLY_MS) : 0;
    return lasts !== null && this.ambient.clock.now() >= lasts.until_ms - earlyMs;
  }

  /** Gives the token after `old`. Of all the nodes that want one, the one whose claim lands spends the refresh token. */
  private async renew(member: string | undefined, old: string): Promise<string> {
    const [{ refresh }, peer] = await Promise.all([import("./oauth.js"), this.peer()]);
    for (;;) {
      const entity = await this.read(member);
      const granted = this.grantOf(entity);
      if (!entity || !granted) throw this.needed();
      if (entity.body.claim) {
        await delay(POLL_MS);
        continue;
      }
      if (granted.tokens.access_token !== old) return granted.tokens.access_token;
      const claim = { id: randomUUID(), until_ms: Math.floor(this.ambient.clock.now() + CLAIM_MS) };
      const settle = (patch: Partial<SignIn>) =>
        this.change(member, ({ body }) => body.claim?.id === claim.id && { ...patch, claim: null });
      const release = async (error: unknown) => Promise.reject(await settle({}).then(() => error));
      // A commit that fails may have landed.
      if (!(await this.keeper.commit({ put: [changedEntity(entity, { ...entity.body, claim })] }).catch(release)))
        continue;
      const tokens = granted.tokens.refresh_token && (await refresh(peer, granted).catch(release));
      await settle(
        tokens
          ? this.sealed(member, { ...granted, tokens: { scope: granted.tokens.scope, ...tokens } })
          : { has_ended: true },
      );
      if (!tokens) throw this.needed();
      this.rejected.delete(member);
      return tokens.access_token;
    }
  }

  /** Outlasts a short failure of the store, since the patch may hold the only copy of a token. */
  private async change(
    member: string | undefined,
    plan: (entity: Entity<SignIn>) => Partial<SignIn> | false,
  ): Promise<void> {
    for (let failures = 0; ; ) {
      try {
        const entity = await this.read(member);
        const patch = entity && plan(entity);
        if (!patch || (await this.keeper.commit({ put: [changedEntity(entity, { ...entity.body, ...patch })] })))
          return;
      } catch (error) {
        if (++failures === 8) throw error;
        await delay(POLL_MS * 2 ** failures);
      }
    }
  }
}
