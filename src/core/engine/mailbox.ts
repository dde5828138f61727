// The mailbox decides the order in which a program gets its facts, and `Delivery` hands them over one at a time. A
// replay must give the order of the first pass, or a program with parallel branches could take another path.
//
// That order is the one in which the driver learnt of the facts, which is not always the journal's. A driver uses its
// own facts before they are stored, so a signal (a keyed fact from anyone else) can overtake one on its way to the
// store. Each fact therefore has a `signals` count: a signal's own number, or how many signals the driver had seen.
//
//   seq  key     from      signals
//   2    draft   driver    0
//   3    vote    a person  1        It is stored first, but the driver has not heard of it yet.
//   4    search  driver    0        The program gets this result at once, and the vote afterwards.
//   5    reply   driver    1
//
// Sorting by `signals`, with a signal ahead of the driver's facts of the same count, gives draft, search, vote, reply:
// what the program saw the first time. test/engine/replay.test.ts plays this example.

import type { Clock } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import type { FactBody, FactRecord, NewFact } from "../model/fact.js";
import type { Checkpoint, Wait } from "../model/run.js";
import type { RunContext } from "./context.js";

interface Entry {
  fact: FactBody;
  order: number;
}

interface Waiter {
  on: Wait | undefined;
  untilMs: number;
  resolve(fact: FactBody | undefined): void;
}

/** A run's keyed facts, and the operations that wait for them. */
export class Mailbox {
  lastSeq = 0;
  signals = 0;
  /** No wait times out before this time. */
  earliestMs = Number.POSITIVE_INFINITY;
  private nextOrder = 0;
  private readonly entries = new Map<string, Entry>();
  /** The driver's own facts that it has assumed, and that are not stored yet. */
  private readonly unstored = new Map<string, NewFact>();
  /** The places in the order that are kept for facts being committed. No later fact is delivered meanwhile. */
  private readonly reserved = new Map<string, number>();
  private readonly waiters = new Map<string, Waiter[]>();
  /** The facts that are both recorded and awaited. The next one to deliver is last. */
  private readonly ready: (Entry & Pick<Waiter, "resolve">)[] = [];

  peek(key: string): FactBody | undefined {
    return this.entries.get(key)?.fact;
  }

  keyedFacts(most: number): ReturnType<RunContext["keyedFacts"]> {
    const { entries, unstored } = this;
    return {
      all: entries.size > most ? undefined : Array.from(entries.values(), ({ fact }) => fact as NewFact),
      unstored: unstored.size > most ? undefined : [...unstored.values()],
    };
  }

  /** Takes in stored facts. If they do not follow on from the last one seen, it takes none and returns false. */
  absorb(facts: readonly FactRecord[]): boolean {
    const unseen = facts.filter((fact) => fact.seq > this.lastSeq);
    if (unseen.some((fact, index) => fact.seq !== this.lastSeq + index + 1)) return false;
    this.lastSeq += unseen.length;
    // This is the replay order. The sort is stable, so the driver's facts of one count keep their journal order.
    unseen.sort((a, b) => a.signals - b.signals || Number(b.is_signal) - Number(a.is_signal));
    for (const fact of unseen) {
      if (fact.is_signal) this.signals = fact.signals;
      if (fact.key !== undefined) this.unstored.delete(fact.key);
      if (fact.key === undefined || this.entries.has(fact.key)) continue;
      this.put(fact.key, fact, fact.is_signal ? undefined : this.reserved.get(fact.key));
    }
    return true;
  }

  /** Takes in the driver's own facts before they are stored. */
  assume(facts: readonly NewFact[]): void {
    for (const fact of facts) {
      if (fact.key === undefined) continue;
      invariant(!this.entries.has(fact.key), `the key ${fact.key} is recorded twice`);
      this.put(fact.key, fact);
      this.unstored.set(fact.key, fact);
    }
  }

  /** Keeps the facts' places in the order until the returned function is called. */
  reserve(facts: readonly NewFact[]): () => void {
    const keys = facts.flatMap((fact) => fact.key ?? []);
    for (const key of keys) this.reserved.set(key, this.nextOrder++);
    return () => {
      for (const key of keys) this.reserved.delete(key);
    };
  }

  expect(key: string, waiter: Waiter): void {
    const entry = this.entries.get(key);
    if (entry) this.enqueue(entry, waiter);
    else this.waiters.set(key, [...(this.waiters.get(key) ?? []), waiter]);
    if (!entry) this.earliestMs = Math.min(this.earliestMs, waiter.untilMs);
  }

  get hasUndelivered(): boolean {
    return this.ready.length > 0;
  }

  /**
   * Delivers the earliest fact that is awaited. Returns false if there is none, or if a reserved place comes before it.
   */
  deliverNext(): boolean {
    const next = this.ready.at(-1);
    const [firstReserved = Number.POSITIVE_INFINITY] = this.reserved.values();
    if (!next || next.order > firstReserved) return false;
    this.ready.pop();
    next.resolve(next.fact);
    return true;
  }

  /** Ends the waits whose time has come, and returns whether there were any. */
  timeOut(nowMs: number): boolean {
    if (nowMs < this.earliestMs) return false;
    let anyDue = false;
    this.earliestMs = Number.POSITIVE_INFINITY;
    for (const [key, waiters] of this.waiters) {
      const staying = waiters.filter(({ untilMs }) => untilMs > nowMs);
      for (const due of waiters.filter((waiter) => !staying.includes(waiter))) due.resolve(undefined);
      anyDue ||= staying.length < waiters.length;
      for (const { untilMs } of staying) this.earliestMs = Math.min(this.earliestMs, untilMs);
      if (staying.length > 0) this.waiters.set(key, staying);
      else this.waiters.delete(key);
    }
    return anyDue;
  }

  /** What the run waits for and when it must wake, to be stored when it parks. */
  checkpoint(): Checkpoint {
    const waiters = [...this.waiters.values()].flat();
    const wakeAtMs = waiters.reduce((earliest, { untilMs }) => Math.min(earliest, untilMs), Number.POSITIVE_INFINITY);
    return { waits: waiters.flatMap(({ on }) => on ?? []), wake_at_ms: Number.isFinite(wakeAtMs) ? wakeAtMs : null };
  }

  private put(key: string, fact: FactBody, order = this.nextOrder++): void {
    const entry = { fact, order };
    this.entries.set(key, entry);
    for (const waiter of this.waiters.get(key) ?? []) this.enqueue(entry, waiter);
    this.waiters.delete(key);
  }

  private enqueue({ fact, order }: Entry, { resolve }: Waiter): void {
    const place = this.ready.findIndex((other) => other.order <= order);
    this.ready.splice(place < 0 ? this.ready.length : place, 0, { fact, order, resolve });
  }
}

// A run whose every step is instant must still let commits and requests through.
const DELIVERIES_BETWEEN_YIELDS = 256;

interface Recipient {
  readonly isRunning: boolean;
  /** Called when the program can go no further and nothing is in flight. */
  onIdle(): void;
  /** Called when the program can go no further, and all that is in flight is stalled. */
  onStalled(): void;
}

/**
 * Gives a program its facts and timeouts one at a time. Before each, the program runs as far as it can, so that its
 * branches interleave in the same way on every replay.
 */
export class Delivery {
  /** How much of the work in flight only waits. */
  stalled = 0;
  private inFlight = 0;
  private deliveries = 0;
  private isTickDue = false;
  private readonly caughtUpWaiters: (() => void)[] = [];
  private timer: { atMs: number; cancel(): void } | undefined;

  constructor(
    private readonly recipient: Recipient,
    private readonly mailbox: Mailbox,
    private readonly clock: Clock,
  ) {}

  /** Keeps the program from counting as idle until `finishWork` is called. */
  beginWork(): void {
    this.inFlight += 1;
  }

  finishWork(): void {
    this.inFlight -= 1;
    this.poke();
  }

  caughtUp(): Promise<void> {
    this.poke();
    return new Promise((resolve) => this.caughtUpWaiters.push(resolve));
  }

  /**
   * Schedules a tick for when the program has run as far as it can. A `nextTick` that is queued from a microtask runs
   * after all other microtasks, so every promise chain has stopped by then.
   */
  poke(): void {
    if (this.isTickDue) return;
    this.isTickDue = true;
    if (this.deliveries < DELIVERIES_BETWEEN_YIELDS) void Promise.resolve().then(this.queueTick);
    else {
      this.deliveries = 0;
      setImmediate(this.tick);
    }
  }

  cancelTimer(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private readonly queueTick = (): void => process.nextTick(this.tick);

  private readonly tick = (): void => {
    this.isTickDue = false;
    if (!this.recipient.isRunning) return;
    if (this.mailbox.deliverNext()) this.deliveries += 1;
    else if (this.mailbox.hasUndelivered) return;
    else if (this.caughtUpWaiters.length > 0) for (const resolve of this.caughtUpWaiters.splice(0)) resolve();
    else if (!this.mailbox.timeOut(this.clock.now())) {
      if (this.inFlight > 0) this.armTimer();
      else this.recipient.onIdle();
      if (this.inFlight > 0 && this.inFlight <= this.stalled) this.recipient.onStalled();
      return;
    }
    this.poke();
  };

  private armTimer(): void {
    const atMs = this.mailbox.earliestMs;
    if (atMs === (this.timer?.atMs ?? Number.POSITIVE_INFINITY)) return;
    this.cancelTimer();
    if (Number.isFinite(atMs)) this.timer = { atMs, cancel: this.clock.schedule(atMs, () => this.poke()) };
  }
}
