// A driver runs one run's program under one lease. It feeds the program the journal, commits what the program records,
// and parks the run when the program can only wait. Every commit carries the lease's epoch, so the store rejects a
// driver that has lost its run.

import { setMaxListeners } from "node:events";
import { isoTime } from "../../lib/clock.js";
import { invariant, messageOf, OnceoverError } from "../../lib/errors.js";
import type { Ambient } from "../model/ambient.js";
import type { Change, Conflict, Rows } from "../model/change.js";
import type { FactBody, FactKey, FactName, FactOfType, FactRecord, FactType, LiveEvent } from "../model/fact.js";
import { EVERYTHING } from "../model/reader.js";
import { type Ending, hasEnded, isSuspect, newRun, type RunRecord, type Wait } from "../model/run.js";
import type { Store } from "../store/store.js";
import type { Author, Committer } from "./committer.js";
import { type ChildSpec, endKey, type Program, type RunContext, type StepWork, startKey } from "./context.js";
import { Delivery, Mailbox } from "./mailbox.js";

/** A limit on how many drivers run at once. `enter` may return a promise, which the driver must await. */
interface Admission {
  enter(driver: Driver): Promise<void> | undefined;
  leave(driver: Driver): void;
}

/** What the engine shares among its drivers. */
export interface DriverHost {
  ambient: Ambient;
  store: Store;
  committer: Committer;
  /** A run keeps its place until its park has landed, so a parked run counts against no limit. */
  places: { runs: Admission; calls: { during<T>(driver: Driver, call: () => Promise<T>): Promise<T> } };
  suspects: Admission;
  maxChildDepth: number;
  /** Called when the driver cannot go on because the store failed or its lease is gone. The run must be taken again. */
  onLost(driver: Driver, cause: unknown): void;
}

export const LEASE_LOST = "the lease was lost";

// Every abort shares one reason, because making an error for each park has a measurable cost.
const RELEASED = new DOMException("The run is no longer being driven.", "AbortError");

export class Driver implements RunContext, Author {
  state: "loading" | "running" | "parked" | "dropped" = "loading";
  private readonly mailbox = new Mailbox();
  private controller: AbortController | undefined;
  private readonly delivery: Delivery;
  /** How many signals it had seen when it reported the stall that is in force. */
  private stalledAt: number | undefined;

  constructor(
    public run: RunRecord,
    private readonly host: DriverHost,
  ) {
    this.delivery = new Delivery(this, this.mailbox, host.ambient.clock);
  }

  /** Runs the program. `facts` come from the commit that leased the run, and are a new run's whole journal. */
  async start(program: Program, facts: readonly FactRecord[]): Promise<void> {
    if (!(await this.load(facts))) return;
    try {
      const result = await program(this);
      await (hasEnded(this.run)
        ? this.busyWith(this.commit({ close: true }))
        : this.end({ status: "done", ...result }));
    } catch (error) {
      // A store that cannot be read is not the run's fault, so the run is retried and does not fail.
      const isStoreDown = error instanceof OnceoverError && error.code === "store_unavailable";
      if (isStoreDown || hasEnded(this.run)) this.host.onLost(this, error);
      else await this.fail(error);
    }
  }

  /** Continues a parked program from memory. This is only safe under the lease that follows its own park. */
  async resume(run: RunRecord, facts: readonly FactRecord[]): Promise<void> {
    this.run = run;
    this.state = "loading";
    await this.load(facts);
  }

  /** Takes the facts that a commit added to this run's journal. */
  receive(facts: readonly FactRecord[]): void {
    if (hasEnded(this.run) || this.mailbox.absorb(facts)) this.delivery.poke();
    // Some earlier facts were missed. A read that is already under way may be too old, so this starts another.
    else if (this.state !== "parked") void this.busyWith(this.catchUp());
  }

  /** Checks the store for a commit that landed with no notice. It may have brought a signal, or ended this lease. */
  async recheck(): Promise<void> {
    const { workspace_id, id, epoch } = this.run;
    try {
      const stored = await this.host.store.in(workspace_id).run(id);
      if (!stored || this.run.epoch !== epoch) return;
      if (stored.epoch !== epoch) this.host.onLost(this, LEASE_LOST);
      else if (stored.last_seq > this.mailbox.lastSeq) await this.busyWith(this.catchUp());
    } catch (error) {
      this.host.onLost(this, error);
    }
  }

  drop(): void {
    this.state = "dropped";
    this.host.places.runs.leave(this);
    this.host.suspects.leave(this);
    this.letGo();
  }

  get isRunning(): boolean {
    return this.state === "running";
  }

  onIdle(): void {
    void this.park();
  }

  onStalled(): void {
    const { signals } = this.mailbox;
    if (this.stalledAt === signals) return;
    void this.commit({ stall: this.mailbox.checkpoint().waits });
    this.stalledAt = signals;
  }

  onCommitFailed(cause: unknown): void {
    this.host.onLost(this, cause);
  }

  get released(): AbortSignal {
    if (this.state === "dropped") return AbortSignal.abort(RELEASED);
    if (!this.controller) {
      this.controller = new AbortController();
      // Every parallel call listens to this signal, so Node's warning about many listeners would be false.
      setMaxListeners(0, this.controller.signal);
    }
    return this.controller.signal;
  }

  peek<Name extends FactName>(key: FactKey<Name>): FactBody<Name> | undefined {
    return this.mailbox.peek(key) as FactBody<Name> | undefined;
  }

  keyedFacts(most: number) {
    return this.mailbox.keyedFacts(most);
  }

  wait<Name extends FactName>(key: FactKey<Name>, on?: Wait): Promise<FactBody<Name>>;
  wait<Name extends FactName>(key: FactKey<Name>, on: Wait, untilMs: number): Promise<FactBody<Name> | undefined>;
  wait(key: string, on?: Wait, untilMs = Number.POSITIVE_INFINITY): Promise<FactBody | undefined> {
    this.delivery.poke();
    return new Promise((resolve) => this.mailbox.expect(key, { on, untilMs, resolve }));
  }

  async step<Type extends FactType>(key: string, work: StepWork<Type>): Promise<FactOfType<Type>> {
    if (!this.peek(key) && this.state !== "dropped") {
      const { usage, ...body } = await this.busyWith<FactBody & Pick<Rows, "usage">>(work(this.released));
      void this.append({ facts: [{ run_id: this.run.id, key, ...body }], usage });
    }
    return this.wait(key) as Promise<FactOfType<Type>>;
  }

  busyWith<T>(work: Promise<T>): Promise<T> {
    this.delivery.beginWork();
    return new Promise((resolve, reject) => {
      const finish = <Value>(settle: (value: Value) => void, value: Value) => {
        if (this.state !== "dropped") settle(value);
        this.delivery.finishWork();
      };
      work.then(
        (value) => finish(resolve, value),
        (error) => finish(reject, error),
      );
    });
  }

  stalledOn<T>(wait: Promise<T>): Promise<T> {
    this.delivery.stalled += 1;
    return wait.finally(() => void this.delivery.stalled--);
  }

  withPlace<T>(call: () => Promise<T>): Promise<T> {
    return this.host.places.calls.during(this, call);
  }

  caughtUp(): Promise<void> {
    return this.delivery.caughtUp();
  }

  async record(rows: Rows): Promise<boolean> {
    const unreserve = this.mailbox.reserve(rows.facts ?? []);
    this.delivery.beginWork();
    const conflict = await this.commit(rows);
    // The fact of the change that won has usually arrived already, but a notice can be missed.
    if (conflict && this.state !== "dropped") await this.catchUp();
    unreserve();
    this.delivery.finishWork();
    return conflict === null;
  }

  append(rows: Rows): Promise<boolean> {
    this.mailbox.assume(rows.facts ?? []);
    this.delivery.poke();
    return this.commit(rows, true).then((conflict) => conflict === null);
  }

  emit(live: LiveEvent): void {
    // The event goes through the same queue as facts, so that a reader gets both in order.
    void this.commit({ live });
  }

  async spawn(key: string, { definition, input, quota, ...spec }: ChildSpec): Promise<string> {
    const { ambient, maxChildDepth } = this.host;
    const parent = this.run;
    if (!this.peek(key)) {
      if (parent.depth >= maxChildDepth) {
        throw new OnceoverError("limit_exceeded", `Child runs may be ${maxChildDepth} deep (limits.child_depth).`);
      }
      const at = isoTime(ambient.clock.now());
      const child = newRun(ambient.newId("run"), { ...spec, definition: definition.hash }, at, parent, parent);
      void this.append({
        facts: [{ run_id: parent.id, key, type: "child.started", data: { run_id: child.id } }],
        start: { run: { ...child, parent_key: endKey(key) }, definition, facts: input, quota },
      });
    }
    return (await this.wait(startKey(key))).data.run_id;
  }

  async join(key: string): Promise<Ending> {
    const id = (await this.wait(startKey(key))).data.run_id;
    const { status, answer, output, error } = (await this.wait(endKey(key), { kind: "child", id })).data;
    return { status, answer: answer ?? undefined, output, error: error ?? undefined };
  }

  private async commit(parts: Partial<Change>, assumed = false): Promise<Conflict | null> {
    if (this.state === "dropped") return "fenced";
    this.stalledAt = undefined;
    const { id: run_id, workspace_id, epoch } = this.run;
    const change = { workspace_id, driver: { run_id, epoch, signals: this.mailbox.signals, assumed }, ...parts };
    const conflict = await this.host.committer.commit(change, this).catch((): Conflict => "fenced");
    if ((conflict === "fenced" || (conflict && assumed)) && this.run.epoch === epoch) {
      this.host.onLost(this, LEASE_LOST);
    }
    return conflict;
  }

  /** Waits for a place and reads what it lacks of the journal. Returns false if the driver was dropped meanwhile. */
  private async load(facts: readonly FactRecord[]): Promise<boolean> {
    const { last_seq } = this.run;
    // An ended run needs no journal, which may be forgotten: its actions say what is left to do.
    const isWhole = hasEnded(this.run) || (this.mailbox.absorb(facts) && this.mailbox.lastSeq >= last_seq);
    const isOnTrial = isSuspect(this.run.losses);
    if (isOnTrial) await this.host.suspects.enter(this);
    if (isOnTrial && this.released.aborted) return false;
    const admitted = hasEnded(this.run) ? undefined : this.host.places.runs.enter(this);
    if (admitted) await admitted;
    if (isOnTrial) await this.commit({ begin: true });
    // This always awaits, so that no program runs inside the store's call to its listeners.
    await (isWhole ? undefined : this.catchUp());
    // While this node stalled, another may have ended the run and forgotten its journal.
    if (!hasEnded(this.run) && this.mailbox.lastSeq < last_seq) this.host.onLost(this, LEASE_LOST);
    if (this.state === "dropped") return false;
    this.state = "running";
    this.delivery.poke();
    return true;
  }

  private async catchUp(): Promise<void> {
    if (hasEnded(this.run)) return;
    try {
      const reader = this.host.store.in(this.run.workspace_id);
      const facts = await reader.journal(this.run.id, this.mailbox.lastSeq, EVERYTHING.limit);
      invariant(this.mailbox.absorb(facts), `the journal of ${this.run.id} has a gap`);
    } catch (error) {
      this.host.onLost(this, error);
    }
  }

  private async park(): Promise<void> {
    const checkpoint = this.mailbox.checkpoint();
    if (checkpoint.waits.length === 0) {
      const error = new Error("its program waits for nothing that can happen");
      return this.fail(error);
    }
    this.state = "parked";
    this.letGo();
    if ((await this.commit({ park: checkpoint })) !== "unseen_signal" || this.state !== "parked") return;
    this.state = "running";
    void this.busyWith(this.catchUp());
  }

  private end(ending: Ending): Promise<boolean> {
    return this.record({ end: { run_id: this.run.id, ending } });
  }

  /** Ends a run whose program has thrown. An error that was not meant for users is logged with its stack. */
  private async fail(thrown: unknown): Promise<void> {
    const { log, redact } = this.host.ambient;
    const run_id = this.run.id;
    const message = redact(messageOf(thrown));
    const isExpected = thrown instanceof OnceoverError && thrown.code !== "internal_error";
    const error: Ending["error"] = isExpected
      ? { code: thrown.code, message }
      : { code: "internal_error", message: `The run failed inside Onceover: ${message}` };
    const hasFailed = await this.end({ status: "failed", error });
    // A driver that has lost its run may throw on its successor's facts. The run has not failed, so nothing is logged.
    if (hasFailed && !isExpected) {
      log.error({ run_id, stack: redact((thrown as Error)?.stack ?? message) }, "A run failed unexpectedly");
    }
  }

  private letGo(): void {
    this.delivery.cancelTimer();
    this.controller?.abort(RELEASED);
    this.controller = undefined;
  }
}

/** Adds a fact to the next commit. On a replay, where the journal has it, this adds nothing and returns false. */
export function noteOnce<Name extends FactName>(
  context: RunContext,
  key: FactKey<Name>,
  fact: FactBody<NoInfer<Name>>,
): boolean {
  if (context.peek(key)) return false;
  void context.append({ facts: [{ run_id: context.run.id, key, ...(fact as FactBody) }] });
  return true;
}

/** The facts under the keys for 0, 1, 2 and so on, up to the first that the journal lacks. */
export function numberedFacts<Name extends FactName>(
  context: RunContext,
  keyOf: (index: number) => FactKey<Name>,
): FactBody<Name>[] {
  const facts: FactBody<Name>[] = [];
  for (let fact = context.peek(keyOf(0)); fact; fact = context.peek(keyOf(facts.length))) facts.push(fact);
  return facts;
}
