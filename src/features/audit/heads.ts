// Signs the chain's end, and stores that head. A new head is signed only if the chain still has the last one, so the
// server never vouches for a record that was rewritten behind it.

import type { Host } from "../../api/feature.js";
import type { Services } from "../../api/operation.js";
import { Sweeper } from "../../core/engine/engine.js";
import { CHAIN_START } from "../../core/model/chain.js";
import { changedEntity, type Entity, nextEntity } from "../../core/model/entity.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import type { Head } from "./contract.js";
import { isSignatureRight, publicKeyOf, signed } from "./signatures.js";

const HEAD = { kind: "audit_head", id: "latest" };
const SIGN_EVERY_MS = 60_000;

type End = Pick<Head, "position" | "hash">;

export const storedHead = (reader: WorkspaceReader) => reader.entity<Head>(HEAD.kind, HEAD.id);

export const REWRITTEN =
  'The record no longer has the head that was last signed. Keep this data, and run "onceover check --data" on it.';

async function stillHas(reader: WorkspaceReader, { position, hash }: End): Promise<boolean> {
  if (position === CHAIN_START.position) return true;
  const [link] = await reader.chain(position, 1);
  // An empty link further on is where retention has come to.
  return link?.position === position ? link.hash === hash : link?.entries.length === 0;
}

export class Heads {
  constructor(
    private readonly services: Pick<Services, "ambient" | "store" | "catalogues" | "commit">,
    private readonly host: Pick<Host, "isReadOnly">,
  ) {}

  /** The head at the chain's end. Rejects if the record was rewritten. */
  async latest(workspaceId: string): Promise<Head> {
    const { head, isIntact } = await this.at(workspaceId);
    if (!isIntact) throw new OnceoverError("data_unreadable", REWRITTEN);
    return head;
  }

  /** The head at a link, or at the end. If the record was rewritten, it is the last that was signed before that. */
  async at(workspace_id: string, given?: End): Promise<{ head: Head; isIntact: boolean }> {
    const { ambient, store, catalogues, commit } = this.services;
    const reader = store.in(workspace_id);
    const stored = await storedHead(reader);
    const last = stored?.body;
    if (last && !(isSignatureRight(last) && (await stillHas(reader, last)))) return { head: last, isIntact: false };
    const { position, hash } = given ?? (await reader.chainEnd());
    const key = await catalogues(workspace_id).vault.keyIfAny();
    const isSameKey = last?.public_key === publicKeyOf(key);
    if (isSameKey && last.position === position) return { head: last, isIntact: true };
    const at = isoTime(ambient.clock.now());
    const signed_since = isSameKey ? last.signed_since : at;
    const head = signed({ type: "head", workspace_id, position, hash, at, signed_since }, key);
    // A conflict means that another node has stored one meanwhile. A node that lacks the key leaves a signed head alone.
    const replacesLast = !last || (position >= last.position && (key !== undefined || last.signature === null));
    if (replacesLast && !this.host.isReadOnly)
      await commit({ workspace_id, put: [nextEntity(stored, { workspace_id, ...HEAD }, head)] });
    return { head, isIntact: true };
  }

  /** Signs each workspace's end a minute after it has changed. Gives the function that stops that. */
  keepSigning(): () => void {
    const { ambient, store } = this.services;
    const changed = new Set<string>();
    let mayHaveMissed = true;
    const sweeper = new Sweeper(ambient, async () => {
      if (mayHaveMissed) for (const id of await store.workspaces()) changed.add(id);
      mayHaveMissed = false;
      for (const id of [...changed]) {
        changed.delete(id);
        if ((await store.in(id).chainEnd()).position === CHAIN_START.position) continue;
        if (!(await this.at(id)).isIntact) ambient.log.error({ workspace_id: id }, REWRITTEN);
      }
    });
    const soon = () => sweeper.at(ambient.clock.now() + SIGN_EVERY_MS);
    const stopWatching = store.watch(({ source, runs, entities, elsewhere = [] }) => {
      mayHaveMissed ||= source === "gap";
      for (const some of [runs, elsewhere]) for (const { workspace_id } of some) changed.add(workspace_id);
      for (const { workspace_id, kind } of entities) if (kind !== HEAD.kind) changed.add(workspace_id);
      if (mayHaveMissed || changed.size > 0) soon();
    });
    soon();
    return () => {
      stopWatching();
      sweeper.stop();
    };
  }
}

/** A stored head under a new secret key. One that the old key did not sign stays as it is. */
export async function headUnderNewKey(reader: WorkspaceReader, old: Buffer, next: Buffer): Promise<Entity<Head>[]> {
  const stored = await storedHead(reader);
  if (stored?.body.public_key !== publicKeyOf(old) || !isSignatureRight(stored.body)) return [];
  return [changedEntity(stored, signed(stored.body, next))];
}
