// Compiles a policy and evaluates it for one call. The verdict is to allow, to deny, or to ask certain people.

import {
  type Condition,
  compileCondition,
  compileExpression,
  type Expression,
  type LookUp,
} from "../../lib/cel/cel.js";
import { digest } from "../../lib/digest.js";
import { type Json, type JsonObject, memberOf } from "../../lib/json.js";
import { clip } from "../../lib/text.js";
import { type Action, actionSchema } from "../model/action.js";
import type { Ask } from "../model/approval.js";
import { COMPOSED_URL } from "../model/built-in-asks.js";
import type { Actor } from "../model/caller.js";
import { wordUse } from "../model/grounds.js";
import type { Policy, Rule } from "../model/rules.js";
import type { ToolSpec } from "../model/tool.js";
import { type CompiledLimit, compileLimit, type Meter } from "./limits.js";
import { urlsIn } from "./mentions.js";
import type { Recall } from "./recall.js";

const THREE_DAYS_IN_SECONDS = 259_200;
const LONGEST_URL = 300;

/** Whose policy it is. Only the workspace's can loosen anything. */
export type PolicyScope = "workspace" | "agent" | "run";

export interface CompiledPolicy extends Omit<Policy, "rules"> {
  scope: PolicyScope;
  version: string;
  rules: (Rule & { id: string; condition: Condition | null; counting: CompiledLimit | undefined })[];
}

/** The workspace's policy first, then those that tighten it. */
export type PolicyStack = readonly [CompiledPolicy, ...CompiledPolicy[]];

/** The call, as rules see it. */
export interface Subject {
  tool: Pick<ToolSpec, "name" | "side_effect" | "risk_level">;
  args: Json;
  /** An error if the tool's `context` function failed. */
  context: JsonObject | Error;
  agent: string | null;
  actor: Actor;
  origin: Action["origin"];
  repeat: boolean;
  can_undo: boolean;
  /** Its app has its own say on where a read may go, so only rules ask about its URLs. */
  areUrlsScreened?: true;
  /** Its conversation, and the totals of its limits. A rule that needs one that is absent cannot be evaluated. */
  recall?: Recall;
  meter?: Meter;
  /** Is told of each rule that could not be evaluated. */
  onFault?(ruleId: string, error: string): void;
}

export type Verdict =
  { then: "allow"; rule_id: string } | { then: "deny"; rule_id: string; reason: string } | { then: "ask"; asks: Ask[] };

const LOOKUPS = ["seen", "source"];

export function compileWhen(source: string): Promise<Condition> {
  return compileCondition(source, VARIABLES, LOOKUPS);
}

/** A rule's expressions in CEL, each with its path in the rule. */
export function expressionsOf({ when, limit }: Rule): [path: string[], source: string][] {
  const all = [
    [["when"], when],
    [["limit", "sum"], limit?.sum],
    [["limit", "per"], limit?.per],
  ] as const;
  return all.flatMap(([path, source]) => (typeof source === "string" ? [[[...path], source]] : []));
}

/** `owner` names the agent whose policy it is, since each agent has totals of its own. */
export async function compilePolicy(policy: Policy, scope: PolicyScope, owner = ""): Promise<CompiledPolicy> {
  const rules: CompiledPolicy["rules"] = [];
  const compile = (source: string) => compileExpression(source, VARIABLES, LOOKUPS);
  for (const [index, given] of (policy.rules ?? []).entries()) {
    const rule = { ...given, id: given.id ?? scoped(scope, `rules[${index}]`) };
    const condition = rule.when ? await compileWhen(rule.when) : null;
    rules.push({ ...rule, condition, counting: await compileLimit(rule, `${scope}:${owner}`, compile) });
  }
  return { ...policy, scope, version: digest(policy).slice(0, 12), rules };
}

/** Deny beats ask beats allow, within a policy and across the stack, so a later policy can only tighten. */
export async function evaluatePolicy(stack: PolicyStack, subject: Subject): Promise<Verdict> {
  const [workspace, ...tighter] = stack;
  const base = await verdictOf(workspace, workspace, subject);
  const verdicts = [base];
  for (const policy of tighter) verdicts.push(await verdictOf(policy, workspace, subject));
  const asks = verdicts.flatMap((verdict) => (verdict.then === "ask" ? verdict.asks : []));
  return verdicts.find((verdict) => verdict.then === "deny") ?? (asks.length > 0 ? { then: "ask", asks } : base);
}

type AskDefaults = Pick<Policy, "default_approvers" | "max_grant_seconds">;

/** An ask that no rule describes, put to the policy's default approvers. */
export function plainAsk(workspace: AskDefaults, rule_id: string, reason: string): Ask {
  const { default_approvers: approvers = null, max_grant_seconds } = workspace;
  return { rule_id, reason, approvers, quorum: 1, allow_self: true, timeout_seconds: null, max_grant_seconds };
}

/**
 * Gives an approval's timeout, and what happens at expiry. A rule's own timeout replaces the workspace's, and then the
 * shortest wins. An explicit `cancel` wins over `reject`.
 */
export function expiryTerms(stack: PolicyStack, asks: readonly Ask[]) {
  const [workspace, ...tighter] = stack;
  const standard = workspace.approval_timeout_seconds ?? THREE_DAYS_IN_SECONDS;
  const seconds = Math.min(
    ...(asks.length > 0 ? asks.map((ask) => ask.timeout_seconds ?? standard) : [standard]),
    ...tighter.map((policy) => policy.approval_timeout_seconds ?? Number.POSITIVE_INFINITY),
  );
  const choices = stack.map((policy) => policy.on_expiry);
  const goesOn = choices.includes("reject") && !choices.includes("cancel");
  return { seconds, on_expiry: goesOn ? ("reject" as const) : ("cancel" as const) };
}

/** How long a grant to an actor may meet all of these asks. An agent's or a run's policy can only shorten that. */
export function mostGrantSeconds([, ...tighter]: PolicyStack, asks: readonly Ask[]): number {
  return Math.min(
    ...asks.map((ask) => ask.max_grant_seconds ?? 0),
    ...tighter.flatMap((policy) => policy.max_grant_seconds ?? []),
  );
}

async function verdictOf(policy: CompiledPolicy, workspace: CompiledPolicy, subject: Subject): Promise<Verdict> {
  const asks: Ask[] = [];
  let allowedBy: string | undefined;
  const askers = {
    default_approvers: policy.default_approvers ?? workspace.default_approvers,
    max_grant_seconds: policy.max_grant_seconds ?? workspace.max_grant_seconds,
  };
  const passedLimits: string[] = [];
  for (const rule of policy.rules) {
    if (!matchesGlob(rule.tool ?? "*", subject.tool.name)) continue;
    const { applies, use } = await testRule(rule, subject);
    if (use && applies === false) passedLimits.push(`It is past the limit of rule ${rule.id}: ${use}`);
    if (applies === false) continue;
    if (applies !== true) subject.onFault?.(rule.id, applies.error);
    const reason = reasonOf(rule, applies, use);
    if (rule.then === "deny") return { then: "deny", rule_id: rule.id, reason };
    if (rule.then === "allow" && applies === true) allowedBy ??= rule.id;
    else asks.push(askOf(rule, plainAsk(askers, rule.id, reason)));
  }
  if (asks.length > 0) return { then: "ask", asks };
  if (allowedBy) return { then: "allow", rule_id: allowedBy };
  if (subject.tool.side_effect === "write") return writeVerdict(policy, askers, subject, passedLimits);
  const urls = policy.scope === "workspace" && subject.recall && !subject.areUrlsScreened ? urlsIn(subject.args) : [];
  const url = urls.length > 0 && (await subject.recall?.composed(urls));
  if (!url) return { then: "allow", rule_id: "reads" };
  // What a guarded app's user said is not known here.
  const finding =
    subject.origin === "guard"
      ? "No earlier call of this session gave this URL. Unless the user did, it"
      : "The model composed this URL after it read a tool's result, so the URL";
  const reason = `${finding} may carry data out: ${clip(url, LONGEST_URL)}`;
  return { then: "ask", asks: [plainAsk(askers, COMPOSED_URL, reason)] };
}

type CompiledRule = CompiledPolicy["rules"][number];
type Applies = Awaited<ReturnType<Condition>>;

/** Whether the rule matches. `use` says how much of its limit is used, if the call does not fit. */
export async function testRule(rule: CompiledRule, subject: Subject): Promise<{ applies: Applies; use?: string }> {
  const { condition, counting } = rule;
  const applies = condition ? await testCondition(condition, subject) : true;
  if (counting && applies === false) subject.meter?.skip(counting);
  if (!counting || applies !== true) return { applies };
  const evaluate = (expression: Expression) => evaluateOn(subject, expression.evaluate);
  const reading = (await subject.meter?.read(counting, evaluate)) ?? { error: "its total is not known" };
  if ("error" in reading) return { applies: reading };
  return reading.fits ? { applies: rule.then === "allow" } : { applies: rule.then !== "allow", use: wordUse(reading) };
}

/** A rule's own reason may be untrue of a call on which it could not be evaluated. */
function reasonOf({ id, then, when, reason }: CompiledRule, applies: Applies, use: string | undefined): string {
  if (typeof applies === "object") {
    const fault = `Rule ${id} could not be evaluated: ${applies.error}.`;
    // Such a rule mostly fails because a read was not made, and its reason tells the model what it wants.
    return reason && then === "deny" && /\bseen\s*\(/.test(when ?? "") ? `${fault} Its reason: ${reason}` : fault;
  }
  if (use) return `${reason ?? `It is past the limit of rule ${id}:`} ${use}`;
  return reason ?? `Rule ${id} says to ${then}${when ? ` when ${when}` : ""}.`;
}

function askOf(rule: Rule, plain: Ask): Ask {
  return {
    ...plain,
    approvers: rule.approvers ?? plain.approvers,
    quorum: rule.quorum ?? plain.quorum,
    allow_self: rule.allow_self ?? plain.allow_self,
    timeout_seconds: rule.timeout_seconds ?? null,
    max_grant_seconds: rule.max_grant_seconds ?? plain.max_grant_seconds,
    ...(rule.channel && { channel: rule.channel }),
    ...(rule.escalate && { escalate: rule.escalate }),
  };
}

/** Evaluates a condition for a call. The result is true, false, or the error that stopped the evaluation. */
export function testCondition(condition: Condition, subject: Subject): ReturnType<Condition> {
  return evaluateOn(subject, condition);
}

async function evaluateOn<Result extends boolean | object>(
  { tool, context, recall, meter: _meter, onFault: _onFault, areUrlsScreened: _screened, ...rest }: Subject,
  evaluate: (variables: Record<string, Json>, lookUp?: LookUp) => Result | Promise<Result>,
): Promise<Result | { error: string }> {
  const known = { ...rest, tool: tool.name, side_effect: tool.side_effect, risk_level: tool.risk_level };
  // With `context` left unbound, only the rules that name it fail.
  if (!(context instanceof Error)) return evaluate({ ...known, context }, recall?.lookUp);
  const result = await evaluate(known, recall?.lookUp);
  const error = memberOf(result, "error");
  if (error === undefined) return result;
  return { error: `${error}; the tool's context function failed (${context.message})` };
}

/** The verdict for a write that no rule matches. `notes` say why an allow rule did not. */
function writeVerdict(policy: CompiledPolicy, askers: AskDefaults, { tool }: Subject, notes: string[]): Verdict {
  const setting = policy.write_policy ?? (policy.scope === "workspace" ? "confirm_all_writes" : "allow_all");
  const rule_id = scoped(policy.scope, `write_policy:${setting}`);
  const because = (reason: string) => (notes.length > 0 ? notes.join(" ") : reason);
  const ask = (reason: string): Verdict => ({ then: "ask", asks: [plainAsk(askers, rule_id, because(reason))] });
  switch (setting) {
    case "read_only":
      return { then: "deny", rule_id, reason: because("The policy is read_only, and this tool writes.") };
    case "confirm_all_writes":
      return ask("Every write needs approval.");
    case "confirm_risky":
      return tool.risk_level >= "R2" ? ask("Writes of risk R2 and up need approval.") : { then: "allow", rule_id };
    case "allow_all":
      return { then: "allow", rule_id };
  }
}

function scoped(scope: PolicyScope, name: string): string {
  return scope === "workspace" ? name : `${scope}:${name}`;
}

/** The type of a variable that conditions can use. */
export interface Shape {
  type: "a map" | "text" | "true or false";
  /** A valid condition on the variable, to show in error messages. */
  example: string;
  nullable?: true;
  values?: readonly string[];
  /** All of its fields, if they are fixed. */
  fields?: Record<string, Shape>;
}

const { origin, side_effect, risk_level } = actionSchema.shape;

export const SHAPES: Record<string, Shape> = {
  args: { type: "a map", example: 'args.name == "x"' },
  context: { type: "a map", example: 'context.name == "x"' },
  tool: { type: "text", example: 'tool == "refund"' },
  agent: { type: "text", example: 'agent == "desk"', nullable: true },
  actor: {
    type: "a map",
    example: 'actor.id == "x"',
    fields: {
      id: { type: "text", example: 'actor.id == "42"' },
      email: { type: "text", example: 'actor.email == "ada@example.com"', nullable: true },
      attributes: { type: "a map", example: 'actor.attributes.name == "x"' },
    },
  },
  origin: { type: "text", example: 'origin == "agent"', values: origin.options },
  repeat: { type: "true or false", example: "repeat == true" },
  can_undo: { type: "true or false", example: "can_undo == true" },
  side_effect: { type: "text", example: 'side_effect == "write"', values: side_effect.options },
  risk_level: { type: "text", example: 'risk_level == "R2"', values: risk_level.options },
};

const VARIABLES = Object.keys(SHAPES);

/**
 * Matches a tool's name against a glob in which `*` is any run of characters and nothing else is special.
 * File globs would not do: they treat `/` and a leading dot apart, and a deny rule must not miss such a name.
 */
export function matchesGlob(glob: string, name: string): boolean {
  const [head = "", ...middle] = glob.split("*");
  const tail = middle.pop();
  if (tail === undefined) return glob === name;
  if (!name.startsWith(head)) return false;
  let position = head.length;
  for (const part of middle) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.length - tail.length >= position && name.endsWith(tail);
}

/** Whether some name that starts with `prefix`, and goes on, would match the glob. */
export function canMatchUnder(glob: string, prefix: string): boolean {
  const star = glob.indexOf("*");
  if (star < 0) return glob.startsWith(prefix) && glob !== prefix;
  return glob.startsWith(prefix) || prefix.startsWith(glob.slice(0, star));
}
