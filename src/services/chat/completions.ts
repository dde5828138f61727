import { digest } from "../../domain/digest.js";
import { OnceoverError } from "../../domain/errors.js";
import type { Message } from "../../domain/message.js";
import { hasEnded, type RunRecord } from "../../domain/run.js";
import { agentInput, entriesOf } from "../../programs/agent/history.js";
import { checkIdempotencyKey } from "../api.js";
import { commitOnce } from "../commit-once.js";
import { type Call, need } from "../operation.js";
import { planStart } from "../operations/start-run.js";
import { viewRun } from "../run-state.js";
import { lastRunOn, nextEntity, ownName } from "./chats.js";
import { castVotes, type PerformingCall } from "./votes.js";
import { describeWait } from "./waits.js";

/** The kind of the entity that says which run a series of user messages led to. */
const COMPLETION = "completion";
const REPEAT_MS = 3_600_000;

/** A request in a protocol that has no ids. A conversation is known by what its user has said. */
export interface Prompt {
  agent: string;
  /** The client's name for its own user. */
  user: string | null;
  /** The user's messages, in order. */
  texts: string[];
  /** How many of them have had a reply. */
  answered: number;
  /** The client says that it has sent this request before. */
  is_retry: boolean;
  idempotency_key: string | undefined;
}

export interface Completion {
  run: RunRecord;
  /** The question that the message answered. */
  question_id?: string | undefined;
  /** `unheard`: the message was not passed on, since the run still waits. `repeated`: it was carried out before. */
  note?: "unheard" | "repeated" | undefined;
}

interface Link {
  run_id: string;
  question_id?: string;
  /** The `Idempotency-Key` that its answer came with, as it is stored. */
  key?: string | undefined;
  is_unheard?: true;
}

const nameOf = (call: Call, { agent, user, texts }: Prompt, count = texts.length) =>
  ownName(call, agent, user, texts.slice(0, count));

/** The run that answers a prompt. The same prompt again gets the same run, if a second one could repeat a write. */
export async function complete(call: PerformingCall, prompt: Prompt): Promise<Completion> {
  const id = nameOf(call, prompt);
  if (prompt.idempotency_key !== undefined) checkIdempotencyKey(prompt.idempotency_key);
  const key = prompt.idempotency_key && ownName(call, COMPLETION, prompt.idempotency_key);
  const own = await call.reader.entity<Link>(COMPLETION, id);
  const repeat = own && (await repeatOf(call, prompt, own.body, key));
  if (repeat) return withAnswer(call, prompt, repeat);

  const before = await predecessorOf(call, prompt);
  if (before && !hasEnded(before.run)) {
    const question_id = await openQuestionOf(call, before.run);
    const link: Link = { run_id: before.run.id, ...(question_id ? { question_id, key } : { is_unheard: true }) };
    // Stored first, so that a retry answers this question and no later one.
    const put = [nextEntity(call, COMPLETION, id, own, link)];
    if (await call.commit({ workspace_id: call.caller.workspace_id, put })) return complete(call, prompt);
    return withAnswer(call, prompt, { run: before.run, question_id, note: question_id ? undefined : "unheard" });
  }

  // Twins have read the same version, and so share a run.
  const request = { key: key ?? digest([id, own?.version ?? null]), fingerprint: id };
  const newId = call.ambient.newId("run");
  const runId = await commitOnce({ ...call, request }, newId, async () => {
    const start = await planCompletion(call, newId, prompt, before);
    const stored = await call.reader.entity<Link>(COMPLETION, id);
    return { start, put: [nextEntity(call, COMPLETION, id, stored, { run_id: newId })] };
  });
  return { run: await need(call, "run", runId) };
}

async function repeatOf(call: Call, prompt: Prompt, link: Link, key?: string): Promise<Completion | undefined> {
  const { run_id, question_id, is_unheard } = link;
  const run = await call.reader.run(run_id);
  if (!run || is_unheard) return undefined;
  // A key that started a run is looked up in the commit.
  if (key !== undefined) return key === link.key ? { run, question_id } : undefined;
  if (!hasEnded(run)) return { run, question_id };
  if (call.ambient.clock.now() > Date.parse(run.updated_at) + REPEAT_MS) return undefined;
  // To send the request again is how a client learns what came of an approval.
  const [asked] = await call.reader.approvals({ under: run }, { limit: 1, order: "asc" });
  if (asked) return { run, question_id };
  return run.write_calls > 0 ? { run, note: prompt.is_retry ? undefined : "repeated" } : undefined;
}

async function withAnswer(call: PerformingCall, { texts }: Prompt, completion: Completion): Promise<Completion> {
  const { run, question_id: approval_id } = completion;
  if (approval_id) await castVotes(call, run.thread_id, [{ approval_id, approved: true, answer: texts.at(-1) }]);
  return completion;
}

/** The run that the earlier messages led to, and how many of them there were. */
async function predecessorOf(call: Call, prompt: Prompt) {
  // A client keeps a message that got an error, so the one before the last may be known though it has no reply.
  for (const count of new Set([prompt.texts.length - 1, prompt.answered])) {
    const link = await call.reader.entity<Link>(COMPLETION, nameOf(call, prompt, count));
    const run = link && (await call.reader.run(link.body.run_id));
    if (run && !run.forgotten) return { run, count };
  }
  return undefined;
}

async function openQuestionOf(call: Call, run: RunRecord): Promise<string | undefined> {
  const waits = await Promise.all((await viewRun(call.reader, run)).waiting_on.map((on) => describeWait(call, on)));
  return waits.find(({ kind, is_yours }) => kind === "question" && is_yours)?.id;
}

async function planCompletion(call: Call, id: string, prompt: Prompt, before?: { run: RunRecord; count: number }) {
  const { agent, texts, answered } = prompt;
  const messages = texts.slice(before?.count ?? answered).map((content) => ({ role: "user" as const, content }));
  const wanted = { agent, input: { messages } };
  const thread_id = before?.run.thread_id;
  if (!before || !thread_id) return planStart(call, id, wanted);
  if ((await lastRunOn(call, thread_id))?.id === before.run.id) return planStart(call, id, { ...wanted, thread_id });
  // The conversation has branched. The branch gets our own record of what came before, never the client's.
  const facts = await call.reader.messages(thread_id, before.run.turn + 1);
  const earlier: Message[] = (await entriesOf(call.reader, call.limits, facts)).map(({ message }) => message);
  const start = await planStart(call, id, { ...wanted, metadata: { inherited_messages: earlier.length } });
  return { ...start, facts: agentInput([...earlier, ...messages]) };
}

/** A completion's id is its run's. */
export async function completionById(call: Call, id: string): Promise<Completion> {
  const run = await need(call, "run", id);
  if (run.agent !== null && run.parent_id === null) return { run };
  throw new OnceoverError("not_found", `${run.id} is not a run of an agent. Read it at /v1/runs/${run.id}.`);
}
