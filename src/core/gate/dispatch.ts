// The last checks before a send. Days may have passed since a call was allowed, so its budgets, its target's lock, its
// tool, the policy and its votes are all checked again.

import { digest } from "../../lib/digest.js";
import { invariant } from "../../lib/errors.js";
import { type Json, stringifyJson } from "../../lib/json.js";
import { headOf } from "../../lib/text.js";
import { type ActionPatch, type ActionRecord, moveAction, rowsOf, uncertain } from "../model/action.js";
import { moveApproval, openApproval } from "../model/approval.js";
import { PLACED_RULE_PREFIX } from "../model/built-in-asks.js";
import { standingClaim } from "../model/claim.js";
import type { Tool } from "../model/tool.js";
import { plainAsk } from "../policy/policy.js";
import { fingerprint, isCarried, Tally } from "../policy/votes.js";
import { type Kept, type Request, requestApproval } from "./approvals.js";
import { CHECK_FAILED, examine, isSameShown, keptBefore, show } from "./evidence.js";
import { groundsToShow, sharesPatch } from "./grounds.js";
import { asksOf, authorization, byGrant, denial, type Judgement, judge } from "./judge.js";
import { keysOf, meaningDigestOf, schemaDigestOf, strandedTwin } from "./repeats.js";
import { type RunScope, recordMove, type Scope } from "./scope.js";
import type { Sender } from "./sender.js";
import { WantedSignIn } from "./sign-in.js";
import { checkBudgets } from "./spending.js";
import { lookUpTool, noSuchTool, validArguments, waitOutOutage } from "./tools.js";

/** `dispatch` returns this, and changes nothing, if the action must wait for its tool to come back. */
export const TOOL_AWAY = Symbol();

/** `dispatch` returns this, and changes nothing, if a remote tool's call must wait for a claim. */
export class Unclaimed {
  constructor(readonly tool: Tool) {}
}

/**
 * Moves a ready action one step on. The order is fixed: check the budgets, lock the target, check that the call is
 * still allowed, commit, and send.
 */
export async function dispatch(scope: RunScope, sender: Sender, action: ActionRecord): Promise<unknown> {
  // Its plan fills it in first.
  if (action.step_state?.is_template) return undefined;
  const known = await lookUpTool(scope, action.tool);
  if (!known || known instanceof Error) return doWithout(scope, action, known);
  // A read that nobody was asked about is of no use later, so it is left to fail.
  if (known.isAway?.() && (action.side_effect === "write" || action.consent)) return TOOL_AWAY;
  if (!known.send && !standingClaim(action, scope.clock.now())) return new Unclaimed(known);
  const accounts = isUncountedWrite(action) ? await checkBudgets(scope, ["write_calls"]) : [];
  // A budget was reached, so people are being asked. The action gives up its lock while it waits for them.
  if (!accounts) return action.lock === null ? undefined : recordMove(scope, action, { lock: null }, "target_released");
  const locking = action.side_effect === "write" && (await lockingOf(scope, action, known));
  if (locking) return recordMove(scope, action, locking, locking.lock ? "target_wanted" : "target_released");
  // A server may change a tool without notice, so a tool that people approved is fetched again before the check.
  const tool = action.consent && known.refresh ? await lookUpTool(scope, action.tool, known) : known;
  if (!tool || tool instanceof Error) return doWithout(scope, action, tool);
  const clearance = await clear(scope, action, tool);
  if (scope.control.withdrawal?.isDue) return;
  if (clearance.kind !== "send") return leaveUnsent(scope, action, clearance);
  const { patch } = clearance;
  if (accounts.length > 0 || action.write_ceilings) {
    patch.write_ceilings = accounts.map(({ run_id, ceiling }) => ({ run_id, most: ceiling.write_calls ?? 0 }));
  }
  return sender.send(scope, action, patch, tool);
}

/**
 * Handles a call whose tool is gone, or whose source is down. The call waits if that is worthwhile, and otherwise
 * fails.
 */
export async function doWithout(scope: RunScope, action: ActionRecord, outage: Error | undefined): Promise<unknown> {
  const signIn = WantedSignIn.after(outage, scope);
  if (signIn) return signIn;
  const waiting = outage && (await waitOutOutage(scope, action, outage.message));
  if (waiting) return recordMove(scope, action, waiting, "unsent");
  return leaveUnsent(scope, action, refusal("tool_unavailable", outage?.message ?? noSuchTool(action.tool)));
}

/** Gives the patch that takes a write one step towards the lock that it needs, or undefined if it needs no step. */
async function lockingOf(scope: RunScope, action: ActionRecord, tool: Tool): Promise<ActionPatch | undefined> {
  if (action.lock === "held" && action.attempt_count > 0) return undefined;
  const stranded = await strandedTwin(scope, action, tool);
  if (!stranded && action.lock === null && tool.spec.target_key_fields.length === 0 && !tool.lockOf) return undefined;
  // If a stranded write has the target's lock under an old key, this write first queues under that key.
  const target_key = stranded?.lock === "held" ? stranded.target_key : lockKeyOf(tool, action.args);
  if (action.lock === "held") return action.target_key === target_key ? undefined : { lock: null };
  return target_key === null ? undefined : { target_key, lock: "wanted" };
}

/** The key of the lock that a write takes, if it takes one. */
export function lockKeyOf({ spec, lockOf }: Tool, args: Json): string | null {
  const { target_key } = keysOf({ ...spec, side_effect: "write" }, args);
  return target_key ?? (lockOf ? digest(["lock", lockOf(args)]).slice(0, 32) : null);
}

/** Whether sending this action counts against a budget of writes. A re-send was counted with its first attempt. */
export function isUncountedWrite({ side_effect, attempt_count }: ActionRecord): boolean {
  return side_effect === "write" && attempt_count === 0;
}

async function leaveUnsent(scope: RunScope, action: ActionRecord, clearance: NewAsk | Refusal): Promise<void> {
  if (clearance.kind === "ask") return askAgain(scope, action, clearance);
  // "Failed" would hide that an earlier attempt may have happened.
  const patch = action.in_doubt ? uncertain(`It could not be sent again. ${clearance.why}`) : clearance.patch;
  return recordMove(scope, action, patch);
}

/** A new approval has a new id, so a late click on the old one cannot land on something unseen. */
async function askAgain(scope: RunScope, action: ActionRecord, clearance: NewAsk): Promise<void> {
  const at = scope.now();
  const unspent =
    action.approval_id !== null && action.attempt_count === 0 && (await scope.reader.approval(action.approval_id));
  const { approval, patch } = requestApproval(scope, { ...action, ...clearance.patch }, clearance.request);
  await scope.context.record(
    rowsOf([
      // A plan's approval still stands for its other steps.
      ...(unspent && unspent.kind !== "plan" ? [moveApproval(unspent, { status: "superseded" }, at)] : []),
      moveAction(action, { ...clearance.patch, ...patch, ...(action.outage && { outage: null, error: null }) }, at),
      openApproval(approval),
    ]),
  );
}

const MOST_PREVIEW_CHANGES = 3;
const LONGEST_DESCRIPTION = 1000;

type Refusal = { kind: "refuse"; patch: ActionPatch; why: string };
type NewAsk = { kind: "ask"; patch: ActionPatch; request: Request; why: string };
type Clearance = { kind: "send"; patch: ActionPatch } | NewAsk | Refusal;

function refusal(code: string, message: string): Refusal {
  return { kind: "refuse", patch: { status: "failed", error: { code, message } }, why: message };
}

/**
 * Checks, just before each send, that the call is still allowed. It says whether to send, to ask again or to refuse.
 */
export async function clear(scope: Scope, action: ActionRecord, tool: Tool): Promise<Clearance> {
  const { consent } = action;
  invariant(!consent || consent.args_digest === digest(action.args), "the approval covers other arguments");
  if (action.side_effect === "read" && tool.spec.side_effect === "write") {
    return refusal("tool_changed", `${action.tool} only read when this call was proposed, and now it writes.`);
  }
  const schema_digest = schemaDigestOf(tool.spec);
  const hasNewSchema = schema_digest !== action.schema_digest;
  // A transform is code, which can change while the schema's digest does not.
  const misfit = (hasNewSchema || action.parsed_digest) && (await misfitOf(scope, action, tool, hasNewSchema));
  if (misfit) return refusal("tool_changed", `The tool changed while this call waited. ${misfit}`);

  const found = await examine(scope, action, tool);
  let shown = consent && found.refusal === undefined ? await show(scope, action, tool, found) : undefined;
  const risk_level = [tool.spec.risk_level, action.risk_level].sort()[1] ?? action.risk_level;
  const judgement = await judge(scope, { ...action, ...found.patch, risk_level }, tool);
  const { verdict, stack } = judgement;
  const patch = changesTo(action, { schema_digest, risk_level, ...found.patch, ...judgement.seen });
  if (judgement.must_be_first || action.must_be_first) patch.must_be_first = judgement.must_be_first;
  if (verdict.then === "deny") return { kind: "refuse", patch: { ...patch, ...denial(verdict) }, why: verdict.reason };
  if (found.refusal !== undefined) return refusal(CHECK_FAILED, found.refusal);

  // A re-send under the same key finds the target as its own first attempt left it, so only its text is compared.
  if (consent && shown && action.status === "dispatched") shown.evidence_digest = consent.evidence_digest;
  const hasLostUndo = action.can_undo === true && found.patch.can_undo === false;
  const hasNewPreview = consent !== null && shown !== undefined && (hasLostUndo || !isSameShown(shown, consent));
  const hasNewMeaning = await meansSomethingElse(scope, action, tool);
  if (hasNewPreview || hasNewMeaning) patch.preview_changes = action.preview_changes + 1;
  if (patch.preview_changes === MOST_PREVIEW_CHANGES) {
    return refusal(
      "stale_approval",
      `What this call would do changed after each of ${MOST_PREVIEW_CHANGES} approvals.`,
    );
  }
  const change = hasNewMeaning ? newMeaningOf(tool) : whyAskAgain(action, judgement, hasNewPreview, hasNewSchema);
  const lapse = consent && change === undefined ? await lapseOf(scope, action) : undefined;
  const doubt = consent ? undefined : found.doubt;
  const why = change ?? lapse?.why ?? doubt;
  const kept = { ...keptBefore(scope, action, found), ...sharesPatch(scope, action, judgement.subject) };
  if (why === undefined) {
    const ruleId = verdict.then === "allow" ? verdict.rule_id : (verdict.asks[0]?.rule_id ?? "");
    return {
      kind: "send",
      patch: { authorized_by: authorization(stack, ruleId, consent && action.approval_id), ...patch, ...kept },
    };
  }
  const authorized_by = consent || hasNewMeaning || doubt ? null : await byGrant(scope, action, judgement);
  if (authorized_by) return { kind: "send", patch: { authorized_by, ...patch, ...kept } };
  shown ??= await show(scope, action, tool, found);
  const unruled = doubt ? "A call that could not be checked needs approval." : "It was approved as it stood before.";
  const asks = verdict.then === "ask" ? verdict.asks : [plainAsk(stack[0], "changed", unruled)];
  const again = consent || hasNewMeaning ? why : undefined;
  patch.meaning_digest = meaningDigestOf(tool);
  const grounds = await groundsToShow(scope, judgement.subject);
  return { kind: "ask", patch, request: { stack, asks, shown, grounds, again, kept: lapse?.kept }, why };
}

/**
 * Whether the tool's description or destination has changed. That matters only if people approved the call, or if it is
 * a write that was sent before, perhaps to another receiver. Any other call is simply judged afresh.
 */
async function meansSomethingElse({ port, run }: Scope, action: ActionRecord, tool: Tool): Promise<boolean> {
  if (!action.consent && !(action.side_effect === "write" && action.attempt_count > 0)) return false;
  if (action.meaning_digest) return action.meaning_digest !== meaningDigestOf(tool);
  // Storage format 1 has no such digest, but its run has the description.
  const { tools } = await port.definitionOf(run);
  return tools.find(({ name }) => name === action.tool)?.description !== tool.spec.description;
}

function newMeaningOf({ spec: { description } }: Tool): string {
  const now = description && ` It is now described as ${stringifyJson(headOf(description, LONGEST_DESCRIPTION))}.`;
  return `The tool's description, or where it sends its calls, has changed since this call was allowed.${now}`;
}

/**
 * Says why the arguments no longer fit the tool, if so. A schema that now drops or fills in an argument would make a
 * different call from the one that people were shown.
 */
async function misfitOf(scope: Scope, { args, parsed_digest }: ActionRecord, tool: Tool, hasNewSchema: boolean) {
  const validation = await validArguments(scope, tool, args);
  if (!validation.ok) return validation.problem;
  const shownDigest = digest(args);
  if (hasNewSchema && digest(validation.args) !== shownDigest) {
    return `Its schema now reads the arguments as ${stringifyJson(validation.args)}. Propose the call again.`;
  }
  if ((validation.parsed_digest ?? shownDigest) === (parsed_digest ?? shownDigest)) return undefined;
  return "Its schema now makes another value of the same arguments. Propose the call again.";
}

function whyAskAgain({ consent }: ActionRecord, { verdict }: Judgement, hasNewPreview: boolean, hasNewSchema: boolean) {
  if (hasNewPreview) return "What this call would do has changed since it was approved.";
  if (consent && hasNewSchema) return "The tool's schema has changed since this call was approved.";
  const unmet = asksOf(verdict).filter((ask) => !consent?.asks.includes(fingerprint(ask)));
  if (unmet.some(({ rule_id }) => rule_id.startsWith(PLACED_RULE_PREFIX)))
    return "Under the hold, it needs a new approval.";
  return unmet.length === 0 ? undefined : "The policy now asks for an approval that this call does not have.";
}

/** Keeps unchanged fields out of the journal. */
function changesTo(action: ActionRecord, fields: ActionPatch): ActionPatch {
  return Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => action[name as keyof ActionRecord] !== value),
  );
}

/**
 * If an approved call no longer has enough votes, gives the reason and the votes that still count. The commit of the
 * dispatch checks the votes again.
 */
async function lapseOf(scope: Scope, action: ActionRecord): Promise<{ why: string; kept: Kept } | undefined> {
  const ballots = await new Tally(scope.reader).behind(action, scope.run);
  if (isCarried(ballots)) return undefined;
  const decisions = (await scope.reader.approval(action.approval_id ?? ""))?.decisions ?? [];
  // These votes have already made their grant, so their offers are removed and cannot make a second one.
  const plain = ballots.map((one) => ({ ...one, votes: one.votes.map(({ grant: _, ...vote }) => vote) }));
  const kept = { ballots: plain, decisions: decisions.map(({ grant: _, ...decision }) => decision) };
  return { why: "Someone who approved this call may no longer do so.", kept };
}
