import { LRUCache } from "lru-cache";
import type { Runtime } from "../../api/runtime.js";
import { type ChildSpec, endKey, type RunContext } from "../../core/engine/context.js";
import { numberedFacts } from "../../core/engine/driver.js";
import type { Caller } from "../../core/model/caller.js";
import type { Pinned, Start } from "../../core/model/change.js";
import type { FactBody, FactKey, FactRecord } from "../../core/model/fact.js";
import type { Limits } from "../../core/model/limits.js";
import { type Answered, type Message, type MessageRecord, publicMessage } from "../../core/model/message.js";
import { EVERYTHING, type Subtree, type WorkspaceReader } from "../../core/model/reader.js";
import { doorNotesOf, hasEnded, type RunRecord } from "../../core/model/run.js";
import type { Store } from "../../core/store/store.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import { isJsonObject, type Json, PAGE_ROOM, stringifyJson } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import { quoted } from "../../lib/text.js";
import { failure, resultMessage, type Told, tellAction, tellAnswer, tellEnding, tellWrites } from "./results.js";

// These name an agent's facts. They are part of the storage format: a paused run must find them after an upgrade.
export const inputKey = (index: number): FactKey<"message"> => `input/${index}`;
export const replyKey = (step: number): FactKey<"message"> => `reply/${step}`;
export const callKey = (reply: string, index: number) => `${reply}/call/${index}`;
export const followUpKey = (reply: string, index: number): FactKey<"message"> => `${reply}/follow-up/${index}`;
export const summaryKey = (reply: string, index: number): FactKey<"summary"> => `${reply}/summary/${index}`;

export function messageFact({ provider_state, ...message }: MessageRecord, about?: Answered): FactBody<"message"> {
  const data = Object.assign(message, about);
  return { type: "message", data, ...(provider_state !== undefined && { internal: { provider_state } }) };
}

export function messageOfFact({ data, internal }: FactBody<"message">): MessageRecord {
  const { model: _model, usage: _usage, ...message } = data;
  return { ...message, ...internal };
}

export function agentInput(messages: readonly Message[]): Start["facts"] {
  return messages.map((message, index) => ({ key: inputKey(index), ...messageFact(message) }));
}

/** Refuses an actor's input that would pass for the system's words, or the model's. */
export function checkRoles({ actor }: Caller, input: Json | undefined, key = "messages"): void {
  const messages = actor && isJsonObject(input) ? [input[key]].flat() : [];
  if (messages.some((message) => isJsonObject(message) && message.role !== "user")) {
    const fix = "To continue a conversation, send its thread_id.";
    throw new OnceoverError("forbidden", `input.${key}: an app's actor may send only the role "user". ${fix}`);
  }
}

/** A message, and where it is recorded. */
export interface Entry {
  message: MessageRecord;
  /** Unique in a conversation. The results of an ended run's last calls have none. */
  id?: string;
  /** The run whose writes are this conversation's own. */
  run?: Subtree;
}

export const entryId = (runId: string, key: string | number) => `${runId}/${key}`;

/** A page of a thread's messages, from those of a run after a `seq`. It has `last` if more follow that fact. */
export async function threadHistory(
  reader: WorkspaceReader,
  limits: Limits,
  threadId: string,
  from: RunRecord | undefined,
  afterSeq: number,
): Promise<{ messages: MessageRecord[]; last: FactRecord<"message"> | undefined }> {
  const facts = await reader.messagesAfter(threadId, from, afterSeq, PAGE_ROOM);
  const last = facts.is_cut && facts.at(-1);
  // The message after the page tells whether its last calls have results of their own.
  const caller = last?.data.tool_calls?.length ? await reader.run(last.run_id) : undefined;
  const [next] = last && caller ? await reader.messagesAfter(threadId, caller, last.seq, 0) : [];
  const entries = await entriesOf(reader, limits, facts, next);
  return { messages: entries.map(({ message }) => message), last };
}

/** The messages of some runs' journals, which `next` follows. Every call of an ended run has exactly one result. */
export async function entriesOf(
  reader: WorkspaceReader,
  limits: Limits,
  journal: FactRecord[],
  next?: FactRecord,
): Promise<Entry[]> {
  const facts = journal.filter((fact) => fact.type === "message");
  const entries: Entry[] = [];
  for (const [index, fact] of facts.entries()) {
    entries.push(entryOf(fact));
    if (!isLeftOpen(fact, facts[index + 1] ?? next)) continue;
    for (const message of await resultsOfEndedRun(reader, limits, fact)) entries.push({ message });
  }
  return entries;
}

function entryOf(fact: FactRecord<"message">): Entry {
  const { run_id, root_run_id, key, seq } = fact;
  return { message: messageOfFact(fact), id: entryId(run_id, key ?? seq), run: { id: run_id, root_run_id } };
}

/** Whether a message makes calls, and is its run's last. */
function isLeftOpen({ run_id, data }: FactRecord<"message">, next: FactRecord | undefined): boolean {
  return next?.run_id !== run_id && Boolean(data.tool_calls?.length);
}

/** A run that ends among its calls records no results. They are read from its rows, so a late outcome shows too. */
async function resultsOfEndedRun(reader: WorkspaceReader, limits: Limits, fact: FactRecord<"message">) {
  const run = await reader.run(fact.run_id);
  if (!run || !hasEnded(run)) return [];
  const page = { ...EVERYTHING, longest: 0 };
  const idsByKey = (rows: { id: string; key: string | null }[]) => new Map(rows.map(({ key, id }) => [key, id]));
  const actions = idsByKey(await reader.actions({ under: run, is_own: true }, page));
  const questions = idsByKey(await reader.approvals({ under: run, is_own: true }, page));
  const children = new Map((await reader.runs({ parent_id: run.id }, page)).map((one) => [one.parent_key, one.id]));

  async function tell(key: string): Promise<Told> {
    const [actionId, questionId, childId] = [actions.get(key), questions.get(key), children.get(endKey(key))];
    const action = actionId && (await reader.action(actionId));
    if (action) return tellAction(action);
    const question = questionId && (await reader.approval(questionId));
    if (question) return tellAnswer(question);
    // The steps of a plan, and their undos, are under the key of the call that handed it in.
    const steps = [...actions].flatMap(([one, id]) => (one?.startsWith(`${key}/`) ? id : []));
    if (steps.length > 0) {
      const made = await Promise.all(steps.map((id) => reader.action(id)));
      const writes = made.flatMap((one) => (one?.side_effect === "write" ? one : []));
      return failure(`The run ended before this plan did.\n${tellWrites(writes, limits.tool_result_characters / 2)}`);
    }
    const child = childId && (await reader.run(childId));
    return child ? tellEnding(reader, child, child) : failure("The run ended before this call was made.");
  }

  // One at a time, since each is read whole and only then cut.
  const results: MessageRecord[] = [];
  for (const [index, call] of (fact.data.tool_calls ?? []).entries())
    results.push(resultMessage(call, await tell(callKey(fact.key ?? "", index)), limits.tool_result_characters));
  return results;
}

/** How many of a run's first messages were copied from the thread that it branched off. */
export const inheritedCount = (run: RunRecord) => Number(doorNotesOf(run).inherited_messages ?? 0);

/** The messages that a run was started with. */
export function startingMessages(context: RunContext): { inherited: Message[]; own: Message[] } {
  const messages = numberedFacts(context, inputKey).map((fact) => publicMessage(messageOfFact(fact)));
  const count = inheritedCount(context.run);
  return { inherited: messages.slice(0, count), own: messages.slice(count) };
}

/** What a parent tells a child run beside its input. */
export type Briefing = {
  /** In place of the agent's own. */
  instructions?: string;
  /** The child joins its parent's conversation after this many of the parent's own messages. None is copied. */
  after_messages?: number;
  /** Or it speaks at its parent's table under this name, and knows the turns so far. None is copied. */
  speaker?: string;
  /** For a sub-agent: the run that first delegated. */
  head_run_id?: string;
};

declare module "../../core/model/fact.js" {
  interface FactTypes {
    briefing: { data: Briefing };
  }
}

const BRIEFING: FactKey<"briefing"> = "briefing";

export function briefingFact(briefing: Briefing): Start["facts"][number] {
  return { key: BRIEFING, type: "briefing", data: briefing };
}

export function briefingOf(context: RunContext): Briefing {
  return context.peek(BRIEFING)?.data ?? {};
}

/** The messages from before a run's own: its thread's earlier turns, or the conversation that it joined. */
export async function earlierMessages(runtime: Runtime, context: RunContext): Promise<MessageRecord[]> {
  return (await earlierOf(runtime, context.run, briefingOf(context))).entries.map(({ message }) => message);
}

/** The child run of a pinned agent, whether it is a sub-agent, a seat or a workflow's node. */
export function agentChild(name: string, definition: Pinned, messages: Message[], briefing?: Briefing): ChildSpec {
  const input = [...(briefing ? [briefingFact(briefing)] : []), ...agentInput(messages)];
  return { kind: "agent", agent: name, definition, input };
}

export interface Earlier {
  entries: Entry[];
  summary?: FactBody<"summary"> | undefined;
  /** The run where later turns will look for a summary of these entries, if they were its conversation. */
  owner_id?: string;
  /** Those of the entries that set a table its task. */
  task?: Entry[];
}

/** All that was said before a run's own messages, read from where it was first recorded. */
export async function earlierOf(runtime: Runtime, run: RunRecord, briefing: Briefing): Promise<Earlier> {
  const reader = runtime.store.in(run.workspace_id);
  if (run.thread_id !== null) {
    if (run.turn === 0) return { entries: [] };
    return threadMemoryOf(runtime.store).before(run.workspace_id, run.thread_id, run.turn, runtime.limits);
  }
  const { after_messages, speaker } = briefing;
  if ((after_messages ?? speaker) === undefined || run.parent_id === null) return { entries: [] };
  const parent = await reader.run(run.parent_id);
  invariant(parent, `${run.parent_id} is not in the store`);
  const transcript = speaker === undefined ? undefined : await readTranscript(runtime, parent, speaker);
  const facts = transcript?.opening ?? (await reader.journal(parent.id, 0, EVERYTHING.limit));
  const above = await earlierOf(runtime, parent, facts.find((fact) => fact.type === "briefing")?.data ?? {});
  const said = (await entriesOf(reader, runtime.limits, facts)).slice(0, after_messages);
  const entries = above.entries.concat(said, transcript?.entries ?? []);
  if (transcript) return { entries, summary: transcript.summary ?? above.summary, task: said };
  return { entries, summary: facts.findLast((fact) => fact.type === "summary") ?? above.summary, owner_id: parent.id };
}

const MOST_THREADS = 1024;
const MOST_CHARACTERS = 16_000_000;
/** What an entry weighs besides its text. */
const CHARACTERS_OF_ENTRY = 300;

/** What the turns before `turn` said. They have ended, so only forgetting can change it. */
interface Known {
  turn: number;
  /** A fact stands for a message whose calls' results are read afresh each time, so that a late outcome shows. */
  parts: (Entry[] | FactRecord<"message">)[];
  summary?: FactRecord<"summary"> | undefined;
  size: number;
}

/** Keeps the threads that are in use, so that a turn reads only the turns since the last that was driven here. */
class ThreadMemory {
  private readonly threads = new LRUCache<string, Known>({ max: MOST_THREADS, maxSize: MOST_CHARACTERS });

  constructor(private readonly store: Store) {
    store.watch(({ source, runs }) => {
      if (source === "gap") this.threads.clear();
      for (const run of runs) if (run.forgotten) this.threads.delete(`${run.workspace_id} ${run.thread_id}`);
    });
  }

  /** The entries are shared, and must not be altered. */
  async before(workspaceId: string, threadId: string, turn: number, limits: Limits) {
    const reader = this.store.in(workspaceId);
    const key = `${workspaceId} ${threadId}`;
    const kept = this.threads.get(key);
    const known: Known = kept && kept.turn <= turn ? kept : { turn: 0, parts: [], size: 1 };
    this.threads.set(key, known, { size: known.size });

    const facts = await reader.messages(threadId, turn, known.turn);
    const summary = (await reader.lastOnThread(threadId, turn, "summary", known.turn)) ?? known.summary;
    const parts = withFacts(known.parts, facts);
    const size = facts.reduce((sum, fact) => sum + sizeOf(fact), known.size);
    // It is gone if the thread was forgotten during those reads.
    if (this.threads.peek(key) === known) this.threads.set(key, { turn, parts, summary, size }, { size });

    const read = parts.map((part) => (Array.isArray(part) ? part : entriesOf(reader, limits, [part])));
    return { entries: ([] as Entry[]).concat(...(await Promise.all(read))), summary };
  }
}

export const threadMemoryOf = oncePer((store: Store) => new ThreadMemory(store));

function withFacts(before: Known["parts"], facts: FactRecord<"message">[]): Known["parts"] {
  const parts = before.map((part, index) => (index === before.length - 1 && Array.isArray(part) ? [...part] : part));
  for (const [index, fact] of facts.entries()) {
    const last = parts.at(-1);
    if (isLeftOpen(fact, facts[index + 1])) parts.push(fact);
    else if (Array.isArray(last)) last.push(entryOf(fact));
    else parts.push([entryOf(fact)]);
  }
  return parts;
}

function sizeOf({ data, internal }: FactRecord): number {
  return CHARACTERS_OF_ENTRY + stringifyJson([data, internal]).length;
}

/** The others get a turn's text between `lead` and `record`, or nothing if `lead` is null. */
export type Spoken = { speaker: string; lead: string | null; record: string };

/** A table as one speaker knows it: its own turns in full, and what the others said. */
interface Transcript {
  /** The table's facts from before its first turn ended. */
  opening: FactRecord[];
  entries: Entry[];
  summary?: FactBody<"summary"> | undefined;
  /** How much of the table's journal has been read. */
  seq: number;
}

const MOST_CACHED_ENTRIES = 20_000;

// Without it, each turn would read every turn before it again. A journal only grows, so nothing here goes stale.
const cacheOf = oncePer((_: Store) => new LRUCache<string, Transcript>({ max: 64, maxSize: MOST_CACHED_ENTRIES }));

async function readTranscript({ store, limits }: Runtime, table: RunRecord, speaker: string): Promise<Transcript> {
  const cache = cacheOf(store);
  const key = `${table.id}/${speaker}`;
  const known = cache.get(key) ?? { opening: [], entries: [], seq: 0 };
  const transcript: Transcript = { ...known, opening: [...known.opening], entries: [...known.entries] };
  const reader = store.in(table.workspace_id);
  for (const fact of await reader.journal(table.id, known.seq, EVERYTHING.limit)) {
    transcript.seq = fact.seq;
    if (fact.type !== "turn.ended") {
      if (transcript.entries.length === 0) transcript.opening.push(fact);
    } else if (fact.internal.speaker === speaker) {
      const own = await reader.journal(fact.data.child_run_id, 0, EVERYTHING.limit);
      for (const entry of await entriesOf(reader, limits, own)) transcript.entries.push({ ...entry, run: table });
      transcript.summary = own.findLast((one) => one.type === "summary") ?? transcript.summary;
    } else transcript.entries.push(...saidByAnother(fact));
  }
  cache.set(key, transcript, { size: transcript.entries.length + 1 });
  return transcript;
}

function saidByAnother({ run_id, seq, data, internal }: FactRecord<"turn.ended">): Entry[] {
  const { lead, record } = internal;
  if (lead === null) return [];
  const content = [lead, quoted(data.text), record].filter(Boolean).join("\n");
  return [{ id: entryId(run_id, seq), message: { role: "user", content } }];
}
