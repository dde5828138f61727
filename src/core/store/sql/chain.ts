// How the chain's entries are packed into links, and read back. On SQLite a commit gives its links their positions and
// hashes, and on PostgreSQL a seal does.

import type { Batch } from "../../commit/batch.js";
import {
  actionEntries,
  auditedEntry,
  CHAIN_START,
  type ChainEntry,
  decisionEntries,
  ENTRY_TYPES,
  type Link,
  lineOf,
  nextHash,
  retentionEntry,
} from "../../model/chain.js";
import type { WorkspaceReader } from "../../model/reader.js";
import { Packer, Unpacker } from "./codec.js";
import { limit, type Queries, type Row, sql } from "./tables.js";

/** A link that has no position or hash yet. `lines` has one for each entry. */
export type NewLink = { workspace_id: string; count: number; lines: string; entries: Uint8Array };

/** More would spill out of SQLite's page, and leave another mostly empty. */
const MOST_IN_A_LINK = 12;

export function newLinks(workspace_id: string, at: string, all: readonly ChainEntry[]): NewLink[] {
  const links: NewLink[] = [];
  for (let from = 0; from < all.length; from += MOST_IN_A_LINK) {
    const some = all.slice(from, from + MOST_IN_A_LINK);
    const packer = new Packer([]).add(at);
    for (const { type, id, number, digest } of some)
      packer
        .add(number * ENTRY_TYPES.length + ENTRY_TYPES.indexOf(type))
        .add(id)
        .add(digest);
    const lines = some.map((entry) => lineOf(at, entry)).join("\n");
    links.push({ workspace_id, count: some.length, lines, entries: packer.finish() });
  }
  return links;
}

/** All that a batch adds to the chains. An audit entry may be for another workspace than the batch's. */
export function linksOf({ workspaceId, at, audit, approvals, actions, removed }: Batch): NewLink[] {
  const entries = audit.filter((one) => one.workspace_id === workspaceId).map(auditedEntry);
  for (const [id, approval] of approvals.changed) entries.push(...decisionEntries(approval, approvals.stored.get(id)));
  for (const [id, action] of actions.changed) entries.push(...actionEntries(action, actions.stored.get(id)));
  if (removed.before) entries.push(retentionEntry(removed.before, removed.chainTo));
  const elsewhere = audit.filter((one) => one.workspace_id !== workspaceId);
  return newLinks(workspaceId, at, entries).concat(
    elsewhere.flatMap((one) => newLinks(one.workspace_id, at, [auditedEntry(one)])),
  );
}

type LinkRow = { position: number; hash: Uint8Array; entries: Uint8Array };

const hexOf = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex");

const CHAIN_END = sql`SELECT position, hash FROM chain WHERE workspace_id = ${1} ORDER BY position DESC LIMIT 1`;
const LINKS = sql`SELECT position, hash, entries FROM chain
  WHERE workspace_id = ${1} AND position >= ${2} ORDER BY position LIMIT ${limit(3)}`;

async function endOf(db: Queries, workspace: string) {
  const [last] = await db.all<LinkRow>(CHAIN_END, workspace);
  return last ? { position: last.position, hash: hexOf(last.hash) } : CHAIN_START;
}

/** The rows that add these links to their chains. Nobody else may add to those until they are written. */
export async function linkedRows(db: Queries, links: readonly NewLink[]): Promise<Row[]> {
  const ends = new Map<string, typeof CHAIN_START>();
  const rows: Row[] = [];
  for (const { workspace_id, count, lines, entries } of links) {
    const end = ends.get(workspace_id) ?? (await endOf(db, workspace_id));
    const [position, hash] = [end.position + count, lines.split("\n").reduce(nextHash, end.hash)];
    ends.set(workspace_id, { position, hash });
    rows.push({ workspace_id, position, hash: Buffer.from(hash, "hex"), entries });
  }
  return rows;
}

/** What cannot be unpacked is left out, so that a check names the entry where the damage begins. */
function unpackLink({ position, hash, entries: packed }: LinkRow): Link {
  const link: Link = { position, hash: hexOf(hash), at: "", entries: [] };
  try {
    const unpacker = new Unpacker(packed, []);
    if (unpacker.hasMore) link.at = String(unpacker.next());
    while (unpacker.hasMore) {
      const [code, id, digest] = [Number(unpacker.next()), String(unpacker.next()), String(unpacker.next())];
      const type = ENTRY_TYPES[code % ENTRY_TYPES.length] ?? "audit";
      link.entries.push({ type, id, number: Math.floor(code / ENTRY_TYPES.length), digest });
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return link;
}

export function chainReader(db: Queries, workspace: string): Pick<WorkspaceReader, "chain" | "chainEnd"> {
  return {
    chain: async (from, most) => (await db.all<LinkRow>(LINKS, workspace, from, most)).map(unpackLink),
    chainEnd: () => endOf(db, workspace),
  };
}
