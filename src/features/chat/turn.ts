import { type Call, need } from "../../api/operation.js";
import { type Action, isSettled } from "../../core/model/action.js";
import { type Approval, type ApprovalRecord, wantsAnswer } from "../../core/model/approval.js";
import type { Message } from "../../core/model/message.js";
import type { RunRecord, Usage, WaitingOn } from "../../core/model/run.js";
import { type Review, reviewOf } from "../../core/policy/review.js";
import { Tally } from "../../core/policy/votes.js";
import { OnceoverError } from "../../lib/errors.js";
import { canonicalJson, type Json, type JsonObject } from "../../lib/json.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import { inheritedCount, tellAnswer } from "../agents/index.js";
import type { RunEvent } from "../runs/contract.js";
import { runEvents, viewRun } from "../runs/index.js";

export interface Stop {
  type: "stop";
  status: "waiting" | "done" | "failed" | "cancelled";
  waits: { wait: ChatWait; call: ChatCall | undefined }[];
  answer: string | null;
  output: Json;
  error: ErrorInfo | null;
  usage: Usage;
}

/** What a chat shows of a run. Each reading gives the same ids, so a door can leave out what its client holds. */
export type Piece =
  | { type: "text"; id: string; delta: string }
  | { type: "text_end"; id: string; text: string }
  /** The model is being asked again, and the text so far is void. */
  | { type: "text_dropped"; id: string }
  | { type: "call"; call: ChatCall }
  | Stop;

/**
 * A run from its start, until it ends or waits. With `outwait`, it goes on through any wait in which the caller has
 * nothing to decide. It throws if it is cut off.
 */
export async function* readTurn(
  call: Call<"links" | "watcher">,
  run: RunRecord,
  outwait = false,
): AsyncGenerator<Piece> {
  const texts = new Texts(run);
  const calls = new Calls(run.id);
  let position = 0;
  for (;;) {
    let stop: Stop | undefined;
    for await (const event of eventsAtAnyPace(call, run, position)) {
      position = Number(event.id ?? position);
      if (event.type === "action") yield* pieces(calls.onAction(event.data));
      else if (event.type === "approval") yield* pieces(calls.onApproval(event.data));
      else if (event.type === "delta" && !event.data.run_id) yield* texts.add(event.data.text);
      else if (event.type === "reset" && !event.data.run_id) yield* texts.drop();
      else if (event.type === "message" && !event.data.run_id) yield* texts.finish(event.data);
      else stop = await stopOf(call, event, calls);
    }
    if (!stop) throw new OnceoverError("conflict", "The reply was cut off, but its run goes on. Ask for it again.");
    yield* texts.drop();
    yield stop;
    if (!outwait || stop.status !== "waiting" || stop.waits.some(({ wait }) => wait.is_yours)) return;
    await untilMoved(call, run, position);
  }
}

/** A chat's client cannot resume from an event, so for one that falls behind it is done here. */
async function* eventsAtAnyPace(call: Call<"watcher">, run: RunRecord, after: number): AsyncGenerator<RunEvent> {
  let position = after;
  for (let fruitless = 0; ; fruitless++) {
    try {
      for await (const event of runEvents(call, run, position)) {
        position = Number(event.id ?? position);
        if (event.type !== "ready") fruitless = 0;
        yield event;
      }
      return;
    } catch (error) {
      // The text so far may alone be more than a stream's buffer.
      if (!(error instanceof OnceoverError && error.code === "limit_exceeded") || fruitless > 1) throw error;
    }
  }
}

function* pieces(calls: Iterable<ChatCall>): Generator<Piece> {
  for (const call of calls) yield { type: "call", call };
}

async function stopOf(call: Call<"links">, { type, data }: RunEvent, calls: Calls): Promise<Stop | undefined> {
  if (type !== "interrupt" && type !== "done" && type !== "error") return undefined;
  const { answer, output, error, usage } =
    type === "done" ? data : await viewRun(call.reader, await need(call, "run", data.run_id));
  const described = await Promise.all(type === "interrupt" ? data.waiting_on.map((on) => describeWait(call, on)) : []);
  const waits = described.map((wait) => ({ wait, call: calls.behind(wait) }));
  return { type: "stop", status: data.status as Stop["status"], waits, answer, output, error, usage };
}

async function untilMoved(
  { watcher, reader, signal }: Call<"watcher">,
  { id }: RunRecord,
  position: number,
): Promise<void> {
  const subscription = watcher.tree(id).closeOn(signal);
  try {
    // A timer wakes a run without a fact, so any news will do.
    if ((await reader.treeJournal(id, position, 1)).length === 0) await subscription.hasMore();
  } finally {
    subscription.close();
  }
}

/** Makes one series of texts from live deltas and stored messages, which may not agree. */
class Texts {
  private count = 0;
  private partial = "";
  /** The messages that the run began with, copied from another thread, and has yet to pass. */
  private inherited: number;

  constructor(private readonly run: RunRecord) {
    this.inherited = inheritedCount(run);
  }

  private get id(): string {
    return `${this.run.id}-${this.count}`;
  }

  *add(delta: string): Generator<Piece> {
    this.partial += delta;
    if (delta) yield { type: "text", id: this.id, delta };
  }

  *drop(): Generator<Piece> {
    if (this.partial) yield { type: "text_dropped", id: this.id };
    this.partial = "";
  }

  *finish({ role, content }: Message): Generator<Piece> {
    if (this.inherited-- > 0 || role !== "assistant") return;
    if (!content.startsWith(this.partial)) yield* this.drop();
    yield* this.add(content.slice(this.partial.length));
    if (content) yield { type: "text_end", id: this.id, text: content };
    this.partial = "";
    this.count += 1;
  }
}

type Outcome =
  | { kind: "output"; output: Json }
  /** `replaced`: the call was edited, or people were asked again, so it goes on under another id. */
  | { kind: "error" | "rejected" | "replaced"; message: string };

/** A tool call or a question, as a chat shows it. Its id always stands for the same arguments and the same approval. */
export interface ChatCall {
  id: string;
  tool: string;
  args: Json;
  outcome?: Outcome;
}

const REPLACED: Outcome = { kind: "replaced", message: "This call changed before it was sent. Its new form follows." };

function planOutcome(status: Approval["status"]): Outcome {
  if (status === "approved") return { kind: "output", output: status };
  if (status === "superseded") return REPLACED;
  return { kind: status === "rejected" ? status : "error", message: `The plan was ${status}.` };
}

/** The name shown for a question that no tool asked, such as whether to pass a budget. */
const QUESTION = "question";

/** Follows a run's actions. A sub-agent's or a cell's are shown only once they need a person. */
class Calls {
  private readonly open = new Map<string, { base: string; call: ChatCall }>();
  /** A plan's approval is shown as a call, and its steps as calls of their own. */
  private readonly plans = new Set<string | null>();

  constructor(private readonly runId: string) {}

  *onAction(action: Action): Generator<ChatCall> {
    const { id, tool, args, status, approval_id } = action;
    const before = this.open.get(id);
    if (!before && action.run_id !== this.runId && approval_id === null && status !== "uncertain") return;
    const base = (this.plans.has(approval_id) ? null : approval_id) ?? before?.base ?? id;
    const isSame = before?.base === base && canonicalJson(before.call.args) === canonicalJson(args);
    const call = isSame ? before.call : { id: before?.base === base ? `${base}-edited` : base, tool, args };
    if (before && !isSame) yield { ...before.call, outcome: REPLACED };
    if (isSettled(action)) {
      this.open.delete(id);
      yield { ...call, outcome: outcomeOf(action) };
      return;
    }
    this.open.set(id, { base, call });
    // One that has yet to be sent is shown when the run pauses, since only then is it known whom it waits for.
    if (status === "dispatched" || status === "uncertain") yield call;
  }

  *onApproval(approval: Approval): Generator<ChatCall> {
    const { id, kind, tool, args, preview, status } = approval;
    if (kind === "plan") this.plans.add(id);
    if (kind === "tool_call" || status === "pending") return;
    if (kind === "plan") return yield { id, tool: tool ?? "", args, outcome: planOutcome(status) };
    const { text, isError } = status === "approved" ? { text: status, isError: false } : tellAnswer(approval);
    const outcome: Outcome = isError
      ? { kind: status === "rejected" ? "rejected" : "error", message: text }
      : { kind: "output", output: text };
    yield { id, tool: tool ?? QUESTION, args: args ?? { question: preview }, outcome };
  }

  /** The call that a wait blocks, if the chat shows it. */
  behind({ id, tool, args, approval }: ChatWait): ChatCall | undefined {
    if (!approval) return this.open.get(id)?.call;
    return { id, tool: tool ?? QUESTION, args: args ?? { question: approval.preview } };
  }
}

function outcomeOf({ status, result, error }: Action): Outcome {
  if (status === "succeeded" || status === "answered") return { kind: "output", output: result };
  return { kind: status === "rejected" ? status : "error", message: error?.message ?? `The call was ${status}.` };
}

/** One thing that a run waits for, as the person in the chat is told of it. */
export interface ChatWait {
  kind: WaitingOn["kind"] | "question";
  id: string;
  /** A sentence for people. */
  message: string;
  /** Its page in the console. */
  url: string | null;
  tool: string | null;
  args: Json;
  /** The caller can move it on: they may decide, and have not voted yet. */
  is_yours: boolean;
  /** For an approval or a question. */
  approval?: Review &
    Pick<ApprovalRecord, "preview" | "reasons" | "chain" | "repeat_of" | "expires_at"> & {
      answer_schema: JsonObject | null;
    };
}

export async function describeWait(call: Call<"links">, { kind, id, retry_at }: WaitingOn): Promise<ChatWait> {
  if (kind === "approval")
    return describeApproval(call, await new Tally(call.reader).present(await need(call, "approval", id)));
  const action = await call.reader.action(id);
  const { tool = null, args = null } = action ?? {};
  const messages = {
    resolution: `It is not known whether ${tool} happened. A person must check.`,
    target: `${tool} waits for another call on the same target.`,
    tool: `${tool ?? "The run"} waits for its tool to be available.`,
    timer: "The run waits for a timer.",
    sign_in: "The run waits for somebody to sign in to an MCP server.",
    model: `The model is not answering. The run is kept, and tries again at ${retry_at}.`,
  };
  return { kind, id, message: messages[kind], url: action ? call.links.action(id) : null, tool, args, is_yours: false };
}

function describeApproval({ ambient, caller, links }: Call<"links">, record: ApprovalRecord): ChatWait {
  const { id, tool, args, preview, reasons, chain, repeat_of, expires_at, answer_schema } = record;
  const review = reviewOf(record, caller, ambient.clock.now());
  const isQuestion = wantsAnswer(record);
  return {
    kind: isQuestion ? "question" : "approval",
    id,
    message: record.kind === "question" ? (preview ?? "") : `${tool} needs approval${preview ? `: ${preview}` : "."}`,
    url: links.approval(id),
    tool,
    args,
    is_yours: review.may.includes(isQuestion ? "respond" : "approve"),
    approval: { ...review, preview, reasons, chain, repeat_of, expires_at, answer_schema },
  };
}
