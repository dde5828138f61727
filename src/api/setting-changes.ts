// Works out what a change of settings changed, for the audit log. Only values that cannot be credentials are given.
// Of the rest, the log has just the name.

import { PLUGIN_CHOICE } from "../catalogue/plugins.js";
import { POLICY_ENTITY } from "../catalogue/stored-definitions.js";
import type { SettingChange } from "../core/model/audit.js";
import { BUDGET_ENTITY } from "../core/model/budget.js";
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../lib/json.js";

type Side = Json | undefined;

const fieldsOf = (value: Side): JsonObject => (isJsonObject(value) ? value : {});

/** The fields that differ, or those of `only` that do. */
export function fieldChanges(before: Side, after: Side, only?: string[]): SettingChange[] {
  const [old, next] = [new Map(Object.entries(fieldsOf(before))), new Map(Object.entries(fieldsOf(after)))];
  return (only ?? [...new Set([...old.keys(), ...next.keys()])])
    .map((what) => ({ what, from: old.get(what) ?? null, to: next.get(what) ?? null }))
    .filter(({ from, to }) => canonicalJson(from) !== canonicalJson(to));
}

/** A rule that has no id is known by what it says, so that adding one rule does not seem to change those after it. */
function rulesOf(rules: Side): JsonObject {
  const counts = new Map<string, number>();
  return Object.fromEntries(
    (Array.isArray(rules) ? rules : []).map((rule) => {
      const { id } = fieldsOf(rule);
      const name = typeof id === "string" ? `rule ${id}` : canonicalJson(rule);
      const count = counts.get(name) ?? 0;
      counts.set(name, count + 1);
      return [count > 0 ? `${name} ${count}` : name, rule];
    }),
  );
}

export function policyChanges(before: Side, after: Side): SettingChange[] {
  const { rules: oldRules, ...old } = fieldsOf(before);
  const { rules: nextRules, ...next } = fieldsOf(after);
  const rules = fieldChanges(rulesOf(oldRules), rulesOf(nextRules)).map((change) =>
    change.what.startsWith("rule ") ? change : { ...change, what: "rule" },
  );
  const isMoved = rules.length === 0 && canonicalJson(oldRules ?? []) !== canonicalJson(nextRules ?? []);
  return [...fieldChanges(old, next), ...rules, ...(isMoved ? [{ what: "the order of the rules" }] : [])];
}

/** These decide what asks. Any other field of a definition may hold a credential, or a long text. */
const SHOWN = ["model", "excluded_tools", "agents", "budget", "side_effect", "risk_level", "trust_annotations"];

function definitionChanges(before: Side, after: Side, shown = SHOWN): SettingChange[] {
  return fieldChanges(before, after).flatMap((change) => {
    if (change.what === "policy") return policyChanges(change.from, change.to);
    if (shown.includes(change.what)) return change;
    return before === undefined || after === undefined ? [] : { what: change.what };
  });
}

/** By the kind of entity. Each takes its old body and its new one. */
export const CHANGES_BY_KIND: Record<string, (before: Side, after: Side) => SettingChange[]> = {
  member: (before, after = { groups: [] }) => fieldChanges(before, after, ["role", "groups"]),
  [POLICY_ENTITY.kind]: policyChanges,
  [BUDGET_ENTITY.kind]: (before, after) => fieldChanges(fieldsOf(before).budget, fieldsOf(after).budget),
  [PLUGIN_CHOICE]: (before = { enabled: true }, after) => fieldChanges(before, after, ["enabled", "version"]),
  agent: (before, after) => definitionChanges(before, after, [...SHOWN, "tools"]),
  tool: definitionChanges,
  provider: definitionChanges,
  mcp_server: definitionChanges,
};
