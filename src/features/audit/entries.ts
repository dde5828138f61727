// Reads the chain as an export has it: each entry with its hash, and with its content as that is stored now.

import type { ActionRecord } from "../../core/model/action.js";
import {
  actionContent,
  auditContent,
  CHAIN_START,
  type ChainEntry,
  contentDigest,
  decisionContent,
  type Link,
  lineOf,
  nextHash,
} from "../../core/model/chain.js";
import { approvalsUpTo, type WorkspaceReader } from "../../core/model/reader.js";
import { ignoring } from "../../lib/errors.js";
import { type JsonObject, roomFor, weightOf } from "../../lib/json.js";
import type { ExportedEntry } from "./contract.js";

const LINKS_AT_ONCE = 100;
/** Stands for the hash of a link that is missing. */
const LOST = "f".repeat(64);

async function contentOf(reader: WorkspaceReader, entry: ChainEntry): Promise<JsonObject | undefined> {
  const { type, id, number } = entry;
  if (type === "retention") return {};
  if (type === "audit") return reader.auditEntry(id).then((entry) => entry && auditContent(entry));
  if (type === "decision") return reader.approval(id).then((one) => one && decisionContent(one, number));
  const action = await reader.action(id);
  if (!action) return undefined;
  const content = actionContent(action, type);
  return contentDigest(content) === entry.digest ? content : ((await beforeEdit(reader, action, entry)) ?? content);
}

/** The entry's content, if it was made before one of the edits of its call. */
async function beforeEdit(reader: WorkspaceReader, action: ActionRecord, { type, digest }: ChainEntry) {
  if (type !== "write" && type !== "unsent") return undefined;
  for (const { decisions } of await approvalsUpTo(reader, action.approval_id)) {
    for (const { original_args: args } of decisions.filter(({ decision }) => decision === "edit")) {
      const content = actionContent({ ...action, args }, type);
      if (contentDigest(content) === digest) return content;
    }
  }
  return undefined;
}

/** The last entry has the hash that is stored, so that a link which was altered does not add up. */
async function entriesOf(reader: WorkspaceReader, link: Link, before: string): Promise<ExportedEntry[]> {
  const { at, entries } = link;
  const contents = await Promise.all(entries.map((one) => contentOf(reader, one).catch(ignoring("data_unreadable"))));
  let hash = before;
  return entries.map(({ digest, ...about }, index) => {
    const [previous, following] = [hash, entries.length - 1 - index];
    hash = following === 0 ? link.hash : nextHash(previous, lineOf(at, { ...about, digest }));
    return {
      position: link.position - following,
      at,
      ...about,
      content: contents[index] ?? null,
      digest,
      previous,
      hash,
    };
  });
}

export interface EntryPage {
  entries: ExportedEntry[];
  /** The last link that was read. The next page follows its position. */
  end: Pick<Link, "position" | "hash">;
  isLast: boolean;
}

/** Some of the entries after the link at a position. Undefined if retention has passed that link. */
export async function entriesAfter(reader: WorkspaceReader, position: number): Promise<EntryPage | undefined> {
  const links = await reader.chain(position, LINKS_AT_ONCE);
  const page: EntryPage = { entries: [], end: CHAIN_START, isLast: links.length < LINKS_AT_ONCE };
  if (position > 0 && links[0]?.position !== position) return undefined;
  const fits = roomFor();
  for (const link of links) {
    const before = link.position - link.entries.length === page.end.position ? page.end.hash : LOST;
    const some = link.position === position ? [] : await entriesOf(reader, link, before);
    if (some.length > 0 && !fits(weightOf(some))) return { ...page, isLast: false };
    page.entries.push(...some);
    page.end = link;
  }
  // If retention has just removed a content, the entry that says so is still to come.
  page.isLast &&= page.entries.every(({ content }) => content !== null);
  return page;
}
