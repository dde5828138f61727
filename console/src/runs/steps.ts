import { type Fact, type FactType, isAbout, type JournalFact, typedFacts } from "../../../src/core/model/fact.ts";
import type { Message } from "../../../src/core/model/message.ts";
import type { Action, Approval, Json, JsonObject, Run } from "../app/api.ts";

type Ending = Partial<Pick<Run, "status" | "answer" | "output" | "error">>;

interface Timed {
  /** Of the fact that began it. */
  seq: number;
  /** Of the latest fact that changed it. */
  version: number;
  at: string;
  ended_at?: string;
}

export type Step = Timed &
  (
    | { kind: "message"; message: Message; model?: string; usage?: Partial<Run["usage"]>; isAside: boolean }
    | { kind: "call"; action: Action; approval?: Approval }
    | { kind: "decision"; approval: Approval }
    | { kind: "child"; run_id: string; ending: Ending; part?: string }
    | { kind: "code"; title: string; text: string }
    | { kind: "node"; node: string; route?: string; updates?: Json; error?: Run["error"] }
    | { kind: "sleep"; until: string }
    | { kind: "outage"; model?: string; cause: string; retry_at: string; tries: number }
    | { kind: "end"; ending: Ending }
    | { kind: "note"; type: string; data: JsonObject }
  );

export type StepOf<Kind extends Step["kind"]> = Extract<Step, { kind: Kind }>;
type Body = Step extends infer One ? (One extends Step ? Omit<One, "seq" | "version" | "at"> : never) : never;

/** Bookkeeping, or what another step tells. The journal shows it. */
const UNTOLD = new Set<FactType>([
  "run.created",
  "run.parked",
  "child.waiting",
  "briefing",
  "item.started",
  "state.restored",
  "state.saved",
  "turn.ended",
  "runner.called",
  "runner.opening",
  "plan.asked",
  "plan.checked",
  "undo.ended",
  "undo.found",
  "undo.proposed",
  "undo.reached",
]);

/** Sums a run's facts into steps, in the order that they happened. A fact of an unknown type becomes a note. */
export function stepsOf(facts: readonly Fact[]): Step[] {
  const fold = new Fold();
  for (const fact of typedFacts(facts)) fold.add(fact);
  return [...fold.steps];
}

class Fold {
  readonly steps = new Set<Step>();
  /** By an action's, approval's or child's id, or a node's name. Visits to one node may overlap. */
  private readonly open = new Map<string, Step[]>();
  /** The model's calls whose results a step shows already. */
  private readonly shownCalls = new Set<unknown>();
  private previousAt: string | undefined;

  add(fact: JournalFact): void {
    if (!UNTOLD.has(fact.type)) this.tell(fact);
    this.previousAt = fact.at;
  }

  private tell(fact: JournalFact): unknown {
    const { type, data, at } = fact;
    if (type === "message") return this.message(fact, data);
    if (type === "model.replied") {
      const content = "text" in data ? data.text : data.message.content;
      return this.message(fact, { role: "assistant", content });
    }
    if (type === "model.unavailable" || type === "tool.unavailable") return this.outage(fact);
    if (type === "input" && "source" in data) {
      return this.begin(fact, { kind: "code", title: "Program", text: data.source });
    }
    if (type === "cell.step") {
      return data.texts.length > 0 && this.begin(fact, { kind: "code", title: "Output", text: data.texts.join("\n") });
    }
    if (type === "turn.started") {
      const [child] = this.open.get(`run:${data.child_run_id}`) ?? [];
      return child && Object.assign(child, { part: `${data.role}, round ${data.round}`, version: fact.seq });
    }
    if (isAbout(fact, "action") || isAbout(fact, "approval")) return this.sum(fact);
    if (type === "child.started") {
      return this.begin(fact, { kind: "child", run_id: data.run_id, ending: {} }, `run:${data.run_id}`);
    }
    if (type === "child.ended") return this.finish(fact, `run:${data.run_id}`, { ending: data });
    if (type === "node.started") {
      return this.begin(fact, { kind: "node", node: data.node }, `node:${data.node}`);
    }
    if (type === "node.ended") {
      return this.finish(fact, `node:${data.node}`, { route: data.route, updates: data.updates, error: data.error });
    }
    if (type === "item.ended" && !data.error) return undefined;
    if (type === "sleep.started") return this.begin(fact, { kind: "sleep", until: data.until }, `sleep:${data.node}`);
    if (type === "sleep.ended") return this.finish(fact, `sleep:${data.node}`, {});
    if (type === "run.done" || type === "run.failed" || type === "run.cancelled") {
      return this.end(fact, { status: type.slice("run.".length), error: data.error } as Ending);
    }
    return this.begin(fact, { kind: "note", type, data, ended_at: at });
  }

  private message(
    fact: JournalFact<"message" | "runner.model.replied" | "workflow.model.replied">,
    message: Message,
  ): void {
    if (message.role === "tool" && this.shownCalls.has(message.tool_call_id)) return;
    // A provider's call ids may repeat from one reply to the next.
    if (message.role === "assistant") this.shownCalls.clear();
    const { model, usage } = fact.data;
    // Only a reply is recorded, so the model is taken to have been asked right after the fact before.
    const at = (model && this.previousAt) || fact.at;
    // What a model told a node or a plugin is not part of the conversation.
    const isAside = fact.type !== "message";
    this.begin({ ...fact, at }, { kind: "message", message, model, usage, isAside, ended_at: fact.at });
  }

  /** The tries of one call are one step. */
  private outage(fact: JournalFact<"model.unavailable" | "tool.unavailable">): void {
    const { cause, retry_at, since } = fact.data;
    const model = fact.type === "model.unavailable" ? fact.data.model : undefined;
    const [key, latest] = [`outage:${since}`, { model, cause, retry_at }];
    const step = this.open.get(key)?.[0] ?? this.begin(fact, { kind: "outage", ...latest, tries: 0 }, key);
    if (step.kind === "outage")
      Object.assign(step, latest, { tries: step.tries + 1, version: fact.seq, ended_at: fact.at });
  }

  /** A fact holds only what changed. */
  private sum(fact: JournalFact<"action" | "approval.requested" | "approval.changed">): void {
    const key = fact.data.id;
    // A journal leaves these out until they are set.
    const unset = { can_undo: false, undoes: null, undone_by: null };
    const fresh = isAbout(fact, "action") ? { kind: "call", action: unset } : { kind: "decision", approval: {} };
    const step = (this.open.get(key)?.[0] ?? this.begin(fact, fresh as Body, key)) as StepOf<"call" | "decision">;
    const sum = Object.assign(step.kind === "call" ? step.action : step.approval, fact.data);
    step.version = fact.seq;
    step.ended_at = sum.settled_at ?? undefined;
    this.shownCalls.add(sum.tool_call_id);
    const [call] = step.kind === "call" ? [step] : (this.open.get(step.approval.action_id ?? "") ?? []);
    if (call?.kind !== "call") return;
    if (fact.type === "approval.requested" && step.kind === "decision") call.approval = step.approval;
    call.version = fact.seq;
    // A call that had to wait belongs after the decision on it, where it was made.
    if (fact.type === "approval.requested" || (call.approval && fact.type === "action.dispatched")) {
      this.steps.delete(call);
      this.steps.add(call);
    }
  }

  /** Nodes and timers get no fact of their own when the run ends under them. */
  private end(fact: Fact, ending: Ending): void {
    for (const step of [...this.open.values()].flat()) {
      if (step.kind === "node" || step.kind === "sleep") Object.assign(step, { ended_at: fact.at, version: fact.seq });
    }
    this.begin(fact, { kind: "end", ending, ended_at: fact.at });
  }

  private begin({ seq, at }: Fact, body: Body, key?: string): Step {
    const step = { seq, version: seq, at, ...body };
    this.steps.add(step);
    if (key) this.open.set(key, [...(this.open.get(key) ?? []), step]);
    return step;
  }

  private finish({ seq, at }: Fact, key: string, more: object): void {
    const step = this.open.get(key)?.shift();
    if (step) Object.assign(step, more, { version: seq, ended_at: at });
    if (this.open.get(key)?.length === 0) this.open.delete(key);
  }
}

const BAD_OUTCOMES = ["failed", "uncertain", "denied", "rejected", "expired", "abandoned"];

export function isProblem(step: Step): boolean {
  if (step.kind === "call") return BAD_OUTCOMES.includes(step.action.status);
  if (step.kind === "child" || step.kind === "end") return step.ending.status === "failed";
  if (step.kind === "message") return step.message.is_error === true;
  if (step.kind === "note") return Boolean(step.data.error);
  return step.kind === "outage" || (step.kind === "node" && Boolean(step.error));
}
