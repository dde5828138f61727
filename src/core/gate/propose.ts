// The first step of a call. Proposed calls are validated and judged, and become actions, each with an approval if
// people must be asked.

import { digest } from "../../lib/digest.js";
import { isNestedDeeperThan, type Json, stringifyJson } from "../../lib/json.js";
import { quote, suggest } from "../../lib/problems.js";
import {
  type ActionPatch,
  type ActionRecord,
  isSettled,
  type Moves,
  ORIGINS,
  openAction,
  rowsOf,
  withUndo,
} from "../model/action.js";
import { openApproval } from "../model/approval.js";
import type { Rows } from "../model/change.js";
import type { Tool, ToolSpec } from "../model/tool.js";
import { type Request, requestApproval } from "./approvals.js";
import { CHECK_FAILED, examine, type Findings, show } from "./evidence.js";
import { groundsToShow } from "./grounds.js";
import { authorization, byGrant, denial, judge } from "./judge.js";
import { type Place, SKIPPED } from "./order.js";
import { idempotencyKeyOf, keysOf, meaningDigestOf, proposedDigestOf, schemaDigestOf } from "./repeats.js";
import type { RunScope, Scope } from "./scope.js";
import { deferredTools, lookUpTool, noSuchTool, type OnOutage, validArguments } from "./tools.js";
import { CANNOT_UNDO, undoable } from "./undo.js";

/** A call that a program wants made. Nothing in it is trusted. */
export interface Proposal {
  /** Names the call in the run's journal. */
  key: string;
  tool: string;
  args: Json;
  origin: ActionRecord["origin"];
  tool_call_id?: string;
  call_site?: ActionRecord["call_site"];
  /** Why the arguments could not be read, if they could not. */
  problem?: string;
  /** For a call of a model's reply. */
  place?: Place;
  /** The run's definition names the tool, but the tool set lacks it because its server was down when the run began. */
  isDeferred?: boolean;
  /** What the caller of a remote tool sent with the call. */
  remote?: Pick<ActionRecord, "claim" | "findings">;
  /** The action that it reverses. Its tool need not be in the run's tool set, since the first tool named it. */
  undoes?: string;
  cover?: Cover | undefined;
}

/** Gives the patch with which an earlier approval meets a call's asks, if it does. */
export type Cover = (action: ActionRecord, request: Request) => Promise<ActionPatch | undefined>;

/**
 * An action that is not yet recorded. It has its tool unless it was turned away, and a request if people must be asked.
 */
interface Draft {
  action: ActionRecord;
  tool?: Tool;
  request?: Request;
  /** Why it was turned away, if that is because its source is down. */
  outage?: Error;
  place?: Place;
  /** For an undo, the action that it reverses, as that was read. */
  original?: ActionRecord;
  cover?: Cover | undefined;
}

/**
 * Checks that each call is in the run's tool set, has valid arguments and passes the policy. Gives the rows that record
 * all the calls together, in the order given.
 */
export async function propose(scope: RunScope, proposals: readonly Proposal[], onOutage: OnOutage): Promise<Rows> {
  const tools = deferredTools(scope) ?? (await scope.port.definitionOf(scope.run)).tools;
  const valid = await Promise.all(proposals.map((proposal) => validate(scope, proposal, tools)));
  const outage = valid.find((draft) => draft.outage !== undefined)?.outage;
  if (outage !== undefined) await onOutage(outage);
  const judged = (await judgeAll(scope, valid)).map((draft, index) => ({ ...draft, place: proposals[index]?.place }));
  for (const { place, action } of judged) place?.order.enterAction(place.position, action);
  const rows = rowsOf(judged.flatMap((draft) => open(scope, inOrder(draft))));
  for (const [index, { action }] of judged.entries()) {
    const original = valid[index]?.original;
    if (original && !isSettled(action)) rows.actions?.push(withUndo(original, action));
  }
  return rows;
}

/**
 * Notes which earlier writes of the reply a call waits for. If one has already failed, the call is skipped and nobody
 * is asked about it.
 */
function inOrder(draft: Draft): Draft {
  const { place } = draft;
  if (!place) return draft;
  const { order, position } = place;
  const after = order.actionsBefore(position);
  const action = after.length > 0 ? { ...draft.action, after } : draft.action;
  const message = isSettled(action) ? undefined : order.failureBefore(position);
  const skipped: ActionPatch | undefined =
    message === undefined ? undefined : { status: "cancelled", error: { code: SKIPPED, message }, authorized_by: null };
  const placed = skipped ? { action: { ...action, ...skipped } } : { ...draft, action };
  if (isSettled(placed.action)) order.endAction(position, placed.action);
  return placed;
}

export async function validate(scope: Scope, proposal: Proposal, toolSet: readonly ToolSpec[]): Promise<Draft> {
  const listed = toolSet.find((spec) => spec.name === proposal.tool);
  const isInSet = listed !== undefined || proposal.isDeferred || proposal.undoes !== undefined;
  const tool = isInSet && !proposal.problem ? await lookUpTool(scope, proposal.tool) : undefined;
  const pinned = listed ?? (tool instanceof Error ? undefined : tool?.spec);
  const action = newAction(scope, proposal, pinned);
  const turnAway = (status: "denied" | "failed", code: string, message: string): Draft => ({
    // A call that is turned away still needs its target, which tells which later writes of the reply depend on it.
    action: {
      ...action,
      status,
      error: { code, message },
      target_key: pinned ? keysOf(pinned, action.args).target_key : null,
    },
  });
  if (!isInSet) {
    const names = toolSet.map((spec) => spec.name);
    return turnAway("denied", "unknown_tool", `There is no tool ${quote(action.tool)}. ${suggest(action.tool, names)}`);
  }
  if (proposal.problem) return turnAway("failed", "invalid_arguments", proposal.problem);
  const original = proposal.undoes === undefined ? undefined : await undoable(scope, proposal.undoes);
  if (typeof original === "string") return turnAway("failed", CANNOT_UNDO, original);
  if (tool instanceof Error) return { ...turnAway("failed", "tool_unavailable", tool.message), outage: tool };
  if (!tool) return turnAway("failed", "tool_unavailable", noSuchTool(proposal.tool));
  const args = await validArguments(scope, tool, proposal.args);
  if (!args.ok) return turnAway("failed", "invalid_arguments", args.problem);
  // To fail closed, a tool counts as a read only if it was one when the run began and still is.
  const spec = pinned?.side_effect === "write" && tool.spec.side_effect === "read" ? pinned : tool.spec;
  const { side_effect, risk_level } = spec;
  const checked: ActionPatch = { args: args.args, side_effect, risk_level, schema_digest: schemaDigestOf(tool.spec) };
  checked.meaning_digest = meaningDigestOf(tool);
  if (args.parsed_digest) checked.parsed_digest = args.parsed_digest;
  if (tool.undo && side_effect === "write") checked.can_undo = true;
  const keys = keysOf(spec, args.args);
  const isFilledIn =
    side_effect === "write" && args.args !== proposal.args && proposedDigestOf(args.args) !== action.proposed_digest;
  const again = isFilledIn ? await tool.validate(proposal.args) : undefined;
  // If the schema makes up a value each time, such as a random id, a repeat is known by what was proposed.
  if (again?.ok && keysOf(spec, again.args).repeat_key !== keys.repeat_key)
    keys.repeat_key = digest([spec.name, action.proposed_digest]);
  return { action: { ...action, ...checked, ...keys }, tool, original, cover: proposal.cover };
}

/**
 * Judges the calls. The store has not seen them yet and so cannot find repeats among them. Each write is therefore
 * judged after its twins in the list (the writes with the same repeat key), and is told about them.
 */
function judgeAll(scope: Scope, drafts: readonly Draft[]): Promise<Draft[]> {
  const latestTwins = new Map<string, Promise<string | null>>();
  const latestEquals = new Map<string, string>();

  async function judgeTwin(draft: Draft, repeat_of: string | null): Promise<Draft> {
    const { id, tool, proposed_digest, origin } = draft.action;
    // A program that repeats its own call is taken to mean it.
    const call = ORIGINS[origin].isDelegated ? undefined : `${proposed_digest} ${tool}`;
    const judged = await applyPolicy(scope, draft, repeat_of, call && latestEquals.get(call));
    if (call && !isSettled(judged.action)) latestEquals.set(call, id);
    return judged;
  }

  return Promise.all(
    drafts.map((draft) => {
      const { repeat_key } = draft.action;
      if (repeat_key === null) return applyPolicy(scope, draft, null);
      const twin = latestTwins.get(repeat_key) ?? Promise.resolve(null);
      const judged = twin.then((id) => judgeTwin(draft, id));
      // A denied call is never sent, so nothing repeats it. A failure here is reported through `judged`.
      const latest = judged.then(({ action }) => (isSettled(action) ? twin : action.id)).catch(() => null);
      latestTwins.set(repeat_key, latest);
      return judged;
    }),
  );
}

/** A call that needs no approval is examined only once, just before it is sent. */
async function applyPolicy(
  scope: Scope,
  draft: Draft,
  repeat_of: string | null,
  equalId?: string,
  known?: Findings,
): Promise<Draft> {
  const { tool } = draft;
  if (!tool) return draft;
  const judgement = await judge(scope, { ...draft.action, repeat_of }, tool, true, equalId);
  const { verdict, stack, seen } = judgement;
  const patched = (patch: ActionPatch = {}): ActionRecord => ({ ...draft.action, ...seen, ...patch });
  if (verdict.then === "deny") return { action: patched(denial(verdict)) };
  if (verdict.then === "allow")
    return { action: patched({ authorized_by: authorization(stack, verdict.rule_id, null) }) };
  const authorized_by = await byGrant(scope, draft.action, judgement);
  if (authorized_by) return { action: patched({ authorized_by }) };
  const found = known ?? (await examine(scope, draft.action, tool));
  if (found.refusal !== undefined)
    return { action: patched({ status: "failed", error: { code: CHECK_FAILED, message: found.refusal } }) };
  // The rules were told that it can be undone.
  if (draft.action.can_undo && found.patch.can_undo === false)
    return applyPolicy(scope, { ...draft, action: { ...draft.action, ...found.patch } }, repeat_of, equalId, found);
  const shown = await show(scope, draft.action, tool, found);
  const grounds = await groundsToShow(scope, judgement.subject);
  const request = { stack, asks: verdict.asks, shown, grounds };
  const covered = found.doubt === undefined && (await draft.cover?.(patched(), request));
  return covered ? { action: patched(covered) } : { action: patched(), request };
}

function open(scope: Scope, { action, request, place }: Draft): Moves {
  if (!request) return [openAction(isSettled(action) ? { ...action, settled_at: action.created_at } : action)];
  const { approval, patch } = requestApproval(scope, action, request);
  const reasons = [...approval.reasons, ...(place?.order.notesOn(place.position) ?? [])];
  return [openAction({ ...action, ...patch }), openApproval({ ...approval, reasons })];
}

export function storableArguments({ args }: Proposal, limits: Scope["limits"]): Json {
  return isNestedDeeperThan(args, limits.json_depth) ? stringifyJson(args) : args;
}

function newAction({ run, newId, now, limits }: Scope, proposal: Proposal, spec: ToolSpec | undefined): ActionRecord {
  const id = newId("act");
  const args = storableArguments(proposal, limits);
  return {
    id,
    run_id: run.id,
    root_run_id: run.root_run_id,
    tool: proposal.tool,
    tool_call_id: proposal.tool_call_id ?? null,
    args,
    original_args: null,
    origin: proposal.origin,
    side_effect: spec?.side_effect ?? "write",
    risk_level: spec?.risk_level ?? "R2",
    status: "ready",
    approval_id: null,
    attempt_count: 0,
    result: null,
    error: null,
    repeat_of: null,
    actor: run.actor,
    context: null,
    authorized_by: null,
    decided_by: [],
    resolution: null,
    created_at: now(),
    sent_at: null,
    settled_at: null,
    workspace_id: run.workspace_id,
    key: proposal.key,
    version: 0,
    idempotency_key: idempotencyKeyOf(id),
    target_key: null,
    repeat_key: null,
    schema_digest: null,
    proposed_digest: proposedDigestOf(args),
    lock: null,
    lock_turn: 0,
    expires_at_ms: null,
    consent: null,
    preview_changes: 0,
    dispatch_id: null,
    key_window: null,
    interruption: null,
    in_doubt: false,
    has_stray_attempt: false,
    ...proposal.remote,
    ...(proposal.undoes && { undoes: proposal.undoes }),
    ...(proposal.call_site && { call_site: proposal.call_site }),
  };
}
