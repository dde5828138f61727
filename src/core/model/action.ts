// An action is one proposed call of a tool, with all that has happened to it. This file has its shape, and the moves
// that change its row and add the matching fact.

import { z } from "zod";
import type { Elapsed } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import type { Json } from "../../lib/json.js";
import { errorInfoSchema, jsonObjectSchema, jsonSchema, publicView, timeSchema } from "../../lib/schemas.js";
import type { ApprovalMove, ApprovalRecord, Ballot } from "./approval.js";
import type { WriteCeiling } from "./budget.js";
import { actorSchema } from "./caller.js";
import type { Rows } from "./change.js";
import type { RemoteFields } from "./claim.js";
import type { FactBody, FactKey, NewFact } from "./fact.js";
import { riskLevelSchema, sideEffectSchema, type ToolCall } from "./tool.js";
import type { Shares } from "./total.js";

const OPEN_STATUSES = ["pending", "ready", "dispatched", "uncertain"] as const;

export const actionStatusSchema = z.enum([
  ...OPEN_STATUSES,
  ...(["succeeded", "failed", "denied", "rejected", "expired", "cancelled", "answered", "abandoned"] as const),
]);
export type ActionStatus = z.output<typeof actionStatusSchema>;

export const resolutionOutcomeSchema = z.enum(["happened", "retry", "abandon"]);

/** Where in a cell a call was made. The source is stored once, with the cell's run. */
export const callSiteSchema = z.object({
  language: z.enum(["javascript", "python"]),
  line: z.int().nullable().describe("The calling line, from 1."),
  source: z.string().nullable().describe("Null in `approval` events, far down a long list, and once it is forgotten."),
});
export type CallSite = Omit<z.output<typeof callSiteSchema>, "source">;

const resolutionSchema = z.object({
  outcome: resolutionOutcomeSchema,
  by: z.string(),
  at: timeSchema,
  comment: z.string().nullable(),
});

export const actionSchema = z.object({
  id: z.string(),
  run_id: z.string(),
  root_run_id: z.string(),
  tool: z.string(),
  tool_call_id: z.string().nullable(),
  args: jsonSchema,
  /** What was first proposed, if a person edited the call. */
  original_args: jsonSchema,
  origin: z.enum(["agent", "workflow", "code", "runner", "api", "mcp", "guard"]),
  side_effect: sideEffectSchema,
  risk_level: riskLevelSchema,
  status: actionStatusSchema,
  approval_id: z.string().nullable(),
  attempt_count: z.int(),
  result: jsonSchema,
  error: errorInfoSchema.nullable(),
  repeat_of: z.string().nullable(),
  /** The nearest earlier writes of its reply that must succeed before it is sent. */
  after: z.array(z.string()).optional(),
  step: z.string().optional().describe("Its id in a plan, if it is a step of one."),
  actor: actorSchema,
  /** What the tool's `context` function gave the rules. */
  context: jsonObjectSchema.nullable(),
  can_undo: z.boolean().optional().describe("Whether its tool can reverse it, once it has succeeded."),
  no_undo_reason: z.string().nullable().optional().describe("Why not, if its tool can undo other calls."),
  undoes: z.string().nullable().optional().describe("The action that this one reverses."),
  undone_by: z.string().nullable().optional().describe("The action that has reversed this one."),
  undo_action_id: z.string().nullable().optional().describe("Its undo, while that is open or may have happened."),
  authorized_by: z
    .object({
      rule_id: z.string(),
      policy_version: z.string(),
      approval_id: z.string().nullable(),
      grant_id: z.string().nullable(),
    })
    .nullable(),
  /** The ids of the members who decided or resolved the action. */
  decided_by: z.array(z.string()),
  resolution: resolutionSchema.nullable(),
  earlier_attempts: z
    .array(z.object({ sent_at: timeSchema, resolution: resolutionSchema.nullable() }))
    .nullish()
    .describe("For a write that was sent again: when each earlier attempt left, and who then chose to retry."),
  created_at: timeSchema,
  /** When the latest attempt was dispatched. */
  sent_at: timeSchema.nullable(),
  settled_at: timeSchema.nullable(),
});
export type Action = z.output<typeof actionSchema>;
export const publicAction = publicView(actionSchema, { can_undo: false, undoes: null, undone_by: null });

/** How the calls of one origin differ from the rest. The gate goes by these traits, and never by an origin's name. */
interface OriginTraits {
  /** A model chooses each call, so a write that it repeats exactly is probably a mistake. */
  isChosenByModel?: true;
  /** Within one run, writes are sent in the order in which they were proposed. */
  isOrdered?: true;
  /**
   * The calls come from a program that was written by whoever started its run: the agent above it, or a caller. They
   * are judged as that author's calls, and a repeat within the program is taken as deliberate.
   */
  isDelegated?: true;
  /** The call is relayed for an outside client, which gets the receiver's whole result and may retry unannounced. */
  isRelayed?: true;
}

export const ORIGINS: Record<Action["origin"], OriginTraits> = {
  agent: { isChosenByModel: true, isOrdered: true },
  workflow: {},
  code: { isDelegated: true },
  runner: { isChosenByModel: true },
  api: {},
  mcp: { isRelayed: true },
  guard: { isChosenByModel: true },
};

/** Exactly what people agreed to. If any of it differs at dispatch, they are asked again. */
export interface Consent {
  args_digest: string;
  preview: string | null;
  evidence_digest?: string | null | undefined;
  /** Fingerprints of the asks that were met. */
  asks: string[];
  /** The votes that met them. Format 1 has them only on the approval. */
  ballots?: Ballot[];
}

/** An attempt that ended without proving what happened. */
export interface Interruption {
  /** When the attempt's sender returned, gave up or was found dead. */
  at_ms: number;
  /** What each monotonic clock read when it first saw the interruption, by the clock's origin. */
  noticed_ms?: Record<string, number>;
  /** The receiver refused this attempt, which says nothing of the earlier ones. */
  refused: boolean;
  /** The receiver asked for another attempt, no sooner than this long after `at_ms`. */
  retry_after_ms?: number;
}

/** The result of a tool's `before`, as it was just before the call was first sent. */
export type Before = { value: Json };

/** What a plan keeps about one of its steps. */
export interface StepState {
  /** Its arguments are not yet the ones to send. With `is_open`, that is for want of an earlier step's result. */
  is_template?: true;
  is_open?: true;
  /** It cannot be previewed until then. */
  is_blind?: true;
  /** The step after which its preview is to be taken again. */
  follows?: string;
  /** Its check failed, but may pass after an earlier step. */
  may_mend?: true;
  /** It joined its target's queue together with the other steps. */
  is_queued?: true;
  undoes_on_failure?: true;
}

export interface ActionRecord extends Action, RemoteFields {
  workspace_id: string;
  /** With `version`, names the action's facts in its run's journal. */
  key: string;
  /** Each change must be the stored version plus one, so of two racing changes one wins. */
  version: number;
  idempotency_key: string;
  target_key: string | null;
  /** Equal for writes that repeat one another. */
  repeat_key: string | null;
  /** The commit of the first dispatch conflicts if the run's tree has already sent an equal write. */
  must_be_first?: boolean;
  /** The digest of the tool's description and destination, as they were when people were last asked. */
  meaning_digest?: string;
  /** Present while it waits for a tool's source that is down. */
  outage?: { since_ms: number; retry_at_ms: number } | null;
  /** The digest of the schema that `args` were validated against. */
  schema_digest: string | null;
  /** The digest of the value that a Standard Schema made of `args`. The tool's functions are given only that value. */
  parsed_digest?: string | null;
  /** The digest of the arguments as the program gave them. A replay must give the same ones. */
  proposed_digest: string;
  call_site?: CallSite;
  step_state?: StepState;
  before?: Before | null;
  /** The call that reverses it. Read it through the gate's `undoFor`, which works out one that is missing. */
  undo?: ToolCall;
  /** The digest of what `before` read just after the call, which tells later whether the target has changed. */
  after_digest?: string;
  /** The budgets that the first dispatch must fit in. The store checks them. */
  write_ceilings?: WriteCeiling[];
  /** What it adds to the totals of limits, from its first dispatch. The store checks that they fit. */
  shares?: Shares | null;
  lock: "wanted" | "held" | null;
  /** The place in the target's queue. The store sets it. */
  lock_turn: number;
  /** When the pending approval expires. */
  expires_at_ms: number | null;
  consent: Consent | null;
  preview_changes: number;
  /**
   * A unique id for the latest dispatch. The run's epoch is not enough, because one driver can dispatch several times.
   */
  dispatch_id: string | null;
  /**
   * How long the receiver honours the idempotency key, counted from the first attempt. `deferrals` counts the
   * attempts that it answered with "try again later".
   */
  key_window: { from_ms: number; from?: Elapsed; seconds: number; deferrals?: number } | null;
  interruption: Interruption | null;
  /** An attempt may have taken effect, and nothing has ruled that out. */
  in_doubt: boolean;
  /** An attempt was still running when we stopped waiting, so it could arrive at any time. */
  has_stray_attempt: boolean;
}

export type ActionPatch = Partial<ActionRecord>;

/** The names of changes that leave an action's status as it was. A feature adds its own with `declare module`. */
export interface ActionVerbs
  extends Record<
    `target_${"wanted" | "locked" | "released"}` | "unsent" | "interrupted" | "settling" | "clock_behind",
    true
  > {}
export type ActionVerb = keyof ActionVerbs;

declare module "./fact.js" {
  interface FactTypes {
    /** An action's first fact has all of it, and each later one what changed. */
    action: {
      type: `action.${ActionStatus | ActionVerb}`;
      data: Partial<Action> & Pick<Action, "id">;
      internal: Omit<ActionPatch, keyof Action>;
    };
  }
}

/** A changed row and the fact that explains it. They are always committed together. */
export interface ActionMove {
  action: ActionRecord;
  fact: NewFact;
}

export type Moves = (ActionMove | ApprovalMove)[];

export function rowsOf(moves: Readonly<Moves>): Rows {
  const rows = { facts: [] as NewFact[], actions: [] as ActionRecord[], approvals: [] as ApprovalRecord[] };
  for (const move of moves) {
    rows.facts.push(move.fact);
    if ("action" in move) rows.actions.push(move.action);
    else rows.approvals.push(move.approval);
  }
  return rows;
}

export function isSettled({ status }: { status: ActionStatus }): boolean {
  return !(OPEN_STATUSES as readonly string[]).includes(status);
}

/** The code of an error result that does not prove that nothing changed. */
export const UNCONFIRMED = "unconfirmed_error";

export function mayHaveHappened({ status, in_doubt, error }: ActionRecord): boolean {
  return ["dispatched", "uncertain", "succeeded"].includes(status) || in_doubt || error?.code === UNCONFIRMED;
}

/** Why no undo of the action may be proposed now, if none may. */
export function whyNotUndoable(action: Action): string | undefined {
  const { status, tool, undone_by, undo_action_id } = action;
  if (undone_by) return `It has been undone, by ${undone_by}.`;
  if (undo_action_id) return `Its undo, ${undo_action_id}, is under way or may have happened.`;
  if (status !== "succeeded") return `It is ${status}, and only a call that succeeded is undone.`;
  return action.can_undo ? undefined : (action.no_undo_reason ?? `${tool} has no undo.`);
}

/**
 * Notes on an action what has become of its undo. It has no fact, since its journal may be forgotten. Its version rises
 * all the same, so of two undos that are proposed at once, one conflicts.
 */
export function withUndo(action: ActionRecord, undo: ActionRecord): ActionRecord {
  const undo_action_id = isSettled(undo) && !mayHaveHappened(undo) ? null : undo.id;
  const undone = { undone_by: undo.id, can_undo: false, no_undo_reason: "It has been undone." };
  return { ...action, version: action.version + 1, undo_action_id, ...(undo.status === "succeeded" && undone) };
}

/** Whether two different actions would make exactly the same call. */
export function isSameCall(one: ActionRecord, other: ActionRecord): boolean {
  if (one.id === other.id || one.tool !== other.tool) return false;
  // A schema may fill in a random id, so calls that were proposed alike are the same even if their `args` differ.
  const isAsProposed = one.original_args === null && other.original_args === null;
  return (isAsProposed && one.proposed_digest === other.proposed_digest) || digest(one.args) === digest(other.args);
}

export function versionKey(key: string, version: number): FactKey<"action"> {
  return `${key}#${version}`;
}

/** The key of the action's next fact, whoever comes to write it. */
export function nextKey(action: ActionRecord): FactKey<"action"> {
  return versionKey(action.key, action.version + 1);
}

export function openAction(action: ActionRecord): ActionMove {
  return { action, fact: factOf(action, action, action.status) };
}

/**
 * Applies a patch to an action. `verb` names the fact if the status does not change. Settling an action also stamps the
 * time and frees its target.
 */
export function moveAction(before: ActionRecord, patch: ActionPatch, at: string, verb?: ActionVerb): ActionMove {
  const status = patch.status ?? before.status;
  const change = { id: before.id, version: before.version + 1, ...patch };
  if (isSettled({ status })) Object.assign(change, { settled_at: at, lock: null });
  const action = { ...before, ...change };
  return { action, fact: factOf(action, change, verb ?? status) };
}

/** The action after one more of its facts. */
export function replayAction(before: ActionRecord | undefined, fact: FactBody<"action">): ActionRecord {
  return Object.assign(before ? { ...before } : {}, fact.data, fact.internal) as ActionRecord;
}

function factOf(
  action: ActionRecord,
  change: ActionPatch & Pick<Action, "id">,
  verb: ActionStatus | ActionVerb,
): NewFact {
  const [data, internal] = splitFields(change, actionSchema.shape);
  return { run_id: action.run_id, key: versionKey(action.key, action.version), type: `action.${verb}`, data, internal };
}

/** Splits fields into those that the public shape has, and the rest. */
export function splitFields<Fields extends object, Shape extends object>(fields: Fields, publicShape: Shape) {
  const data: Partial<Fields> = {};
  const internal: Partial<Fields> = {};
  for (const name in fields) (name in publicShape ? data : internal)[name] = fields[name];
  return [data, internal] as [Pick<Fields, keyof Fields & keyof Shape>, Omit<Fields, keyof Shape>];
}

/** The patch with which a write that is sent again remembers its latest attempt, which may have happened too. */
export function keepAttempt({ side_effect, sent_at, resolution, earlier_attempts }: ActionRecord): ActionPatch {
  if (side_effect === "read" || sent_at === null) return {};
  const earlier = earlier_attempts ?? [];
  // An automatic re-send leaves the last person's resolution in place.
  const isKept = earlier.some((one) => digest(one.resolution) === digest(resolution));
  return { earlier_attempts: [...earlier, { sent_at, resolution: isKept ? null : resolution }] };
}

/** Gives everyone who has decided on the action, with `more` added. */
export function decidersWith({ decided_by }: Action, more: readonly { by: string }[]): string[] {
  return [...new Set([...decided_by, ...more.map(({ by }) => by)])];
}

const REPEAT_WINDOW_MS = 24 * 3_600_000;

/** Writes sent before this time no longer count as repeated. */
export function repeatsSince(nowMs: number): number {
  return nowMs - REPEAT_WINDOW_MS;
}

/** An open write counts as repeated however old it is. */
export const STILL_OPEN = Number.MAX_SAFE_INTEGER;

/** The time from which a later write counts as repeating this one. Null if it never does. */
export function repeatableAt(action: ActionRecord): number | null {
  if (action.repeat_key === null) return null;
  if (!isSettled(action)) return STILL_OPEN;
  return action.sent_at === null ? null : Date.parse(action.sent_at);
}

export const EXPIRED: ActionPatch = {
  status: "expired",
  error: { code: "approval_expired", message: "Nobody decided in time." },
};

export const CANCELLED: ActionPatch = {
  status: "cancelled",
  error: { code: "run_ended", message: "The run ended before this call was made." },
};

export function uncertain(why: string): ActionPatch {
  return { status: "uncertain", error: { code: "outcome_unknown", message: why } };
}

/**
 * Gives the patch for an open action whose run has ended. It is null for a write that is in flight or uncertain, which
 * outlives the run.
 */
export function withdrawAction(action: ActionRecord, nowMs: number): ActionPatch | null {
  if (action.status === "uncertain") return null;
  if (action.status === "dispatched") {
    if (action.side_effect === "write") return null;
    return { status: "cancelled", error: { code: "run_ended", message: "The run ended during this call." } };
  }
  if (action.in_doubt)
    return uncertain("The run ended before it was sent again. An earlier attempt may have happened.");
  return action.status === "pending" && nowMs >= (action.expires_at_ms ?? 0) ? EXPIRED : CANCELLED;
}

export function withdrawApproval(approval: ApprovalRecord, nowMs: number): Partial<ApprovalRecord> {
  return { status: nowMs >= Date.parse(approval.expires_at) ? "expired" : "cancelled" };
}
