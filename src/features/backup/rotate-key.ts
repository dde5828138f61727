import { open, SECRET_KINDS, type Sealed, seal } from "../../catalogue/vault.js";
import type { Change } from "../../core/model/change.js";
import { changedEntity, type Entity } from "../../core/model/entity.js";
import { EVERYTHING } from "../../core/model/reader.js";
import type { Store } from "../../core/store/store.js";
import { OnceoverError } from "../../lib/errors.js";
import { headUnderNewKey } from "../audit/index.js";

/**
 * Encrypts every secret and signs each head under the new key, in one commit, and gives the number of secrets. One that is
 * already under it is left, so a rotation that was interrupted can be run again.
 */
export async function rotateKey(store: Store, old: Buffer, next: Buffer, nowMs: number): Promise<number> {
  const secrets: Entity<Sealed>[] = [];
  for (const workspaceId of await store.workspaces()) {
    for (const kind of SECRET_KINDS)
      secrets.push(...(await store.in(workspaceId).entities<Sealed>(kind, {}, EVERYTHING)));
  }
  const put: Entity[] = secrets
    .filter((secret) => open(next, secret, secret.body) === undefined)
    .map((secret) => {
      const value = open(old, secret, secret.body);
      if (value !== undefined) return changedEntity(secret, { ...secret.body, ...seal(next, secret, value) });
      const fix = "Nothing was changed. Give the key that it was set under, or delete that secret.";
      throw new OnceoverError("data_unreadable", `The present key does not decrypt ${secret.id}. ${fix}`);
    });
  for (const id of await store.workspaces()) put.push(...(await headUnderNewKey(store.in(id), old, next)));
  const change: Change = { workspace_id: put[0]?.workspace_id ?? "", put };
  const [conflict] = put.length > 0 ? await store.commit([change], { nowMs, taker: null }) : [];
  if (conflict) throw new OnceoverError("conflict", "A secret changed meanwhile. Stop every node, and try again.");
  return secrets.length;
}
