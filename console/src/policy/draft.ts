import { ASK_ONLY_KEYS } from "../../../src/core/model/ask-keys.ts";
import type { JsonObject } from "../../../src/lib/json.ts";
import { listIn, objectIn, without } from "../editor/values.ts";

export const RULE_KEYS = ["id", "tool", "when", "limit", "then", "reason", ...ASK_ONLY_KEYS];
export const SETTING_KEYS = [
  "write_policy",
  "default_approvers",
  "approval_timeout_seconds",
  "on_expiry",
  "max_grant_seconds",
];

export interface Draft {
  settings: JsonObject;
  /** `key` tells a rule from the others while they are added and removed. */
  rules: { key: number; rule: JsonObject }[];
}

export function draftOf({ rules, ...settings }: JsonObject): Draft {
  return { settings, rules: listIn(rules).map((rule, key) => ({ key, rule: objectIn(rule) })) };
}

/**
 * What is saved. A rule that no longer asks leaves behind who was to be asked, and a setting that the config file has
 * since taken over is left out: the server would refuse either, and neither has a field to correct it in.
 */
export function policyOf({ settings, rules }: Draft, file: JsonObject): JsonObject {
  const saved = rules.map(({ rule }) => (rule.then === "ask" ? rule : without(rule, ASK_ONLY_KEYS)));
  return { ...without(settings, Object.keys(file)), ...(saved.length > 0 && { rules: saved }) };
}
