// A step's arguments may take values from the results of earlier steps, as `{{ steps.ID.field }}`. Other braces are
// plain text, since a step may well write a file that is a template itself.

import { isJsonObject, type Json, toText } from "../../../lib/json.js";
import { formatPath, type Problem, quote, stringsIn, suggest } from "../../../lib/problems.js";
import { renderJson } from "../../../lib/template.js";
import type { PlanStep } from "../../model/plan.js";

// What comes before the braces, the step's id, and the rest of a placeholder that is well formed.
const TOKEN = /([\\$]?)\{\{\s*steps\.([\w-]*)((?:\.[\w-]+|\[\d+\])*\s*\}\})?/g;

interface Token {
  kind: "reference" | "escape" | "text" | "malformed";
  step: string;
  prefix: string;
  placeholder: string;
}

/** `ids` are those of the plan's steps. GitHub Actions writes `${{ steps.x }}`, so that is text unless x is one. */
function tokenOf([whole = "", prefix = "", step = "", rest]: readonly (string | undefined)[], ids: readonly string[]) {
  const isText = prefix === "$" && !ids.includes(step);
  const kind = prefix === "\\" ? "escape" : isText ? "text" : rest ? "reference" : "malformed";
  return { kind, step, prefix, placeholder: whole.slice(prefix.length) } satisfies Token;
}

function tokensIn(args: Json, ids: readonly string[]) {
  return stringsIn(args, []).flatMap(([path, text]) =>
    [...text.matchAll(TOKEN)].map((match) => ({ path, ...tokenOf(match, ids) })),
  );
}

export function referencesIn(args: Json, ids: readonly string[]): PlanStep["references"] {
  return tokensIn(args, ids).flatMap(({ kind, path, step, placeholder }) =>
    kind === "reference" ? { path: formatPath(path), step, placeholder } : [],
  );
}

/** Whether the arguments that are sent will differ from these. */
export function isTemplate(args: Json, ids: readonly string[]): boolean {
  return tokensIn(args, ids).some(({ kind }) => kind !== "text");
}

/** `earlier` are the steps that will have run by then, and `struck` those that never will. */
export function referenceProblems(args: Json, ids: readonly string[], earlier: string[], struck: string[]): Problem[] {
  const asText = "Write \\{{ to keep the braces as text.";
  return tokensIn(args, ids).flatMap(({ kind, path, step, placeholder }) => {
    if (kind === "malformed")
      return { path, message: `expected {{ steps.ID.field }} at ${quote(placeholder)}. ${asText}` };
    if (kind !== "reference" || earlier.includes(step)) return [];
    const cause = struck.includes(step)
      ? "that step is struck. Strike this one too, or give it a value."
      : ids.includes(step)
        ? "that step does not come before this one. A step can only use the results of earlier ones."
        : `there is no such step. ${suggest(step, ids)} ${asText}`;
    return { path, message: `${placeholder} takes a value from step ${quote(step)}, but ${cause}` };
  });
}

function mapTexts(value: Json, change: (text: string) => Json): Json {
  if (Array.isArray(value)) return value.map((inner) => mapTexts(inner, change));
  if (!isJsonObject(value)) return typeof value === "string" ? change(value) : value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mapTexts(inner, change)]));
}

/** A text that is one placeholder keeps the type of its value. What is filled in is never read as a placeholder. */
export function fill(args: Json, ids: readonly string[], valueFor: (placeholder: string) => Json): Json {
  return mapTexts(args, (text) => {
    const [first] = text.matchAll(TOKEN);
    const lone = first && tokenOf(first, ids);
    if (lone?.kind === "reference" && lone.placeholder === text) return valueFor(text);
    return text.replaceAll(TOKEN, (...match: string[]) => {
      const { kind, prefix, placeholder } = tokenOf(match, ids);
      if (kind === "escape") return placeholder;
      return prefix + (kind === "reference" ? toText(valueFor(placeholder)) : placeholder);
    });
  });
}

/** Throws if the step's result has no such part. */
export const valueIn = (steps: Record<string, Json>, placeholder: string) => renderJson(placeholder, () => steps);

/** The arguments without the members whose values are not known yet. */
export function knownPartOf(args: Json, ids: readonly string[]): Json {
  if (!isJsonObject(args)) return args;
  const known = Object.entries(args).filter(
    ([, inner]) => isJsonObject(inner) || referencesIn(inner, ids).length === 0,
  );
  return Object.fromEntries(known.map(([key, inner]) => [key, knownPartOf(inner, ids)]));
}
