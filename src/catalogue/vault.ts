import { createHmac, hkdfSync } from "node:crypto";
import type { EntityKey } from "../domain/entity.js";
import { OnceoverError } from "../domain/errors.js";
import { quote } from "../domain/problems.js";
import type { RunRecord } from "../domain/run.js";
import type { ToolContext } from "../domain/tool.js";
import { EVERYTHING, type Store } from "../store/store.js";
import type { EntityCache } from "./entity-cache.js";
import { open, SECRET_KINDS, type Sealed, seal } from "./sealing.js";
import type { SecretKey } from "./secret-key.js";

const USE_ITS_KEY = "Start with the ONCEOVER_SECRET_KEY or secret-key file that";

/** The call on whose behalf a secret is read. */
type Use = Pick<ToolContext, "run_id">;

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
    return seal(this.parts.key.ensure(), place, value);
  }

  /** A new secret under the wrong key would leave no one key that opens them all. */
  async checkKeyIsTheirs(): Promise<void> {
    const { store, workspaceId, key } = this.parts;
    const kinds = SECRET_KINDS.map((kind) => store.in(workspaceId).entities<Sealed>(kind, {}, EVERYTHING));
    const secrets = (await Promise.all(kinds)).flat();
    const present = key.existing();
    if (secrets.length === 0 || (present && secrets.some((one) => open(present, one, one.body) !== undefined))) return;
    const fix = `${USE_ITS_KEY} they were set under, or first set them again or delete them.`;
    throw new OnceoverError("conflict", `The server has no key that decrypts this workspace's secrets. ${fix}`);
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
    const key = this.parts.key.existing();
    const value = key && open(key, place, entity.body);
    if (value === undefined) {
      const fix = `${USE_ITS_KEY} it was set under, or set it again.`;
      throw new OnceoverError("data_unreadable", `This key does not decrypt ${quote(reference)}. ${fix}`);
    }
    this.parts.hide(value);
    return value;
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
