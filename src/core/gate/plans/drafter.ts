// Drafts the steps of a plan one by one. A step is judged and shown before the earlier ones have been made, so this file
// works out what they mean for it: for its limits, its repeats, its check and its preview.

import { digest } from "../../../lib/digest.js";
import { isJsonObject, type Json, stringifyJson, toText } from "../../../lib/json.js";
import { quote, stringsIn } from "../../../lib/problems.js";
import type { ErrorInfo } from "../../../lib/schemas.js";
import type { ActionRecord } from "../../model/action.js";
import type { Ask } from "../../model/approval.js";
import type { Consequence } from "../../model/evidence.js";
import { GRANT_KIND, type GrantRecord, usableOf } from "../../model/grant.js";
import type { PlanStep, StepTerms } from "../../model/plan.js";
import type { Tool, ToolSpec } from "../../model/tool.js";
import { Ledger } from "../../model/total.js";
import { plainAsk } from "../../policy/policy.js";
import { fingerprint } from "../../policy/votes.js";
import { lockKeyOf } from "../dispatch.js";
import { CHECK_FAILED, consequenceOf, examine, type Findings, type Shown, show } from "../evidence.js";
import { groundsToShow } from "../grounds.js";
import { asksOf, byGrant, denial, type Judgement, judge } from "../judge.js";
import { validate } from "../propose.js";
import { idempotencyKeyOf, meaningDigestOf, schemaDigestOf, targetValuesOf } from "../repeats.js";
import type { Read, Scope } from "../scope.js";
import { decidable } from "./decidable.js";
import type { Outlined } from "./outline.js";
import { fill, isTemplate, knownPartOf, referencesIn } from "./references.js";

/** Whose plan it is, and the tools that it may use. */
export interface PlanSource {
  origin: ActionRecord["origin"];
  tools: readonly ToolSpec[];
}

export interface StepDraft {
  step: PlanStep;
  terms: StepTerms;
  /** The action that it would be. */
  action: ActionRecord;
  asks: Ask[];
  is_granted: boolean;
}

/** What a later step needs to know of an earlier write. */
interface Footprint {
  id: string;
  tool: string;
  /** Names for the things that it changes. */
  targets: Set<string>;
  texts: Set<string>;
  /** Its target as it will leave it, if its tool can tell. */
  after?: { target_key: string | null; value: Json };
}

/** Drafts the steps in order, so that each is judged as if those before it had been made. */
export class Drafter {
  readonly steps: StepDraft[] = [];
  private readonly shares = new Ledger();
  private readonly writes: Footprint[] = [];
  /** For each step that relies on a grant, the grant's id. */
  private readonly granted: string[] = [];

  constructor(
    private readonly ids: string[],
    private readonly source: PlanSource,
  ) {}

  /** Gives the error that refuses the step, if there is one. */
  async add(scope: Scope, given: Outlined, current: Tool): Promise<ErrorInfo | undefined> {
    const references = referencesIn(given.args, this.ids);
    const isOpen = references.length > 0;
    const made = await this.actionFor(scope, given, current);
    if ("code" in made) return made;
    const { found, shown, reads, isBlind } = await this.look(scope, made.action, current, isOpen, made.isValid);
    const call = { ...made.action, ...found.patch };
    const own = footprintOf(given.id, call, current, reads);
    const leader = this.writes.findLast(({ targets }) => meets(targets, own.targets));
    const follows = leader?.id ?? null;
    const foreseen =
      current.after && !isBlind && leader?.after?.target_key === call.target_key ? leader.after : undefined;
    const before = leader ? foreseen : found.before instanceof Error ? undefined : found.before;
    const after = before && current.after?.(call.args, before.value);
    if (after !== undefined) own.after = { target_key: call.target_key, value: after };

    const twins = this.steps.filter(({ action }) => call.repeat_key !== null && action.repeat_key === call.repeat_key);
    const equal = twins.findLast(({ action }) => action.proposed_digest === call.proposed_digest);
    const isAfterRead = this.steps.some(({ step }) => step.side_effect === "read");
    const known = isOpen ? knownPartOf(call.args, this.ids) : undefined;
    const judgement = await judge(
      scope,
      { ...call, repeat_of: twins.at(-1)?.action.id ?? null },
      isOpen
        ? { ...current, context: current.context && notYet, ...(!made.isValid && { needsApproval: undefined }) }
        : current,
      true,
      call.origin === "code" ? undefined : equal?.action.id,
      { shares: this.shares, narrow: (stack, subject) => decidable(stack, subject, known, isAfterRead) },
    );
    const { verdict, stack, subject, seen } = judgement;
    if (verdict.then === "deny") return denial(verdict).error ?? undefined;
    // An earlier step may make true what the check misses now, and the check runs again before the send.
    const mayMend =
      follows ?? this.writes.findLast(({ tool, texts }) => tool !== call.tool && meets(texts, own.texts))?.id;
    if (found.refusal !== undefined && !mayMend) return { code: CHECK_FAILED, message: found.refusal };

    const asks = asksOf(verdict);
    const isDoubted = found.doubt !== undefined;
    if (isDoubted && asks.length === 0)
      asks.push(plainAsk(stack[0], "changed", "A call that could not be checked needs approval."));
    for (const share of subject.meter?.shares ?? []) this.shares.add(share, scope.clock.now());
    if (call.side_effect === "write") this.writes.push(own);
    const action = { ...call, ...seen };
    const onCard = foreseen ? await show(scope, action, current, { ...found, before: foreseen }) : shown;
    const { evidence_digest: _, ...rest } = consequenceOf(action, onCard);
    const consequence: Consequence & Pick<PlanStep, "preview"> = rest;
    const { preview, evidence_digest = null } = shown;
    const hasPreview = preview !== null || evidence_digest !== null;
    const notes = [
      isBlind && (current.preview || current.before) && "It cannot be previewed until its values are known.",
      ...(shown.warnings ?? []),
      shown.error !== undefined && `The tool could not preview this call: ${shown.error}`,
      follows &&
        hasPreview &&
        `Step ${quote(follows)} changes the same target first. The preview is of the target ${foreseen ? "after that" : "as it is now"}.`,
      found.refusal !== undefined &&
        `Its check fails now, and must pass after step ${quote(mayMend ?? "")} or the plan stops: ${found.refusal}`,
    ];
    const { side_effect, risk_level, repeat_of, args } = action;
    this.steps.push({
      step: {
        ...given,
        ...{ args, action_id: action.id, side_effect, risk_level, references, follows, repeat_of },
        ...consequence,
        ...(await groundsToShow(scope, subject)),
        reasons: [...asks.map(({ reason }) => reason), ...notes.filter((note) => typeof note === "string")],
      },
      terms: {
        preview,
        evidence_digest,
        call_digest: callDigestOf(action),
        asks: asks.map(fingerprint),
      },
      action: {
        ...action,
        step: given.id,
        step_state: {
          ...(isTemplate(args, this.ids) && { is_template: true }),
          ...(isOpen && { is_open: true }),
          ...(found.refusal !== undefined && { may_mend: true }),
          ...(isBlind && { is_blind: true }),
          ...(follows && { follows }),
        },
      },
      asks,
      is_granted: asks.length > 0 && !isDoubted && !isOpen && (await this.takeGrant(scope, action, judgement)),
    });
    return undefined;
  }

  /** Whether a grant covers the step, with a call left after those of the earlier steps. */
  private async takeGrant(scope: Scope, action: ActionRecord, judgement: Judgement): Promise<boolean> {
    const id = (await byGrant(scope, action, judgement))?.grant_id;
    const stored = id && (await scope.reader.entity<GrantRecord>(GRANT_KIND, id));
    if (!stored) return false;
    this.granted.push(id);
    const [grant] = await usableOf(scope.reader, [stored.body], scope.clock.now());
    return this.granted.filter((one) => one === id).length <= (grant?.calls_left ?? 0);
  }

  private async actionFor(scope: Scope, { tool: name, args, original_args, action_id }: Outlined, tool: Tool) {
    const { action: proposed } = await validate(
      scope,
      { key: "", tool: name, args, origin: this.source.origin },
      this.source.tools,
    );
    const references = referencesIn(args, this.ids);
    if (proposed.error && (references.length === 0 || proposed.error.code !== "invalid_arguments"))
      return proposed.error;
    // A preview may show the action's id or its key, so a step keeps them from one draft to the next.
    const id = action_id ?? proposed.id;
    const action: ActionRecord = { ...proposed, id, idempotency_key: idempotencyKeyOf(id), original_args };
    const isValid = !proposed.error && digest(referencesIn(proposed.args, this.ids)) === digest(references);
    if (!isValid) {
      const side_effect = proposed.side_effect === "write" ? "write" : tool.spec.side_effect;
      const digests = { schema_digest: schemaDigestOf(tool.spec), meaning_digest: meaningDigestOf(tool) };
      Object.assign(action, { status: "ready", error: null, args, side_effect, parsed_digest: null }, digests);
      if (tool.undo && side_effect === "write") action.can_undo = true;
    }
    const lockWith = (value: string) =>
      lockKeyOf(
        tool,
        fill(action.args, this.ids, () => value),
      );
    // A target that differs with the value of a placeholder is not known yet.
    const [one, other] = [lockWith("1"), lockWith("2")];
    action.target_key = action.side_effect === "write" && one === other ? (one ?? null) : null;
    if (references.length > 0) action.repeat_key = null;
    return { action, isValid };
  }

  /** A step that waits for a value is previewed with its placeholders, unless they would decide what is read. */
  private async look(scope: Scope, action: ActionRecord, tool: Tool, isOpen: boolean, isValid: boolean) {
    const blind = { found: { patch: {} } as Findings, shown: { preview: null } as Shown, reads: [], isBlind: true };
    if (!isValid) return blind;
    const reads: Json[] = [];
    let [isChecking, isBlind] = [false, false];
    const read: Read = async (inner, owner, call, signal) => {
      if (isOpen && referencesIn(call.args, this.ids).length > 0) {
        isBlind = true;
        return { kind: "refused", error: { code: "not_read", message: "Its value is not known yet." } };
      }
      if (!isChecking)
        reads.push(isJsonObject(call.args) && Object.keys(call.args).length > 0 ? Object.values(call.args) : call.tool);
      return scope.read({ ...inner, read: scope.read }, owner, call, signal);
    };
    const { check } = tool;
    const noting: Tool["check"] = (...given) => {
      isChecking = true;
      return check ? check(...given) : Promise.resolve(null);
    };
    const found = await examine({ ...scope, read }, action, { ...tool, check: check && !isOpen ? noting : undefined });
    isChecking = true;
    const shown = await show({ ...scope, read }, action, tool, found);
    return isBlind || (isOpen && shown.error !== undefined) ? blind : { found, shown, reads, isBlind };
  }
}

function callDigestOf({ args, parsed_digest = null, schema_digest, meaning_digest }: ActionRecord): string {
  return digest([args, parsed_digest, schema_digest, meaning_digest]).slice(0, 32);
}

const notYet = () => Promise.reject(new Error("it needs a value from an earlier step"));

const meets = (one: Set<string>, other: Set<string>) => [...one].some((name) => other.has(name));

/** A target is known by its lock, by the values of its fields, and by those of the read that shows it. */
function footprintOf(id: string, action: ActionRecord, { spec }: Tool, reads: Json[]): Footprint {
  const fields = targetValuesOf(spec, action.args, (value) => value);
  const nameOf = (values: Json) => stringifyJson(Array.isArray(values) ? values.map(toText).sort() : values);
  const targets = new Set([...(action.target_key ? [action.target_key, fields] : []), ...reads].map(nameOf));
  targets.delete("[]");
  const texts = [...stringsIn(action.args, []).map(([, text]) => text), ...fields.map(toText)];
  return { id, tool: action.tool, targets, texts: new Set(texts) };
}
