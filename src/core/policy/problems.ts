// Finds mistakes in a policy before it is used: conditions that can never be true, unknown tools and channels, and
// rules that too few members could satisfy.

import { usesOf } from "../../lib/cel/cel.js";
import type { Use } from "../../lib/cel/syntax.js";
import { messageOf } from "../../lib/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { type Problem, quote, suggest } from "../../lib/problems.js";
import type { Ask } from "../model/approval.js";
import type { Member } from "../model/caller.js";
import type { Policy } from "../model/rules.js";
import { compileWhen, expressionsOf, plainAsk, SHAPES, type Shape } from "./policy.js";
import { isNamed, wordFit, wordNeeds } from "./votes.js";

/** Why a glob matches no tool, if it matches none. */
type ToolProblem = (glob: string) => string | undefined | Promise<string | undefined>;

/** What is wrong with a policy beyond its shape. Paths are relative to the policy. */
export async function policyProblems(
  policy: Policy,
  toolProblem: ToolProblem = () => undefined,
  channels?: readonly string[],
): Promise<Problem[]> {
  const problems: Problem[] = [];
  const ids = new Set<string>();
  for await (const [index, rule] of inSlices((policy.rules ?? []).entries())) {
    const { id, tool, channel } = rule;
    const faults = {
      tool: tool && (await toolProblem(tool)),
      id: id && ids.has(id) && `another rule has the id ${quote(id)}`,
      channel: channel && channels && channelProblem(channel, channels),
    };
    if (id) ids.add(id);
    for (const [key, message] of Object.entries(faults)) {
      if (message) problems.push({ path: ["rules", index, key], message });
    }
    for (const [path, source] of expressionsOf(rule)) {
      const message = await expressionProblem(source, toolProblem);
      if (message) problems.push({ path: ["rules", index, ...path], message });
    }
  }
  return problems;
}

function channelProblem(name: string, channels: readonly string[]): string | undefined {
  if (channels.includes(name)) return undefined;
  const hint = channels.length > 0 ? suggest(name, channels) : "This workspace has none.";
  return `unknown channel ${quote(name)}. ${hint} The config file declares the default workspace's, under "channels".`;
}

async function expressionProblem(source: string, toolProblem: ToolProblem): Promise<string | undefined> {
  try {
    await compileWhen(source);
  } catch (error) {
    return `expected a CEL expression: ${messageOf(error)}`;
  }
  return (await Promise.all((await usesOf(source)).map((use) => misuseOf(use, toolProblem)))).find(Boolean);
}

/**
 * Says why a use of a variable cannot mean what its author meant. CEL would not report it, because it treats values of
 * different types as merely unequal.
 */
async function misuseOf({ path, literal }: Use, toolProblem: ToolProblem): Promise<string | undefined> {
  if (path[0] === "seen(0)" && typeof literal === "string") {
    return literal.includes("*") ? "seen() takes one tool's name, with no *." : toolProblem(literal);
  }
  if (path[0] === "source()" && literal !== undefined) return sourceProblem(literal, toolProblem);
  const shape = shapeAt(path);
  if (typeof shape !== "object") return shape;
  if (literal === undefined || (literal === null && shape.nullable)) return undefined;
  const name = path.join(".");
  const never = `${name} never equals ${typeof literal === "string" ? quote(literal) : stringifyJson(literal)}`;
  if (typeOf(literal) !== shape.type) return `${never}, since it is ${shape.type}. Write it as in ${shape.example}.`;
  if (typeof literal !== "string") return undefined;
  if (shape.values && !shape.values.includes(literal)) return `${never}. ${suggest(literal, shape.values)}`;
  if (name !== "tool") return undefined;
  return literal.includes("*") ? `${never}. A * works only in the rule's "tool".` : toolProblem(literal);
}

const SOURCES = ["user", "instructions", "model"];

function sourceProblem(literal: Json, toolProblem: ToolProblem): ReturnType<ToolProblem> {
  if (typeof literal === "string" && literal.startsWith("tool:")) return toolProblem(literal.slice("tool:".length));
  if (SOURCES.includes(literal as string)) return undefined;
  return `source() never equals ${stringifyJson(literal)}. It is ${SOURCES.map(quote).join(", ")} or "tool:NAME".`;
}

/** Gives the shape at a path, a sentence if there is no such field, or undefined if only the call itself can tell. */
function shapeAt([variable = "", ...fields]: string[]): Shape | string | undefined {
  let [name, shape] = [variable, SHAPES[variable]];
  for (const field of fields) {
    if (shape && shape.type !== "a map")
      return `${name} is ${shape.type}, with no fields. Write it as in ${shape.example}.`;
    if (!shape?.fields) return undefined;
    const known = Object.keys(shape.fields);
    if (!known.includes(field)) return `${name} has no field ${quote(field)}. ${suggest(field, known)}`;
    [name, shape] = [`${name}.${field}`, shape.fields[field]];
  }
  return shape;
}

function typeOf(literal: Json): Shape["type"] | undefined {
  if (typeof literal === "string") return "text";
  if (typeof literal === "boolean") return "true or false";
  return isJsonObject(literal) ? "a map" : undefined;
}

/** The rules of a policy that too few members fit. `place` is put before each rule's path. */
export function unfitRules(
  policy: Policy,
  members: readonly Member[],
  place: string,
  outerApprovers?: string[],
): string[] {
  const defaults = { default_approvers: policy.default_approvers ?? outerApprovers };
  const plain = plainAsk(defaults, "", "");
  const ofRules = (policy.rules ?? []).flatMap(({ then, approvers, quorum = 1, escalate }, index) => {
    if (then !== "ask" || (!approvers && quorum === 1)) return [];
    const ask = { ...plain, approvers: approvers ?? plain.approvers, quorum };
    const path = `${place}rules[${index}]`;
    const own = unfitAsk(ask, members, path);
    return escalate
      ? [...own, ...unfitAsk({ approvers: escalate.approvers, quorum: 1 }, members, `${path}.escalate`)]
      : own;
  });
  return [...(policy.default_approvers ? unfitAsk(plain, members, `${place}default_approvers`) : []), ...ofRules];
}

/** Why too few members fit an ask, if so, prefixed with `path`. */
export function unfitAsk(
  { approvers, quorum }: Pick<Ask, "approvers" | "quorum">,
  members: readonly Member[],
  path: string,
): string[] {
  const voters = members.filter(({ role }) => role !== "viewer");
  const count =
    voters.filter((member) => isNamed(approvers, member)).length + (approvers?.includes("requester") ? 1 : 0);
  const groups = [...new Set(members.flatMap((member) => member.groups.map((group) => `group:${group}`)))];
  const unknown = (approvers ?? []).filter(
    (name) => !/^(requester$|role:)/.test(name) && !voters.some((member) => isNamed([name], member)),
  );
  const typo = unknown.find((name) => name.startsWith("group:"));
  const hint = typo && groups.length > 0 ? ` ${suggest(typo, groups)}` : "";
  if (count >= quorum)
    return unknown.length > 0 ? [`${path}: nobody fits ${unknown.map(quote).join(" or ")}.${hint}`] : [];
  const needs = wordNeeds([{ ...plainAsk({}, "", ""), approvers, quorum }]);
  return [`${path}: it needs ${needs}, and ${wordFit(count)}.${hint}`];
}
