import { digest } from "../../domain/digest.js";
import type { Entity } from "../../domain/entity.js";
import { nextEntity } from "../../domain/entity.js";
import type { RunRecord } from "../../domain/run.js";
import type { Call } from "../operation.js";
import { COMPLETION } from "../retention/dependents.js";
import { ownName } from "./chats.js";

const MOST_LINKS = 32;

/** A conversation in a protocol that has no ids. It is known by what its user has said. */
export interface Conversation {
  agent: string;
  /** The client's name for its own user. */
  user: string | null;
  /** The user's messages, each with the latest reply before it. A reply only chooses among our own records. */
  turns: { text: string; reply: string }[];
  /** How many of them have had a reply. */
  answered: number;
}

/** What came of one request. */
export interface Link {
  run_id: string;
  /** The digest of the reply that the request followed, and the run that gave that reply. */
  reply: string;
  after: string | null;
  /** Its `Idempotency-Key`, as that is stored. */
  key?: string | undefined;
  /** The question that it answered. */
  question_id?: string;
  is_unheard?: true;
}

/** The newest comes first. A regenerated reply, or another chat that begins alike, adds one. */
export type Links = Entity<{ links: Link[] }> | undefined;

export const readLinks = (call: Call, name: string): Promise<Links> => call.reader.entity(COMPLETION, name);

export const mayHaveLostLinks = (stored: Links) => stored?.body.links.length === MOST_LINKS;

export function withLink(call: Call, name: string, stored: Links, link: Link): Entity {
  const others = stored?.body.links.filter((one) => digest(one) !== digest(link)) ?? [];
  const key = { workspace_id: call.caller.workspace_id, kind: COMPLETION, id: name };
  return nextEntity(stored, key, { links: [link, ...others].slice(0, MOST_LINKS) }, { parent: link.run_id });
}

/** The name at each index stands for that many of the user's messages. */
export function namesOf(call: Call, { agent, user, turns }: Conversation): string[] {
  const names = [ownName(call, agent, user)];
  for (const { text } of turns) names.push(digest([names.at(-1), text]));
  return names;
}

export interface Predecessor {
  run: RunRecord;
  /** How many of the user's messages led to it. */
  count: number;
}

/** The run that the earlier messages led to. */
export async function predecessorOf(call: Call, { turns, answered }: Conversation, names: string[]) {
  // A client keeps a message that got an error, so one may be known though it has no reply.
  for (let count = turns.length - 1; count >= Math.max(answered, 1); count--) {
    const links = (await readLinks(call, names[count] ?? ""))?.body.links ?? [];
    const followed = digest(turns[count - 1]?.reply);
    const alike = links.filter(({ reply }) => reply === followed);
    const shown = count === answered ? (turns[count]?.reply ?? "") : "";
    const run = await authorOf(call, alike.length > 0 ? alike : links, shown);
    if (run && !run.forgotten) return { run, count } satisfies Predecessor;
  }
  return undefined;
}

/** The run whose approval or answer is in the reply, or else the newest. */
async function authorOf({ reader }: Call, links: Link[], reply: string): Promise<RunRecord | undefined> {
  const runs = (await Promise.all(links.map(({ run_id }) => reader.run(run_id)))).filter((run) => run !== undefined);
  if (runs.length < 2) return runs[0];
  const [linked] = /\bapr_\w{1,64}/.exec(reply) ?? [];
  const approval = linked ? await reader.approval(linked) : undefined;
  const overlap = ({ answer }: RunRecord) => (answer && reply.includes(answer.trim()) ? answer.length : 0);
  return runs.find(({ id }) => id === approval?.root_run_id) ?? runs.sort((a, b) => overlap(b) - overlap(a))[0];
}
