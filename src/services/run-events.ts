import { type Action, isSettled, publicAction } from "../domain/action.js";
import { type Approval, publicApproval } from "../domain/approval.js";
import type { RunEvent } from "../domain/event.js";
import type { FactRecord } from "../domain/fact.js";
import { type Message, publicMessage } from "../domain/message.js";
import { isWorking, type RunRecord } from "../domain/run.js";
import { EVERYTHING, type LiveRecord, type Subtree, type WorkspaceReader } from "../store/store.js";
import { type Call, need } from "./operation.js";
import { viewRun } from "./run-state.js";
import type { Subscription } from "./watcher.js";

const FACTS_AT_ONCE = 500;

/** Turns a tree's facts into events. A fact holds only what changed, so each object is summed from the start. */
class Narrator {
  position = 0;
  private readonly runIds: Set<string>;
  private readonly open = new Map<string, object>();
  /** A reader who resumes may hold text from a model call that has since been started again. */
  private mayHoldStaleText: boolean;

  constructor(
    private readonly runId: string,
    private lastSent: number,
  ) {
    this.runIds = new Set([runId]);
    this.mayHoldStaleText = lastSent > 0;
  }

  *onFact(fact: FactRecord): Generator<RunEvent> {
    if (fact.position <= this.position) return;
    this.position = fact.position;
    if (fact.type === "run.created" && this.runIds.has(fact.data.parent_id as string)) this.runIds.add(fact.run_id);
    const event = this.runIds.has(fact.run_id) ? this.eventOf(fact) : undefined;
    if (!event || fact.position <= this.lastSent) return;
    this.mayHoldStaleText = false;
    yield { ...this.nextId(), ...event };
  }

  *onLive({ run_id, live }: LiveRecord): Generator<RunEvent> {
    if (!this.runIds.has(run_id)) return;
    const from = this.from(run_id);
    if (live.type === "reset" || this.mayHoldStaleText) yield { type: "reset", data: from };
    this.mayHoldStaleText = false;
    if (live.type === "delta") yield { type: "delta", data: { text: live.text, ...from } };
  }

  nextId(): { id?: string } {
    if (this.position <= this.lastSent) return {};
    this.lastSent = this.position;
    return { id: String(this.position) };
  }

  private eventOf({ type, data, run_id }: FactRecord): RunEvent | undefined {
    if (type === "message") return { type, data: { ...publicMessage(data as Message), ...this.from(run_id) } };
    const isAction = type.startsWith("action.");
    if (!isAction && !type.startsWith("approval.")) return undefined;
    const id = data.id as string;
    const sum = { ...this.open.get(id), ...data };
    const isFinal = isAction ? isSettled(sum as Action) : sum.status !== "pending" && sum.status !== "approved";
    if (isFinal) this.open.delete(id);
    else this.open.set(id, sum);
    if (!isAction) return { type: "approval", data: publicApproval(sum as Approval) };
    return "status" in data ? { type: "action", data: publicAction(sum as Action) } : undefined;
  }

  private from(run_id: string): { run_id?: string } {
    return run_id === this.runId ? {} : { run_id };
  }
}

/**
 * A run's events, from the store and then live, until it waits or ends. `early` is a subscription from before
 * the run began: with it nothing is missed, even of a run that forgets its journal.
 */
export async function* runEvents(
  call: Call,
  { id, root_run_id }: Subtree,
  after: number,
  early?: Subscription,
): AsyncGenerator<RunEvent> {
  const subscription = (early ?? call.watcher.tree(root_run_id)).closeOn(call.signal);
  try {
    let run = await need(call, "run", id);
    yield { type: "ready", data: { run_id: id, thread_id: run.thread_id } };
    const narrator = new Narrator(id, after);
    for (let hasMore = !early; hasMore; ) {
      const facts = await call.reader.treeJournal(root_run_id, narrator.position, FACTS_AT_ONCE);
      for (const fact of facts) yield* narrator.onFact(fact);
      hasMore = facts.length === FACTS_AT_ONCE;
    }
    do {
      const unread = subscription.take();
      // Text from before a fact that was already told would come out of order.
      const lastTold = unread.findLastIndex((news) => "seq" in news && news.position <= narrator.position);
      for (const [index, news] of unread.entries()) {
        if ("run" in news) run = news.run.id === id ? news.run : run;
        else if ("seq" in news) yield* narrator.onFact(news);
        else if (index > lastTold) yield* narrator.onLive(news);
      }
      if (!isWorking(run)) return yield { ...narrator.nextId(), ...(await closingEvent(call.reader, run)) };
    } while (await subscription.hasMore());
  } finally {
    subscription.close();
  }
}

async function closingEvent(reader: WorkspaceReader, record: RunRecord): Promise<RunEvent> {
  const { id: run_id, thread_id, status, waiting_on, answer, output, usage, error } = await viewRun(reader, record);
  const head = { run_id, thread_id, status };
  if (status === "failed")
    return { type: "error", data: { ...head, code: error?.code ?? "", message: error?.message ?? "" } };
  if (status !== "waiting") return { type: "done", data: { ...head, answer, output, usage, error } };
  const pending = await reader.approvals({ under: record, status: "pending" }, EVERYTHING);
  return { type: "interrupt", data: { ...head, waiting_on, approvals: pending.map(publicApproval) } };
}
