import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { type Environment, SHORTEST_SECRET } from "../core/model/ambient.js";
import type { Entity, EntityKey } from "../core/model/entity.js";
import { EVERYTHING } from "../core/model/reader.js";
import { memberOf, SIGN_IN } from "../core/model/sign-in.js";
import { secretKeyFileIn } from "../core/store/data-folder.js";
import type { Store } from "../core/store/store.js";
import { decodeText } from "../lib/decode.js";
import { ignoring, OnceoverError } from "../lib/errors.js";
import { quote } from "../lib/problems.js";
import type { EntityCache } from "./entity-cache.js";
import {
  agreedOrigins,
  notAgreed,
  originsIdOf,
  SECRET_ORIGINS,
  type SecretOrigins,
  type SecretUse,
} from "./secret-origins.js";

const USE_ITS_KEY = "Start with the ONCEOVER_SECRET_KEY or secret-key file that";

/** Where a secret is about to be sent, and for which run. */
interface Sending {
  origins: readonly string[];
  run_id?: string | undefined;
}

interface VaultParts {
  workspaceId: string;
  key: SecretKey;
  store: Store;
  entities: EntityCache;
  /** Where the config file sends secrets. */
  configUses: readonly SecretUse[];
  /** Adds a value to those that are redacted. */
  hide(secret: string): void;
}

/** One workspace's secrets. */
export class Vault {
  constructor(private readonly parts: VaultParts) {}

  get configUses(): readonly SecretUse[] {
    return this.parts.configUses;
  }

  /** Where a secret is stored: the workspace's, or else a member's own. */
  placeOf(name: string, memberId?: string): EntityKey {
    const workspace_id = this.parts.workspaceId;
    if (memberId === undefined) return { workspace_id, kind: "secret", id: name };
    return { workspace_id, kind: "member_secret", id: `${memberId}/${name}` };
  }

  seal(place: EntityKey, value: string): Sealed {
    this.hideIfLong(value);
    return seal(this.parts.key.ensure(), place, value);
  }

  /** Undefined if it was sealed under another key. */
  unseal(entity: Entity<Sealed>): string | undefined {
    const key = this.parts.key.existing();
    return key && open(key, entity, entity.body);
  }

  /** Redacts the workspace's secrets from now on, whether or not this process has sent them. */
  async hideAll(): Promise<void> {
    for (const secret of (await this.parts.entities.all<Sealed>("secret")).values()) {
      const key = this.parts.key.existing();
      this.hideIfLong((key && open(key, secret, secret.body)) ?? "");
    }
  }

  /** A short value may be an ordinary word, so it is hidden only once it has been sent. */
  private hideIfLong(value: string): void {
    if (value.length >= SHORTEST_SECRET) this.parts.hide(value);
  }

  /** A new secret under the wrong key would leave no one key that opens them all. */
  async checkKeyIsTheirs(): Promise<void> {
    const { store, workspaceId, key } = this.parts;
    const present = key.existing();
    const secretsIn = async (id: string) =>
      (await Promise.all(SECRET_KINDS.map((kind) => store.in(id).entities<Sealed>(kind, {}, EVERYTHING)))).flat();
    let hasAny = false;
    // The workspace's own secrets settle it, and the others' only if it has none.
    for (const id of (await secretsIn(workspaceId)).length > 0 ? [workspaceId] : await store.workspaces()) {
      const secrets = await secretsIn(id);
      if (present && secrets.some((one) => open(present, one, one.body) !== undefined)) return;
      hasAny ||= secrets.length > 0;
    }
    if (!hasAny) return;
    const fix = `${USE_ITS_KEY} they were set under, or first set them again or delete them.`;
    throw new OnceoverError("conflict", `The server has no key that decrypts the stored secrets. ${fix}`);
  }

  /** A digest that is safe to store: without the key, no guess at what was digested can be tested against it. */
  blind(digest: string): string {
    return createHmac("sha256", derivedKey(this.parts.key.ensure(), "fingerprint")).update(digest).digest("hex");
  }

  /** The server's key, made if need be. Undefined if a cluster has none, or the one that opens the secrets is missing. */
  async keyIfAny(): Promise<Buffer | undefined> {
    const { key } = this.parts;
    const made = () => this.checkKeyIsTheirs().then(() => key.ensure());
    return key.existing() ?? made().catch(ignoring("conflict"));
  }

  /**
   * Pass only a reference that a stored definition gives. Rejects unless the secret may go to every one of the origins.
   * One that only checks a signature goes to none.
   */
  async read(reference: string, { origins, run_id }: Sending = { origins: [] }): Promise<string> {
    const [, isOwn, name] = /^secret:\/\/(me\/)?([^/]+)$/.exec(reference) ?? [];
    if (!name) throw new OnceoverError("invalid_request", "Expected a reference such as secret://NAME.");
    const owner = isOwn && (await this.memberBehind(reference, run_id));
    const place = this.placeOf(name, owner);
    // Both are asked for at once, so that a new value is never judged by the origins of the old one.
    const [entity, record] = await Promise.all([
      this.parts.entities.get<Sealed>(place.kind, place.id),
      this.parts.entities.get<SecretOrigins>(SECRET_ORIGINS, originsIdOf(reference)),
    ]);
    if (!entity) {
      const route = `PUT /v1/${isOwn ?? ""}secrets/${name}`;
      throw new OnceoverError("not_found", `There is no secret ${quote(reference)}. Set it with ${route}.`);
    }
    // Without a record, no definition that names the secret has been saved since the upgrade.
    const origin = record && origins.find((one) => !this.mayGo(reference, one, record.body, owner));
    if (origin) throw new OnceoverError("forbidden", notAgreed({ reference, origin }), { reference, origin });
    const key = this.parts.key.existing();
    const value = key && open(key, place, entity.body);
    if (value === undefined) {
      const fix = `${USE_ITS_KEY} it was set under, or set it again.`;
      throw new OnceoverError("data_unreadable", `This key does not decrypt ${quote(reference)}. ${fix}`);
    }
    this.parts.hide(value);
    return value;
  }

  private mayGo(reference: string, origin: string, record: SecretOrigins, owner: string | undefined): boolean {
    if (agreedOrigins(record, owner).includes(origin)) return true;
    return !owner && this.configUses.some((use) => use.reference === reference && use.origin === origin);
  }

  private async memberBehind(reference: string, runId: string | undefined): Promise<string> {
    const run = runId && (await this.parts.store.in(this.parts.workspaceId).run(runId));
    const member = run && memberOf(run);
    if (member) return member;
    throw new OnceoverError("forbidden", `${quote(reference)} works only in a run that a member starts as themselves.`);
  }
}

/** A key for one purpose, which tells nothing of the server's own. */
export const derivedKey = (key: Buffer, purpose: string) => Buffer.from(hkdfSync("sha256", key, "", purpose, 32));

const CIPHER = "aes-256-gcm";
const TAG = { authTagLength: 16 };

export const SECRET_KINDS = ["secret", "member_secret", SIGN_IN] as const;

/** The body of a secret's entity. Each part is base64. */
export interface Sealed {
  iv: string;
  data: string;
  tag: string;
}

export function seal(key: Buffer, place: EntityKey, value: string): Sealed {
  const iv = randomBytes(12);
  const cipher = createCipheriv(CIPHER, key, iv, TAG).setAAD(bindingOf(place));
  const data = Buffer.concat([cipher.update(value, "utf8"), cipher.final()]);
  return { iv: iv.toString("base64"), data: data.toString("base64"), tag: cipher.getAuthTag().toString("base64") };
}

/** Undefined if it was sealed under another key. */
export function open(key: Buffer, place: EntityKey, { iv, data, tag }: Sealed): string | undefined {
  try {
    const decipher = createDecipheriv(CIPHER, key, Buffer.from(iv, "base64"), TAG).setAAD(bindingOf(place));
    decipher.setAuthTag(Buffer.from(tag, "base64"));
    return Buffer.concat([decipher.update(data, "base64"), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}

/** A row that is copied to another name or workspace does not decrypt. */
function bindingOf({ workspace_id, kind, id }: EntityKey): Buffer {
  return Buffer.from(JSON.stringify([workspace_id, kind, id]));
}

export interface SecretKey {
  /** Undefined if none has been made. Reading never makes one, so a lost file can simply be put back. */
  existing(): Buffer | undefined;
  ensure(): Buffer;
}

/** ONCEOVER_SECRET_KEY, or else a key kept in the data folder, or in memory beside data that is. */
export function secretKeyOf(env: Environment, dataFolder: string | undefined, isShared = false): SecretKey {
  const given = env.ONCEOVER_SECRET_KEY?.trim();
  const file = dataFolder && secretKeyFileIn(dataFolder);
  let key = given ? parseKey(given, "ONCEOVER_SECRET_KEY") : undefined;

  function existing(): Buffer | undefined {
    if (!key && file && existsSync(file)) key = parseKey(decodeText(readFileSync(file)).trim(), "The file secret-key");
    return key;
  }
  function make(): Buffer {
    if (isShared) {
      const fix = 'Give every node the same ONCEOVER_SECRET_KEY, as "openssl rand -hex 32" prints.';
      throw new OnceoverError("conflict", `There is no key to encrypt secrets with. ${fix}`);
    }
    const made = randomBytes(32);
    if (file) writeFileSync(file, `${made.toString("hex")}\n`, { mode: 0o600, flag: "wx", flush: true });
    key = made;
    return made;
  }
  return { existing, ensure: () => existing() ?? make() };
}

export function parseKey(text: string, place: string): Buffer {
  if (/^[\da-f]{64}$/i.test(text)) return Buffer.from(text, "hex");
  throw new OnceoverError("invalid_config", `${place} must hold 64 hex digits, as "openssl rand -hex 32" prints.`);
}
