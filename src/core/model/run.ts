// A run is one execution of a program, and a thread is a conversation whose runs go one after another. This file has
// the shapes of both.

import { z } from "zod";
import type { Json, JsonObject } from "../../lib/json.js";
import {
  type ErrorInfo,
  errorInfoSchema,
  jsonObjectSchema,
  jsonSchema,
  publicView,
  timeSchema,
} from "../../lib/schemas.js";
import type { Budget } from "./budget.js";
import { actorSchema } from "./caller.js";
import { messageSchema } from "./message.js";
import type { Policy } from "./rules.js";

export const runStatusSchema = z.enum(["queued", "running", "waiting", "done", "failed", "cancelled"]);
export type RunStatus = z.output<typeof runStatusSchema>;

const waitingOnSchema = z.object({
  kind: z.enum(["approval", "resolution", "timer", "target", "tool", "model", "sign_in"]),
  /** An approval's id, or else the id of the action or the run that waits. */
  id: z.string(),
  model: z.string().optional().describe("The model that is down."),
  server: z.string().optional().describe("The MCP server that needs a sign-in."),
  cause: z.string().optional().describe("Why the last try failed."),
  retry_at: timeSchema.optional().describe("When the run will try again."),
});
export type WaitingOn = z.output<typeof waitingOnSchema>;

/** Users never see a wait for a child. They see what the child waits on. */
export type Wait = WaitingOn | { kind: "child"; id: string };

/** The `started_by` of a triggered run. No member has this id, and the run's actor has another. */
export const TRIGGER = "trigger";

export const usageSchema = z.object({
  input_tokens: z.int(),
  output_tokens: z.int(),
  cost_usd: z.number().nullable(),
  estimated: z.literal(true).optional().describe("A provider gave no count of its tokens, so some are an estimate."),
});
export type Usage = z.output<typeof usageSchema>;

export const runSchema = z.object({
  id: z.string(),
  kind: z.string(),
  status: runStatusSchema,
  agent: z.string().nullable(),
  tool: z.string().nullable(),
  workflow_id: z.string().nullable(),
  roundtable_id: z.string().nullable(),
  thread_id: z.string().nullable(),
  parent_id: z.string().nullable(),
  root_run_id: z.string(),
  /** The member who started the tree, or "trigger". */
  started_by: z.string(),
  actor: actorSchema,
  answer: z.string().nullable(),
  output: jsonSchema,
  error: errorInfoSchema.nullable(),
  waiting_on: z.array(waitingOnSchema),
  usage: usageSchema,
  metadata: jsonObjectSchema,
  created_at: timeSchema,
  updated_at: timeSchema,
});
export type Run = z.output<typeof runSchema>;
export const publicRun = publicView(runSchema);

/**
 * Where a run stands with the engine. `blocked` is behind another run on its thread. An ended run is not
 * `closed` until the writes that outlived it have settled.
 */
export type Phase = "blocked" | "queued" | "driven" | "parked" | "closed";

/** Exists only while the run is parked. */
export interface Checkpoint {
  waits: Wait[];
  wake_at_ms: number | null;
}

/**
 * Private notes of the door (such as chat or the gateway) that started a run. Unlike `metadata`, no request can set
 * them.
 */
export interface DoorNotes {
  /** How many of its first messages were copied from the thread that it branched off. */
  inherited_messages?: number;
  /** A chat client's own id for the message that it answers. */
  message_id?: string;
  /** The MCP client that called, and the wrapper that it came through. */
  client?: string;
  wrapper?: string;
  /** The runs in which that client lately made the very same call. */
  earlier_runs?: string[];
  /** The reason that was given for a lone call. */
  why?: string;
  /** The app that makes the call in its own process, and its own name for the call's session. */
  app?: string;
  session?: string;
  /** That app has its own say on where a read may go. */
  screens_urls?: true;
}

export interface RunRecord extends Omit<Run, "waiting_on"> {
  workspace_id: string;
  /** The actor was named by someone else, and is not the member who started the tree. */
  acts_for: boolean;
  /** Read it with `doorNotesOf`. */
  door?: DoorNotes;
  /** For a tree that a trigger started, the member who saved that version of the workflow. */
  author?: string | undefined;
  /** The tree was started with a key of the role `caller`, as an app or an MCP client has. */
  is_by_caller?: true | undefined;
  /** The agents from the root down to this run. */
  chain: string[];
  depth: number;
  /** The key, in the parent's journal, under which this run's end is signalled. */
  parent_key: string | null;
  /** The key under which the parent is told that this run waits. It is told once. */
  wait_key: string | null;
  /** The run's place on its thread, from 0. */
  turn: number;
  /** The content hash of the pinned definition. */
  definition: string;
  /** The policies that this run and its ancestors were started with. */
  policies: Policy[];
  /** What this run and everything under it may spend, besides what its agent says. */
  budget: Budget | null;
  /** What people have raised its budget to. */
  budget_raised: Budget | null;
  /** The writes that it and everything under it have sent. */
  write_calls: number;
  /** The starts that were counted against it. */
  quota_used?: number;
  /** The grants that end with it. */
  grant_ids: string[];
  store: boolean;
  forgotten: boolean;
  phase: Phase;
  /** The engine that has the lease. */
  owner: string | null;
  epoch: number;
  /** How often the run has lost its node. It is absent once the run has made progress. */
  losses?: Losses | undefined;
  checkpoint: Checkpoint | null;
  /** What it waits for without being parked (see commit/stalls.ts). */
  stalled_on?: Wait[] | undefined;
  last_seq: number;
  /** For a root, the position of the last fact in its tree. */
  last_position?: number;
  signals: number;
  /** Unsettled actions, pending approvals and live children. At 0, ending the run has nothing to look for. */
  open_count: number;
  /** Children that are queued or running. */
  working_children: number;
}

export interface RunSpec {
  kind: string;
  definition: string;
  agent?: string;
  tool?: string;
  workflow_id?: string;
  roundtable_id?: string;
  thread_id?: string;
  metadata?: JsonObject;
  door?: DoorNotes;
  policy?: Policy;
  budget?: Budget;
  store?: boolean;
  wait_key?: string;
}

export interface Ending {
  status: "done" | "failed" | "cancelled";
  answer?: string;
  output?: Json;
  error?: ErrorInfo;
}

declare module "./fact.js" {
  interface FactTypes {
    "run.created": {
      data: Pick<
        RunRecord,
        "kind" | "agent" | "tool" | "workflow_id" | "roundtable_id" | "thread_id" | "parent_id" | "definition"
      >;
    };
    "run.parked": { data: { waits: number } };
    "run.ended": { type: `run.${Ending["status"]}`; data: Pick<Run, "error"> };
    "child.started": { data: { run_id: string } };
    "child.waiting": { data: { run_id: string } };
    "child.ended": { data: { run_id: string; status: Ending["status"] } & Pick<Run, "answer" | "output" | "error"> };
  }
}

/** A run that was stored with no `door` has its notes in its metadata. */
export function doorNotesOf({ door, metadata }: RunRecord): DoorNotes {
  return door ?? metadata;
}

export function hasEnded({ status }: { status: RunStatus }): boolean {
  return status === "done" || status === "failed" || status === "cancelled";
}

/** Whether the run has ended and has no calls left to settle. */
export function isAtRest({ phase, open_count }: RunRecord): boolean {
  return phase === "closed" && open_count === 0;
}

export function isWorking({ status }: { status: RunStatus }): boolean {
  return status === "queued" || status === "running";
}

type Starter = Pick<RunRecord, "workspace_id" | "started_by" | "actor" | "is_by_caller" | "author"> &
  Partial<Pick<RunRecord, "acts_for">>;

export function newRun(id: string, spec: RunSpec, at: string, starter: Starter, parent?: RunRecord): RunRecord {
  return {
    id,
    kind: spec.kind,
    status: "queued",
    agent: spec.agent ?? null,
    tool: spec.tool ?? null,
    workflow_id: spec.workflow_id ?? null,
    roundtable_id: spec.roundtable_id ?? null,
    thread_id: spec.thread_id ?? null,
    parent_id: parent?.id ?? null,
    root_run_id: parent?.root_run_id ?? id,
    actor: starter.actor,
    answer: null,
    output: null,
    error: null,
    usage: { input_tokens: 0, output_tokens: 0, cost_usd: null },
    metadata: spec.metadata ?? {},
    created_at: at,
    updated_at: at,
    workspace_id: starter.workspace_id,
    started_by: starter.started_by,
    acts_for: starter.acts_for ?? false,
    door: spec.door ?? {},
    author: starter.author,
    is_by_caller: starter.is_by_caller,
    chain: [...(parent?.chain ?? []), ...(spec.agent ? [spec.agent] : [])],
    depth: parent ? parent.depth + 1 : 0,
    parent_key: null,
    wait_key: spec.wait_key ?? null,
    turn: 0,
    definition: spec.definition,
    policies: [...(parent?.policies ?? []), ...(spec.policy ? [spec.policy] : [])],
    budget: spec.budget ?? null,
    budget_raised: null,
    write_calls: 0,
    grant_ids: [],
    store: parent?.store ?? spec.store ?? true,
    forgotten: false,
    phase: "blocked",
    owner: null,
    epoch: 0,
    checkpoint: null,
    last_seq: 0,
    signals: 0,
    open_count: 0,
    working_children: 0,
  };
}

export const threadSchema = z.object({ id: z.string(), messages: z.array(messageSchema), created_at: timeSchema });
export type Thread = z.output<typeof threadSchema>;
export const publicThread = publicView(threadSchema);

export const ifBusySchema = z.enum(["reject", "queue", "supersede"]);
export type IfBusy = z.output<typeof ifBusySchema>;

/** A thread's messages are facts in its runs' journals. This row only orders the runs. */
export interface ThreadRecord extends Omit<Thread, "messages"> {
  workspace_id: string;
  actor_id: string;
  turns: number;
  /** The runs that have not ended, in order. Only the first may work. */
  line: string[];
}

/**
 * How often a run has been taken from a node that died or stalled, since the run last made progress. Every run on that
 * node counts the loss, so the count does not show which run was the cause. To find out, runs with several losses are
 * driven in ever smaller groups, and at last alone.
 */
export interface Losses {
  count: number;
  /** Its node has not begun it, or has let go of it. If that node dies, this run is not the cause. */
  is_idle: boolean;
  /** The lease whose loss was counted last. */
  epoch?: number;
}

/** From this many losses, a run is a suspect, and queues with the other suspects. */
const SUSPECT_FROM = 2;
/** From this many, no other suspect runs beside it. */
const ALONE_FROM = 3;
export const MOST_LOSSES = 5;

export const isSuspect = (losses: Losses | undefined) => (losses?.count ?? 0) >= SUSPECT_FROM;
export const goesAlone = (losses: Losses | undefined) => (losses?.count ?? 0) >= ALONE_FROM;

export const NODE_LOST: ErrorInfo = {
  code: "node_lost",
  message:
    `The process that drove this run died or froze ${MOST_LOSSES} times in a row, with no progress in between. ` +
    "Look for a tool or a model's reply that ends the process, blocks it or uses up its memory.",
};
