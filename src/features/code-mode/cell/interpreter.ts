import { randomBytes } from "node:crypto";
import { withoutSecrets } from "../../../adapters/credentials.js";
import type { CellOutcome, Delivery, FailureKind, Sandbox, Session, Step } from "../../../adapters/sandbox/sandbox.js";
import type { Runtime } from "../../../api/runtime.js";
import type { RunContext } from "../../../core/engine/context.js";
import { SUBMIT_PLAN } from "../../../core/model/plan.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { canonicalJson, type Json } from "../../../lib/json.js";
import type { Redact } from "../../../lib/redaction.js";
import { type Ask, type CellInput, type StepRecord, slotsOf } from "./journal.js";
import { searchTools, type ToolTable } from "./tool-table.js";

export interface CellRuntime extends Runtime {
  sandbox(): Promise<Sandbox>;
}

type Progress = Omit<StepRecord, "answered" | "now_ms">;

export function stopped(kind: FailureKind, message: string): Progress {
  return { asks: [], texts: [], compute_ms: 0, end: { ok: false, error: { kind, message } } };
}

/** Runs a cell's steps in the sandbox. A parked run has no process, so a new one is first taken through the past. */
export class Interpreter {
  /** What the cell has stored. Each process works it out afresh, and it is recorded once, at the end. */
  readonly stored = new Map<string, Json>();
  private readonly past: { delivery: Delivery | undefined; step: StepRecord }[] = [];
  private readonly loaded = new Map<string, Json | undefined>();
  private readonly newlyLoaded: NonNullable<StepRecord["loaded"]> = [];
  private live: { session: Session; signal: AbortSignal } | undefined;

  constructor(
    private readonly runtime: CellRuntime,
    private readonly context: RunContext,
    private readonly input: CellInput,
    private readonly table: ToolTable,
    private readonly hasPlans: boolean,
  ) {}

  /** Every recorded step comes through here, whoever worked it out. */
  remember(delivery: Delivery | undefined, step: StepRecord): void {
    this.past.push({ delivery, step });
    for (const [key, value] of step.loaded ?? []) this.loaded.set(key, value);
  }

  /** The next step. The first one has no delivery. */
  async advance(delivery: Delivery | undefined, nowMs: number): Promise<Progress> {
    try {
      const session = this.live?.signal.aborted ? undefined : this.live?.session;
      if (delivery && session && !session.hasGivenWay) return this.take(await session.deliver(delivery));
      return await this.advanceAfresh(delivery, nowMs, session !== undefined);
    } catch (error) {
      if (error instanceof OnceoverError && error.code === "store_unavailable") throw error;
      return stopped("execution_error", `The sandbox failed: ${this.runtime.ambient.redact(messageOf(error))}`);
    }
  }

  close(): void {
    this.live?.session.kill();
  }

  /** To have given way to other cells is no pause of this one's making, so it is not counted. */
  private async advanceAfresh(delivery: Delivery | undefined, nowMs: number, hasGivenWay: boolean): Promise<Progress> {
    const { limits } = this.runtime;
    const pauses = this.past.filter(({ step }) => step.process).length;
    if (!hasGivenWay && pauses > limits.cell_pauses) {
      const cause = `The cell paused more than ${limits.cell_pauses} times (limits.cell_pauses).`;
      return stopped("limit_exceeded", `${cause} Make its calls together, so that they are decided together.`);
    }
    const first = this.past[0]?.step;
    // Cells make keys from it, so it must not be guessable. It is recorded where no reply shows it.
    const seed = first?.process?.seed ?? randomBytes(32).toString("hex");
    const session = await this.start(seed, first?.now_ms ?? nowMs);
    let step = session.first;
    for (const [index, { step: recorded }] of this.past.entries()) {
      if (!isSame(this.take(step), recorded)) return diverged(step, first?.process?.version !== session.version);
      step = await session.deliver((this.past[index + 1]?.delivery ?? delivery) as Delivery);
    }
    return { ...this.take(step), ...(!hasGivenWay && { process: { seed, version: session.version } }) };
  }

  private async start(seed: string, now_ms: number): Promise<Session> {
    const { limits } = this.runtime;
    const { language, source } = this.input;
    const signal = this.context.released;
    const compute_ms = this.past.reduce((sum, { step }) => sum + step.compute_ms, 0);
    const cell = {
      workspace_id: this.context.run.workspace_id,
      language,
      source,
      seed,
      now_ms,
      tools: [...this.table.keys(), ...(this.hasPlans ? [SUBMIT_PLAN] : [])],
      load: (key: string) => this.load(key),
      searchTools: (query: string) => searchTools(this.table, query),
      limits: {
        compute_ms: limits.cell_compute_seconds * 1000,
        memory_bytes: language === "python" ? limits.cell_python_bytes : limits.cell_javascript_bytes,
        calls: limits.cell_calls,
        output_bytes: limits.cell_output_bytes,
        value_bytes: limits.tool_result_bytes,
      },
      ...(this.past.length > 0 && { replay: { steps: this.past.length, compute_ms } }),
    };
    const session = await (await this.runtime.sandbox()).start(cell, signal);
    this.live = { session, signal };
    return session;
  }

  private take({ effects, compute_ms, end }: Step): Progress {
    // A cell is given no secret, but can put one together from what a tool has scrambled.
    const { redact } = this.runtime.catalogues(this.context.run.workspace_id);
    const progress: Progress = { asks: [], texts: [], compute_ms, ...(end && { end: redactedEnd(end, redact) }) };
    for (const effect of effects) {
      if (effect.kind === "store") this.stored.set(effect.key, withoutSecrets(effect.value, redact));
      else if (effect.kind === "text") progress.texts.push(redact(effect.text));
      else progress.asks.push(effect);
    }
    if (this.newlyLoaded.length > 0) progress.loaded = this.newlyLoaded.splice(0);
    return progress;
  }

  private async load(key: string): Promise<Json | undefined> {
    const { given = {} } = this.input;
    if (Object.hasOwn(given, key)) return given[key];
    if (this.loaded.has(key)) return this.loaded.get(key);
    const { run } = this.context;
    const reader = this.runtime.store.in(run.workspace_id);
    const found = await Promise.all(slotsOf(this.context, key).map((slot) => reader.lastInSlot(run.root_run_id, slot)));
    const fact = found.find(Boolean);
    this.loaded.set(key, fact?.data.value);
    this.newlyLoaded.push(fact ? [key, fact.data.value] : [key]);
    return fact?.data.value;
  }
}

function redactedEnd(end: CellOutcome, redact: Redact): CellOutcome {
  if (!end.ok) return { ok: false, error: { ...end.error, message: redact(end.error.message) } };
  return end.value === undefined ? end : { ok: true, value: withoutSecrets(end.value, redact) };
}

/** Only what reaches the world counts. An engine that numbers a line otherwise has not diverged. */
function isSame(again: Progress, recorded: StepRecord): boolean {
  const essence = (asks: Ask[]) => canonicalJson(asks.map((ask) => ({ ...ask, line: null })));
  return !again.end && essence(again.asks) === essence(recorded.asks);
}

function diverged({ end }: Step, isAnotherEngine: boolean): Progress {
  const how = end?.ok === false ? `failed (${end.error.message})` : "did not do what it had done before";
  const why = isAnotherEngine ? " The sandbox was upgraded during the pause." : "";
  const message = `The cell was stopped, because its replay diverged: run again after a pause, it ${how}.${why}`;
  return { ...stopped("execution_error", message), has_diverged: true };
}
