import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import type { EntityKey } from "../domain/entity.js";
import { OnceoverError } from "../domain/errors.js";
import { quote } from "../domain/problems.js";
import type { RunRecord } from "../domain/run.js";
import type { ToolContext } from "../domain/tool.js";
import type { Store } from "../store/store.js";
import type { EntityCache } from "./entity-cache.js";
import type { SecretKey } from "./secret-key.js";

const CIPHER = "aes-256-gcm";
const TAG = { authTagLength: 16 };

/** The call on whose behalf a secret is read. */
type Use = Pick<ToolContext, "run_id">;

/** The body of a secret's entity. Each part is base64. */
export interface Sealed {
  iv: string;
  data: string;
  tag: string;
}

export interface VaultParts {
  workspaceId: string;
  key: SecretKey;
  store: Store;
  entities: EntityCache;
  /** Adds a value to those that are redacted. */
  hide(secret: string): void;
}

/** One workspace's secrets. */
export class Vault {
  constructor(private readonly parts: VaultParts) {}

  /** Where a secret is stored: the workspace's, or else a member's own. */
  placeOf(name: string, memberId?: string): EntityKey {
    const workspace_id = this.parts.workspaceId;
    if (memberId === undefined) return { workspace_id, kind: "secret", id: name };
    return { workspace_id, kind: "member_secret", id: `${memberId}/${name}` };
  }

  seal(place: EntityKey, value: string): Sealed {
    this.parts.hide(value);
    const iv = randomBytes(12);
    const cipher = createCipheriv(CIPHER, this.parts.key.ensure(), iv, TAG).setAAD(bindingOf(place));
    const data = Buffer.concat([cipher.update(value, "utf8"), cipher.final()]);
    return { iv: iv.toString("base64"), data: data.toString("base64"), tag: cipher.getAuthTag().toString("base64") };
  }

  /** A digest that is safe to store: without the key, no guess at what was digested can be tested against it. */
  blind(digest: string): string {
    const key = Buffer.from(hkdfSync("sha256", this.parts.key.ensure(), "", "fingerprint", 32));
    return createHmac("sha256", key).update(digest).digest("hex");
  }

  async read(reference: string, use?: Use): Promise<string> {
    const [, isOwn, name] = /^secret:\/\/(me\/)?([^/]+)$/.exec(reference) ?? [];
    if (!name) throw new OnceoverError("invalid_request", "Expected a reference such as secret://NAME.");
    const place = this.placeOf(name, isOwn && (await this.memberBehind(reference, use)));
    const entity = await this.parts.entities.get<Sealed>(place.kind, place.id);
    if (!entity) {
      const route = `PUT /v1/${isOwn ?? ""}secrets/${name}`;
      throw new OnceoverError("not_found", `There is no secret ${quote(reference)}. Set it with ${route}.`);
    }
    const value = this.open(place, entity.body);
    if (value === undefined) {
      const fix = "Start with the ONCEOVER_SECRET_KEY or secret-key file that it was set under, or set it again.";
      throw new OnceoverError("data_unreadable", `This key does not decrypt ${quote(reference)}. ${fix}`);
    }
    this.parts.hide(value);
    return value;
  }

  private open(place: EntityKey, { iv, data, tag }: Sealed): string | undefined {
    const key = this.parts.key.existing();
    if (!key) return undefined;
    try {
      const decipher = createDecipheriv(CIPHER, key, Buffer.from(iv, "base64"), TAG).setAAD(bindingOf(place));
      decipher.setAuthTag(Buffer.from(tag, "base64"));
      return Buffer.concat([decipher.update(data, "base64"), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  private async memberBehind(reference: string, use: Use | undefined): Promise<string> {
    const run = use && (await this.parts.store.in(this.parts.workspaceId).run(use.run_id));
    if (run && isOwnRun(run)) return run.started_by;
    throw new OnceoverError("forbidden", `${quote(reference)} works only in a run that a member starts as themselves.`);
  }
}

function isOwnRun(run: RunRecord): boolean {
  return run.started_by === run.actor.id && !run.acts_for;
}

/** A row that is copied to another name or workspace does not decrypt. */
function bindingOf({ workspace_id, kind, id }: EntityKey): Buffer {
  return Buffer.from(JSON.stringify([workspace_id, kind, id]));
}
