import { isSettled } from "../../core/model/action.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import { pagesOf } from "../../lib/clock.js";
import { entriesAfter } from "./entries.js";
import { storedHead } from "./heads.js";
import { isSignatureRight, publicKeyOf } from "./signatures.js";
import { Verifier } from "./verifier.js";

/** The names of the entries that the tables call for, with a time at or before each one's. */
async function expectedEntries(reader: WorkspaceReader): Promise<Map<string, string>> {
  const expected = new Map<string, string>();
  for await (const actions of pagesOf((page) => reader.actions({ side_effect: "write" }, { ...page, longest: 0 }))) {
    for (const action of actions) {
      if (action.sent_at) expected.set(`write ${action.id} ${action.attempt_count}`, action.sent_at);
      if (isSettled(action)) expected.set(`outcome ${action.id} ${action.attempt_count}`, action.settled_at ?? "");
    }
  }
  for await (const approvals of pagesOf((page) => reader.approvals({}, { ...page, longest: 0 }))) {
    for (const { id, decisions, inherited = 0 } of approvals) {
      for (const [index, { at }] of decisions.entries())
        if (index >= inherited) expected.set(`decision ${id} ${index + 1}`, at);
    }
  }
  for await (const entries of pagesOf((page) => reader.audit({}, page)))
    for (const { id, at } of entries) expected.set(`audit ${id} 1`, at);
  return expected;
}

/**
 * What is wrong with a workspace's chain, or with the records that it covers. `secretKey` is the server's, if it is at
 * hand. Nodes may go on working meanwhile.
 */
export async function checkChain(reader: WorkspaceReader, secretKey?: Buffer): Promise<string[]> {
  // These two are read first, so the chain has all that they need.
  const head = (await storedHead(reader))?.body;
  const expected = await expectedEntries(reader);
  const verifier = new Verifier(head?.hash);
  for (let position = 0, isLast = false; !isLast; ) {
    const page = await entriesAfter(reader, position);
    if (!page) return checkChain(reader, secretKey);
    for (const entry of page.entries) {
      verifier.add(entry);
      expected.delete(`${entry.type} ${entry.id} ${entry.number}`);
    }
    [position, isLast] = [page.end.position, page.isLast];
  }
  const problems = verifier.finish().map(({ problem }) => problem);
  if (head && !isSignatureRight(head)) problems.push("Its stored head does not match its signature.");
  else if (head?.public_key && secretKey && head.public_key !== publicKeyOf(secretKey))
    problems.push("Its stored head was signed with another key than this server's.");
  else if (head && head.position >= verifier.start.position && !verifier.isNotedInChain) {
    const signed = `entry ${head.position}, which was signed at ${head.at}`;
    problems.push(`Its chain does not lead to ${signed}. It was rewritten or cut short.`);
  }
  if (problems.length > 0) return problems;
  const missing = [...expected].filter(([, at]) => at >= verifier.removed.before);
  return missing.map(([name]) => `Its chain has no entry for the ${name.replace(/ \d+$/, "")}.`);
}
