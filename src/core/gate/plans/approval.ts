// The one approval of a plan: how it is made from a draft, and whether it still covers a later draft.

import { stringifyJson } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import type { Approval, ApprovalRecord, Ask } from "../../model/approval.js";
import { type PlanStep, planIn, SUBMIT_PLAN } from "../../model/plan.js";
import { fingerprint } from "../../policy/votes.js";
import { newApproval } from "../approvals.js";
import type { Scope } from "../scope.js";
import type { Draft } from "./draft.js";
import type { StepDraft } from "./drafter.js";
import type { Outline } from "./outline.js";

/** In characters, for the evidence of all the steps together. */
const EVIDENCE_ROOM = 2_000_000;

const COVERS_UNDO =
  "If a step does not succeed, the steps before it are undone. This approval covers that too, unless a target has changed by then or a rule wants other approvers.";

/** Each distinct ask of the steps, once. Of equal ones, the shortest timeout holds. */
export function asksIn({ steps }: Draft): Ask[] {
  const asks = steps.flatMap((step) => step.asks);
  const seconds = ({ timeout_seconds }: Ask) => timeout_seconds ?? Number.MAX_VALUE;
  const distinct = new Map<string, Ask>();
  for (const ask of asks) {
    const known = distinct.get(fingerprint(ask));
    if (!known || seconds(ask) < seconds(known)) distinct.set(fingerprint(ask), ask);
  }
  return [...distinct.values()];
}

export function outlineIn({ preview, on_failure = "stop", steps = [] }: Approval): Outline {
  const outlined = steps.map(({ id, tool, args, original_args, is_struck, action_id }) => {
    return { id, tool, args, original_args, is_struck, action_id };
  });
  return { title: preview ?? "", on_failure, steps: outlined };
}

/** What an approval says of a draft. A struck step stays in the list, as `before` showed it. */
export function contentOf(draft: Draft, before: readonly PlanStep[] = [], again?: string) {
  const { title: preview, on_failure } = draft.outline;
  const drafted = new Map(draft.steps.map(({ step }) => [step.id, step]));
  const steps = withinRoom(
    draft.outline.steps.flatMap(({ id }) => {
      const old = before.find((step) => step.id === id);
      return drafted.get(id) ?? (old ? { ...old, is_struck: true, action_id: null, reasons: [] } : []);
    }),
  );
  const lasting = [...drafted.values()].filter(({ side_effect, can_undo }) => side_effect === "write" && !can_undo);
  const names = lasting.slice(0, 10).map(({ id }) => quote(id));
  const more = lasting.length > names.length ? ` and ${lasting.length - names.length} more` : "";
  const undoing = [
    COVERS_UNDO,
    ...(lasting.length > 0 ? [`These steps cannot be undone: ${names.join(", ")}${more}.`] : []),
  ];
  const asked = draft.steps.flatMap(({ asks }) => asks.map(({ reason }) => reason));
  return {
    preview,
    steps,
    on_failure,
    args: planIn({ preview, steps, on_failure }),
    risk_level:
      [...drafted.values()]
        .map(({ risk_level }) => risk_level)
        .sort()
        .at(-1) ?? null,
    can_undo: lasting.length === 0,
    reasons: [...(again ? [again] : []), ...new Set(asked), ...(on_failure === "undo" ? undoing : [])],
    step_terms: Object.fromEntries(draft.steps.map(({ step, terms }) => [step.id, terms])),
    policy_version: draft.stack[0].version,
  };
}

/** Evidence past the room is left out, and says so. A change in it still asks again. */
function withinRoom(steps: PlanStep[]): PlanStep[] {
  let room = EVIDENCE_ROOM;
  return steps.map((step) => {
    room -= step.evidence ? stringifyJson(step.evidence).length : 0;
    if (room >= 0 || !step.evidence) return step;
    const notes = ["The plan has too much evidence to keep, so this step's is not shown."];
    return { ...step, evidence: { fields: {}, diffs: [], links: [], files: [], notes, is_cut: true } };
  });
}

export type Asking = Pick<ApprovalRecord, "key" | "tool_call_id" | "code">;

/** `replaced` is the plan's approval before this one, and `again` says why it no longer does. */
export function planApproval(
  scope: Scope,
  draft: Draft,
  asks: readonly Ask[],
  asking: Asking,
  replaced?: { approval: ApprovalRecord; again: string },
): ApprovalRecord {
  return {
    ...newApproval(scope, draft.stack, asks),
    ...contentOf(draft, replaced?.approval.steps, replaced?.again),
    ...asking,
    kind: "plan",
    tool: SUBMIT_PLAN,
    replaces: replaced?.approval.id ?? null,
    origin: draft.steps[0]?.action.origin,
  };
}

/** Whether the step would do what the approval showed. */
export function isAsShown(approval: ApprovalRecord, { step, terms }: StepDraft): boolean {
  const shown = approval.steps?.find(({ id }) => id === step.id);
  const agreed = approval.step_terms?.[step.id];
  if (!shown || !agreed || agreed.preview !== terms.preview || (shown.can_undo && !step.can_undo)) return false;
  return agreed.evidence_digest === terms.evidence_digest && agreed.call_digest === terms.call_digest;
}

export const wordChange = (id: string) => `What step ${quote(id)} would do has changed since the plan was approved.`;

/** An edit that others must agree to opens another approval, under the key that follows its own. */
export const firstAskKey = (key: string) => `${key}/ask/0`;
export const nextAskKey = (key: string) => key.replace(/\d+$/, (number) => String(Number(number) + 1));
