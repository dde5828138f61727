import type { JsonObject } from "../../../src/domain/json.ts";
import { listIn, objectIn } from "../editor/values.ts";

export const ASK_KEYS = ["approvers", "quorum", "allow_self", "timeout_seconds", "max_grant_seconds"];
export const RULE_KEYS = ["id", "tool", "when", "then", "reason", ...ASK_KEYS];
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

const keeping = (object: JsonObject, isKept: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => isKept(key)));
export const only = (object: JsonObject, keys: string[]) => keeping(object, (key) => keys.includes(key));
export const without = (object: JsonObject, keys: string[]) => keeping(object, (key) => !keys.includes(key));

export function draftOf({ rules, ...settings }: JsonObject): Draft {
  return { settings, rules: listIn(rules).map((rule, key) => ({ key, rule: objectIn(rule) })) };
}

/**
 * What is saved. A rule that no longer asks leaves behind who was to be asked, and a setting that the config file has
 * since taken over is left out: the server would refuse either, and neither has a field to correct it in.
 */
export function policyOf({ settings, rules }: Draft, file: JsonObject): JsonObject {
  const saved = rules.map(({ rule }) => (rule.then === "ask" ? rule : without(rule, ASK_KEYS)));
  return { ...without(settings, Object.keys(file)), ...(saved.length > 0 && { rules: saved }) };
}

/** The server's problems by path, such as `rules[0].approvers[1]`. */
export type Problems = readonly { path: string; message: string }[];

/** The problems at a path or below it, with paths that start there. */
export function below(problems: Problems, start: string): Problems {
  return problems
    .filter(({ path }) => path.startsWith(start) && /^($|[.[])/.test(path.slice(start.length)))
    .map(({ path, message }) => ({ path: path.slice(start.length).replace(/^\./, ""), message }));
}

export const besides = (problems: Problems, starts: string[]): Problems =>
  problems.filter((problem) => starts.every((start) => below([problem], start).length === 0));

export function wordsOf(problems: Problems): string | undefined {
  const place = (path: string) => path.replace(/^\[(\d+)\]$/, (_whole, index) => `Line ${Number(index) + 1}`);
  return problems.map(({ path, message }) => (path ? `${place(path)}: ${message}` : message)).join(" ") || undefined;
}
