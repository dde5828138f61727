// What every part of the gate works with: the port to a workspace, the scope of one run, and the controls with which a
// program steers a call that it has handed over.

import { isoTime } from "../../lib/clock.js";
import type { JsonObject } from "../../lib/json.js";
import type { CompiledSchema } from "../../lib/json-schema/schema.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import type { RunContext } from "../engine/context.js";
import { type ActionPatch, type ActionRecord, type ActionVerb, moveAction, rowsOf } from "../model/action.js";
import type { Ambient } from "../model/ambient.js";
import type { Budget, Prices } from "../model/budget.js";
import type { Change, Conflict } from "../model/change.js";
import type { Entity } from "../model/entity.js";
import type { Limits } from "../model/limits.js";
import type { WorkspaceReader } from "../model/reader.js";
import type { RunRecord } from "../model/run.js";
import type { Outcome, Tool, ToolCall, ToolChoice, ToolSpec } from "../model/tool.js";
import type { CompiledPolicy, PolicyStack } from "../policy/policy.js";
import type { Store } from "../store/store.js";

/** The part of a run's pinned definition that says which tools the run may call. */
export interface PinnedTools {
  /** The tool set, with globs expanded. */
  tools: ToolSpec[];
  /** Why the tool set could not be worked out. The run fails with this, unless it has `deferred`. */
  unavailable?: ErrorInfo;
  /** An MCP server was down or slow, so the run works out its tool set from this when it begins. */
  deferred?: ToolChoice;
}

/** All that the gate needs of a workspace: its tools, its policy and a few small kinds of entity. */
export interface GatePort {
  /** The tool as it is now. Rejects with `tool_unavailable` while its source is down. */
  tool(name: string, run: RunRecord): Promise<Tool | undefined>;
  /** Rejects with `tool_unavailable` while a source that the choice names is down, or lacks a tool that it names. */
  toolSet(choice: ToolChoice): Promise<ToolSpec[]>;
  definitionOf(run: RunRecord): Promise<PinnedTools>;
  /** The budget in the run's pinned definition, if it has one. */
  budgetOf(run: RunRecord): Promise<Budget | undefined>;
  policy(): Promise<CompiledPolicy>;
  /** Policy is not pinned, so this gives what applies to the run now. */
  policyOf(run: RunRecord): Promise<PolicyStack>;
  /** Compiles the schema of a question's answer. */
  schema(jsonSchema: JsonObject): CompiledSchema;
  /** A cache, which may briefly lag behind the store. */
  entities: {
    get<Body>(kind: string, id: string): Promise<Entity<Body> | undefined>;
    all<Body>(kind: string): Promise<ReadonlyMap<string, Entity<Body>>>;
  };
  /** Hides the workspace's secrets. */
  redact(text: string): string;
}

export interface GateOptions {
  ambient: Ambient;
  limits: Limits;
  store: Store;
  /** Gives the same object each time for one workspace. */
  portOf(workspaceId: string): GatePort;
  prices?: Prices;
  /** Commits a change that does not come from a run's driver, such as an outcome that arrives late. */
  commit(change: Change): Promise<Conflict | null>;
}

/** Makes a read for one of a tool's hooks. The gate hands it to its parts, which could not import it without a cycle. */
export type Read = (
  scope: Scope,
  owner: { action: ActionRecord; tool: Tool },
  call: ToolCall,
  signal: AbortSignal,
) => Promise<Outcome>;

export type ScopeOptions = GateOptions & { read: Read };

/** What the gate needs in order to judge one run's calls. */
export interface Scope extends Ambient {
  limits: Limits;
  run: RunRecord;
  reader: WorkspaceReader;
  port: GatePort;
  store: Store;
  read: Read;
  /** How many reads this scope is inside. */
  read_depth?: number;
  /** Gives the current time as the ISO text that records store. */
  now(): string;
  /** Gives the signal that ends a tool's preview, context and reconcile functions early. */
  signal(): AbortSignal | undefined;
}

/** The scope of code that runs inside the run's driver, and so can write to its journal. */
export interface RunScope extends Scope {
  context: RunContext;
  control: Control;
}

export function scopeOf({ ambient, limits, store, portOf, read }: ScopeOptions, run: RunRecord): Scope {
  const port = portOf(run.workspace_id);
  const now = () => isoTime(ambient.clock.now());
  const own = { limits, run, store, reader: store.in(run.workspace_id), port, read, now, signal: () => undefined };
  return Object.assign(own, ambient, { redact: port.redact });
}

export function runScopeOf(options: ScopeOptions, context: RunContext, control: Control = {}): RunScope {
  return Object.assign(scopeOf(options, context.run), { context, control, signal: () => context.released });
}

/** Commits a change to the action. If someone else changed it first, this change is dropped and theirs stands. */
export async function recordMove(
  scope: RunScope,
  action: ActionRecord,
  patch: ActionPatch,
  verb?: ActionVerb,
): Promise<void> {
  await scope.context.record(rowsOf([moveAction(action, patch, scope.now(), verb)]));
}

/** Calls off what a part of a run has begun, while the rest of the run goes on. */
export class Withdrawal {
  isDue = false;
  /** The error that withdrawn calls end with, if there is a more exact one than "withdrawn". */
  error?: ErrorInfo;
  // This is a promise because an `AbortSignal` takes quadratic time to add the thousands of listeners of a fan-out.
  readonly due: Promise<undefined>;
  private resolve = (_: undefined) => {};

  /** A withdrawal also becomes due when its `outer` one does. */
  constructor(outer?: Withdrawal) {
    this.due = new Promise((resolve) => {
      this.resolve = resolve;
    });
    if (outer?.isDue) this.callOff();
    else void outer?.due.then(() => this.callOff());
  }

  callOff(error?: ErrorInfo): void {
    this.error ??= error;
    this.isDue = true;
    this.resolve(undefined);
  }
}

/**
 * One of a limited number of places to work in. A call occupies its slot while it works, and frees it while it waits.
 */
export interface Slot {
  readonly isOccupied: boolean;
  enter(): Promise<void>;
  leave(): void;
  /** Frees the slot for good, once its item has finished. */
  close(): void;
}

/** How a program steers a call or a question after handing it over. */
export interface Control {
  withdrawal?: Withdrawal;
  slot?: Slot;
}

/** Frees the slot and waits. Gives undefined if the withdrawal becomes due first. */
export function waitAside<Value>({ withdrawal, slot }: Control, wait: Promise<Value>): Promise<Value | undefined> {
  slot?.leave();
  return withdrawal && !withdrawal.isDue ? Promise.race([wait, withdrawal.due]) : wait;
}
