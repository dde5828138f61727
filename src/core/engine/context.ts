// The contract between the engine and a program, which is the code that a run executes: an agent's loop, a workflow or
// a single tool call.

import type { Pinned, Rows, Start } from "../model/change.js";
import type {
  FactBody,
  FactKey,
  FactName,
  FactOfType,
  FactType,
  KeyedFact,
  LiveEvent,
  NewFact,
} from "../model/fact.js";
import type { Ending, RunRecord, RunSpec, Wait } from "../model/run.js";

export interface ChildSpec extends Omit<RunSpec, "definition" | "thread_id"> {
  definition: Pinned;
  input: KeyedFact[];
  quota?: Start["quota"];
}

export type StepWork<Type extends FactType> = (
  signal: AbortSignal,
) => Promise<{ type: Type } & FactBody & Pick<Rows, "usage">>;

/**
 * All that a program sees of the engine. To resume a run, the engine calls its program again from the start. Each
 * operation whose key is in the journal then returns its recorded fact, in the original order (see mailbox.ts). A
 * program must await only these operations, or the engine will take it for idle. Once the run is taken away, `wait` and
 * `busyWith` never settle.
 */
export interface RunContext {
  /** The run as it was when this driver took it. */
  readonly run: RunRecord;
  /**
   * Aborts when the run parks, is cancelled or loses its lease, or the engine stops. End processes and requests then.
   */
  readonly released: AbortSignal;

  /** The fact under a key, if there is one. It ignores replay order, so use it only to read input and to skip work. */
  peek<Name extends FactName>(key: FactKey<Name>): FactBody<Name> | undefined;
  /** The run's keyed facts, and those of them that are not stored yet. A list of more than `most` is left out. */
  keyedFacts(most: number): { all: NewFact[] | undefined; unstored: NewFact[] | undefined };
  /**
   * Waits for the fact under a key. If nothing else is in flight, the run parks, and reports that it waits for `on`.
   */
  wait<Name extends FactName>(key: FactKey<Name>, on?: Wait): Promise<FactBody<Name>>;
  /**
   * Gives up at `untilMs`, with undefined. The timeout is not recorded, so the caller must record what it does next.
   */
  wait<Name extends FactName>(key: FactKey<Name>, on: Wait, untilMs: number): Promise<FactBody<Name> | undefined>;
  /** Does work that is safe to repeat, and records its result under the key. A replay returns that result instead. */
  step<Type extends FactType>(key: string, work: StepWork<Type>): Promise<FactOfType<Type>>;
  /** Awaits work outside the engine, and keeps the run from parking meanwhile. */
  busyWith<T>(work: Promise<T>): Promise<T>;
  /**
   * Says that one piece of work in flight can do nothing until this wait is over. If that is true of all of it, the run
   * is shown as waiting, though it does not park.
   */
  stalledOn<T>(wait: Promise<T>): Promise<T>;
  /** Calls a model or a tool once the workspace's limit allows it. The call must not wait for another run. */
  withPlace<T>(call: () => Promise<T>): Promise<T>;
  /** Resolves once the program has been given every recorded fact that it waits for. */
  caughtUp(): Promise<void>;

  /**
   * Commits the rows, durably. False means a conflict, or that the run was taken away and they may or may not have
   * landed.
   */
  record(rows: Rows): Promise<boolean>;
  /**
   * Adds the rows to the next commit, and lets the program see their facts at once. If that commit fails, the run is
   * replayed from the store.
   */
  append(rows: Rows): Promise<boolean>;
  /** Shows an event to whoever is listening, without storing it. */
  emit(event: LiveEvent): void;

  /** Starts a child run and returns its id. A replay returns the same id, and starts nothing. */
  spawn(key: string, child: ChildSpec): Promise<string>;
  /** Waits for the child that was spawned under a key, and returns how it ended. */
  join(key: string): Promise<Ending>;
}

/** The run ends as `done` unless the result gives another status. A throw fails the run. */
export type Program = (context: RunContext) => Promise<Partial<Ending>>;

/** The keys, in a parent's journal, of the start and the end of the child that it spawned under `key`. */
export const startKey = (key: string): FactKey<"child.started"> => key;
export const endKey = (key: string): FactKey<"child.ended"> => `${key}/end`;
