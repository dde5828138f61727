import type { Delivery } from "../../../adapters/sandbox/sandbox.js";
import type { RunContext } from "../../../core/engine/context.js";
import { SlotPool } from "../../../core/gate/order.js";
import type { PlanProposal } from "../../../core/gate/plans/run.js";
import { type Slot, Withdrawal } from "../../../core/gate/scope.js";
import { type ActionRecord, versionKey } from "../../../core/model/action.js";
import { type PlanOutcome, SUBMIT_PLAN } from "../../../core/model/plan.js";
import { sleep } from "../../../lib/clock.js";
import { invariant } from "../../../lib/errors.js";
import { toJson } from "../../../lib/json.js";
import { tellAction } from "../../agents/index.js";
import type { CellLanguage } from "../contract.js";
import type { CellRuntime } from "./interpreter.js";
import { type Ask, callKey, type StepRecord } from "./journal.js";
import { hasResult } from "./result.js";
import type { ToolTable } from "./tool-table.js";

/** A shorter sleep keeps the cell's process, and so costs no replay. */
const PARK_FOR_SLEEPS_OVER_MS = 10_000;

/** Of one cell's calls, so that a `Promise.all` over thousands does not open a connection for each. */
const CALLS_AT_ONCE = 64;

type Call = Extract<Ask, { kind: "call" }>;

/** The calls and sleeps that a cell has asked for, and the order in which they come back. */
export class Errands {
  readonly withdrawal = new Withdrawal();
  private readonly calls = new Map<number, Promise<ActionRecord>>();
  private readonly plans = new Map<number, Promise<PlanOutcome>>();
  private readonly madeByPlans: ActionRecord[] = [];
  /** When each call settled that the cell has not been told of, earliest first. */
  private readonly settledAt = new Map<number, number>();
  /** Latest first. */
  private readonly sleeps: { id: number; untilMs: number }[] = [];
  private readonly slots = new SlotPool(CALLS_AT_ONCE);
  private wake = () => {};

  constructor(
    private readonly runtime: CellRuntime,
    private readonly context: RunContext,
    private readonly language: CellLanguage,
    private readonly table: ToolTable,
    private readonly hasPlans: boolean,
  ) {}

  begin({ asks, now_ms }: StepRecord): void {
    for (const ask of asks) {
      if (ask.kind === "sleep") this.addSleep(ask.id, now_ms + ask.ms);
      else if (ask.kind === "cancel_sleep") this.dropSleep(ask.id);
    }
    const calls = asks.filter((ask) => ask.kind === "call");
    const isPlan = ({ name }: Call) => this.hasPlans && name === SUBMIT_PLAN;
    const plain = calls.filter((call) => !isPlan(call));
    if (plain.length > 0) this.propose(plain);
    for (const call of calls.filter(isPlan)) this.submit(call);
  }

  /** The id of whichever comes back first. `stepKey` is where the step that follows will be recorded. */
  async next(stepKey: string): Promise<number> {
    const { clock } = this.runtime.ambient;
    for (;;) {
      const [settled] = this.settledAt;
      const due = this.sleeps.at(-1);
      if (settled && !(due && due.untilMs < settled[1])) return settled[0];
      if (due && due.untilMs <= clock.now()) return due.id;
      const woken = new AbortController();
      await new Promise<unknown>((resolve) => {
        this.wake = () => resolve(undefined);
        if (due) this.until(due.untilMs, stepKey, woken.signal).then(resolve, resolve);
      });
      woken.abort(null);
    }
  }

  async answer(id: number, now_ms: number): Promise<Delivery> {
    const action = await this.calls.get(id);
    const plan = await this.plans.get(id);
    this.settledAt.delete(id);
    if (plan?.error) return { id, now_ms, error: { code: plan.error.code, message: plan.summary } };
    if (plan) return { id, now_ms, result: toJson(plan) };
    if (!action) this.dropSleep(id);
    if (!action) return { id, now_ms };
    if (hasResult(action)) return { id, now_ms, result: action.result };
    return { id, now_ms, error: { code: action.error?.code ?? action.status, message: tellAction(action).text } };
  }

  /**
   * Calls off what has not been sent, and gives every action once each write's outcome is known. A read that is
   * still under way is left out: the run's end cancels it.
   */
  async windUp(): Promise<ActionRecord[]> {
    this.withdrawal.callOff();
    this.slots.widen(this.calls.size);
    const actions: ActionRecord[] = [];
    for (const [id, settled] of this.calls) {
      const key = versionKey(callKey(id), 0);
      const action = await Promise.race([settled, this.context.wait(key).then(() => undefined)]);
      if (action || this.context.peek(key)?.data.side_effect === "write") actions.push(await settled);
    }
    await Promise.all(this.plans.values());
    return [...actions, ...this.madeByPlans];
  }

  private submit({ id, args, line }: Call): void {
    const { language, withdrawal, context } = this;
    const proposal: PlanProposal = {
      key: callKey(id),
      plan: args,
      origin: "code",
      tool_call_id: `${context.run.id}/${id}`,
      call_site: { language, line },
      nameOf: (name) => this.table.get(name)?.name ?? name,
      onAction: (action) => this.madeByPlans.push(action),
    };
    const outcome = this.runtime.gate.plan(context, proposal, { withdrawal });
    this.plans.set(id, outcome);
    this.onceSettled(id, outcome);
  }

  /** A rejection is thrown when the call is answered. */
  private onceSettled(id: number, work: Promise<unknown>, slot?: Slot): void {
    const onSettled = () => {
      slot?.close();
      this.settledAt.set(id, this.runtime.ambient.clock.now());
      this.wake();
    };
    work.then(onSettled, onSettled);
  }

  private propose(calls: Call[]): void {
    const { gate } = this.runtime;
    const { language, withdrawal } = this;
    const slots = calls.map(() => this.slots.slot());
    const proposals = calls.map(({ id, name, args, line }) => ({
      key: callKey(id),
      tool: this.table.get(name)?.name ?? name,
      args,
      origin: "code" as const,
      tool_call_id: `${this.context.run.id}/${id}`,
      call_site: { language, line },
    }));
    const actions = gate.callEach(this.context, proposals, (index) => ({ withdrawal, slot: slots[index] }));
    for (const [index, { id }] of calls.entries()) {
      const action = actions[index];
      invariant(action, "the gate gave no action");
      this.onceSettled(id, action, slots[index]);
      this.calls.set(id, action);
    }
  }

  /** A wait on the next step's key ends when that step is recorded, so a timer that lost leaves nothing behind. */
  private until(untilMs: number, stepKey: string, woken: AbortSignal): Promise<unknown> {
    const { context } = this;
    const { clock } = this.runtime.ambient;
    const ms = untilMs - clock.now();
    if (ms > PARK_FOR_SLEEPS_OVER_MS) return context.wait(stepKey, { kind: "timer", id: context.run.id }, untilMs);
    return context.busyWith(sleep(clock, ms, AbortSignal.any([woken, context.released])));
  }

  private addSleep(id: number, untilMs: number): void {
    this.sleeps.splice(this.sleeps.findLastIndex((other) => other.untilMs > untilMs) + 1, 0, { id, untilMs });
  }

  private dropSleep(id: number): void {
    const place = this.sleeps.findLastIndex((other) => other.id === id);
    if (place >= 0) this.sleeps.splice(place, 1);
  }
}
