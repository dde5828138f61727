// Carries out a plan that has begun. Its steps are ordinary actions, which the gate takes to their ends one by one. This
// file does what lies between them: it waits for the targets, fills in values, and stops the plan.

import { messageOf } from "../../../lib/errors.js";
import type { Json } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import {
  type ActionPatch,
  type ActionRecord,
  type ActionVerb,
  type Consent,
  isSettled,
  moveAction,
  nextKey,
  replayAction,
  rowsOf,
  versionKey,
} from "../../model/action.js";
import type { FactKey } from "../../model/fact.js";
import type { PlanOutcome } from "../../model/plan.js";
import type { Tool } from "../../model/tool.js";
import { consentOf } from "../decide.js";
import { doWithout, lockKeyOf } from "../dispatch.js";
import { examine, isSameShown, type Shown, show } from "../evidence.js";
import { SKIPPED } from "../order.js";
import { keysOf, proposedDigestOf } from "../repeats.js";
import { type RunScope, recordMove, waitAside } from "../scope.js";
import { WantedSignIn } from "../sign-in.js";
import { currentTool, isKeptExactly, lookUpTool, validArguments } from "../tools.js";
import { undoFor } from "../undo.js";
import { wordChange } from "./approval.js";
import { outcomeOf } from "./outcome.js";
import { idsOf, type Outline } from "./outline.js";
import { fill, valueIn } from "./references.js";
import { type UndoCall, undoSteps } from "./undo-steps.js";

/** Is asked before each of an action's moves, and gives the work that must come first, if there is any. */
export type Steer = (action: ActionRecord) => Promise<unknown> | undefined;

/** Takes the recorded action under a key to its end. */
type Drive = (key: string, steer: Steer) => Promise<ActionRecord>;

/** The gate's own ways to make a call. It hands them in, since its parts cannot import it. */
export interface Calls {
  drive: Drive;
  undo: UndoCall;
}

declare module "../../model/fact.js" {
  interface FactTypes {
    /** The plan has its targets. `change` says why it cannot begin after all. */
    "plan.checked": { data: { change: string | null } };
  }
}
declare module "../../model/action.js" {
  interface ActionVerbs extends Record<"filled_in" | "previewed", true> {}
}

export const stepKey = (turnKey: string, id: string) => `${turnKey}/step/${id}`;

export class Steps {
  private readonly ids: string[];
  private readonly results: Record<string, Json> = Object.create(null);

  constructor(
    private readonly scope: RunScope,
    private readonly calls: Calls,
    private readonly key: string,
    private readonly outline: Outline,
    private readonly approvalId: string | undefined,
  ) {
    this.ids = idsOf({ steps: outline.steps.filter(({ is_struck }) => !is_struck) });
  }

  /** Waits until the plan has all its targets. If a preview changed meanwhile, it gives them up and says what did. */
  async takeTargets(): Promise<string | undefined> {
    const { context, control } = this.scope;
    const targets = new Set<string | null | undefined>([null]);
    for (const id of this.ids) {
      const opened = context.peek(versionKey(stepKey(this.key, id), 0));
      if (!opened || targets.has(opened.internal.target_key)) continue;
      targets.add(opened.internal.target_key);
      const locked = context.wait(versionKey(stepKey(this.key, id), 1), { kind: "target", id: opened.data.id });
      if (!control.withdrawal?.isDue) await waitAside(control, locked);
    }
    if (targets.size === 1 || this.approvalId === undefined) return undefined;
    const key: FactKey<"plan.checked"> = `${this.key}/checked`;
    const { data } = await context.step(key, async () => ({
      type: "plan.checked",
      data: { change: await this.change() },
    }));
    if (data.change === null) return undefined;
    await this.cancel(this.ids, { code: "stale_approval", message: `It was not made. ${data.change}` });
    return data.change;
  }

  async carryOut(): Promise<PlanOutcome> {
    const made: ActionRecord[] = [];
    for (const [index, id] of this.ids.entries()) {
      const later = this.ids.slice(index + 1);
      const action = await this.calls.drive(stepKey(this.key, id), (one) => this.steer(one, later));
      made.push(action);
      if (action.status !== "succeeded") {
        await this.cancel(later, {
          code: SKIPPED,
          message: `It was skipped, because step ${quote(id)} did not succeed.`,
        });
        const undos =
          this.outline.on_failure === "undo"
            ? await undoSteps(this.scope, this.calls.undo, made, this.approvalId)
            : undefined;
        return outcomeOf(this.outline, [...made, ...later.map((one) => this.latest(one))], undos);
      }
      this.results[id] = action.result;
      await this.previewFollowers(action, later);
    }
    return outcomeOf(this.outline, made);
  }

  private steer(action: ActionRecord, later: string[]): Promise<unknown> | undefined {
    const { status, lock, target_key, step_state, outage } = action;
    const { context, control, clock } = this.scope;
    // A plan that waits for people, or for a target that it did not queue for with the others, first gives up those that
    // it has. Its later steps then take theirs one at a time, so it never holds one while it waits for another.
    const queuesAlone = lock === null ? status === "ready" && target_key !== null : !step_state?.is_queued;
    if (status === "pending" || status === "uncertain" || queuesAlone) {
      const holding = later.map((id) => this.latest(id)).filter((one) => one.lock !== null);
      const releases = holding.map((one): [ActionRecord, ActionPatch] => [one, { lock: null }]);
      if (holding.length > 0) return context.busyWith(this.record(releases, "target_released"));
    }
    const isDue = !control.withdrawal?.isDue && lock !== "wanted" && clock.now() >= (outage?.retry_at_ms ?? 0);
    if (!step_state?.is_template || !isDue) return undefined;
    const signIn = (step: unknown) => step instanceof WantedSignIn && step.wait(this.scope, nextKey(action), action.id);
    return context.busyWith(this.fillIn(action)).then(signIn);
  }

  /** Gives a step its real values. The dispatch then judges them, as it does any call's. */
  private async fillIn(action: ActionRecord): Promise<unknown> {
    const { scope } = this;
    const tool = await lookUpTool(scope, action.tool);
    if (!tool || tool instanceof Error) return doWithout(scope, action, tool);
    const fail = (code: string, message: string) =>
      recordMove(scope, action, { status: "failed", error: { code, message } });
    let filled: Json;
    try {
      filled = fill(action.args, idsOf(this.outline), (placeholder) => {
        const value = valueIn(this.results, placeholder);
        if (isKeptExactly(value, scope) && !/\n\[Cut: the result was \d+ bytes/.test(String(value))) return value;
        throw new Error(`${placeholder} held a secret, or was too large, so it was not kept whole`);
      });
    } catch (error) {
      return fail(
        "missing_value",
        `It needs a value from an earlier step, but ${messageOf(error).replace(/[.?]?$/, (end) => end || ".")}`,
      );
    }
    const valid = await validArguments(scope, tool, filled);
    if (!valid.ok) return fail("invalid_arguments", valid.problem);
    const { args, parsed_digest = null } = valid;
    const { is_template: _, is_open: __, is_blind, ...step_state } = action.step_state ?? {};
    const { repeat_key } = keysOf({ ...tool.spec, side_effect: action.side_effect }, args);
    const patch: ActionPatch = {
      args,
      parsed_digest,
      repeat_key,
      proposed_digest: proposedDigestOf(filled),
      step_state,
    };
    if (action.lock === null && action.side_effect === "write") patch.target_key = lockKeyOf(tool, args);
    if (action.consent) {
      const shown = await this.show({ ...action, ...patch }, tool);
      // People saw the preview of the placeholders. If that has changed, they agreed to no preview of the real call.
      const isAsAgreed = is_blind || isSameShown(await this.show(action, tool), action.consent);
      patch.consent = renewed(action.consent, args, isAsAgreed ? shown : { preview: null, evidence_digest: "changed" });
    }
    return recordMove(scope, action, patch, "filled_in");
  }

  /**
   * A step changes the previews of later steps on its target, as the approval said it would. Those are taken again now,
   * while the target is as the step left it, so that any other change still asks.
   */
  private async previewFollowers(made: ActionRecord, later: string[]): Promise<void> {
    const { context } = this.scope;
    const opened = (id: string) => context.peek(versionKey(stepKey(this.key, id), 0))?.internal;
    const ids =
      this.approvalId === undefined ? [] : later.filter((id) => opened(id)?.step_state?.follows === made.step);
    const preview = async (followers: ActionRecord[]) => {
      const shown = await Promise.all(followers.map((one) => this.showNow(one)));
      const undo = made.after_digest === undefined ? undefined : await undoFor(this.scope, made);
      // If its success was found out later, anyone may have changed the target in between.
      const isFoundLater = made.interruption !== null || made.resolution?.outcome === "happened";
      const isOurs = !isFoundLater && !(undo?.call && undo.has_changed);
      const patches = followers.map((one, index): [ActionRecord, ActionPatch] => {
        const { follows: _, ...step_state } = one.step_state ?? {};
        const now = isOurs && shown[index];
        return [one, { step_state, ...(now && one.consent && { consent: renewed(one.consent, one.args, now) }) }];
      });
      await this.record(patches, "previewed");
    };
    for (;;) {
      const followers = ids.map((id) => this.latest(id)).filter((one) => one.step_state?.follows && !isSettled(one));
      if (followers.length === 0) return;
      await context.busyWith(preview(followers));
    }
  }

  private async change(): Promise<string | null> {
    for (const id of this.ids) {
      const action = this.latest(id);
      const shown = await this.showNow(action);
      const isRefused = shown?.refusal !== undefined && !action.step_state?.may_mend;
      if (shown && action.consent && (isRefused || !isSameShown(shown, action.consent))) return wordChange(id);
    }
    return null;
  }

  /** Undefined if the step cannot be previewed yet. Its dispatch does that in any case. */
  private async showNow(action: ActionRecord) {
    const tool = await currentTool(this.scope, action.tool);
    return typeof tool === "string" || action.step_state?.is_blind ? undefined : this.show(action, tool);
  }

  private async show(action: ActionRecord, tool: Tool): Promise<Shown & { refusal: string | undefined }> {
    const found = await examine(this.scope, action, action.step_state?.is_open ? { ...tool, check: undefined } : tool);
    return { ...(await show(this.scope, action, tool, found)), refusal: found.refusal };
  }

  private async cancel(ids: string[], error: ActionRecord["error"]): Promise<void> {
    for (;;) {
      const open = ids.map((id) => this.latest(id)).filter((action) => !isSettled(action));
      if (open.length === 0) return;
      await this.scope.context.busyWith(this.record(open.map((action) => [action, { status: "cancelled", error }])));
    }
  }

  /** The commit conflicts if a target has just been handed to one of them, so each caller looks again. */
  private record(patches: [ActionRecord, ActionPatch][], verb?: ActionVerb): Promise<boolean> {
    const at = this.scope.now();
    return this.scope.context.record(rowsOf(patches.map(([action, patch]) => moveAction(action, patch, at, verb))));
  }

  /** A step as the whole journal has it. That runs ahead of a replay, so it is only for work that may be left to do. */
  private latest(id: string): ActionRecord {
    const { context } = this.scope;
    let action: ActionRecord | undefined;
    let fact = context.peek(versionKey(stepKey(this.key, id), 0));
    for (; fact; fact = context.peek(nextKey(action))) action = replayAction(action, fact);
    return action as ActionRecord;
  }
}

function renewed({ asks, ballots = [] }: Consent, args: Json, { preview, evidence_digest }: Shown): Consent {
  return { ...consentOf({ args, preview, evidence_digest, ballots }), asks };
}
