import type { ActionPatch } from "../domain/action.js";
import { digest } from "../domain/digest.js";
import { isJsonObject, type Json, toText } from "../domain/json.js";
import type { ToolSpec } from "../domain/tool.js";

const shortDigest = (value: unknown) => digest(value).slice(0, 32);

export function idempotencyKeyOf(actionId: string): string {
  return shortDigest(["idempotency", actionId]);
}

export const proposedDigestOf = (args: Json) => digest(args).slice(0, 16);

/** What a write locks, and what makes another write its repeat. */
export function keysOf(spec: ToolSpec, args: Json): Required<Pick<ActionPatch, "target_key" | "repeat_key">> {
  if (spec.side_effect === "read") return { target_key: null, repeat_key: null };
  // As text, so that 1042 and "1042" are one order.
  const values = spec.target_key_fields.map((field) =>
    isJsonObject(args) && Object.hasOwn(args, field) ? keyText(args[field] ?? null) : null,
  );
  const target_key = values.length > 0 ? shortDigest([spec.target_key_namespace, values]) : null;
  return { target_key, repeat_key: shortDigest([spec.name, target_key ?? args]) };
}

function keyText(value: Json): Json {
  return typeof value === "object" ? value : toText(value);
}

const schemaDigests = new WeakMap<ToolSpec, string>();

export function schemaDigestOf(spec: ToolSpec): string {
  const known = schemaDigests.get(spec) ?? shortDigest(spec.input_schema);
  schemaDigests.set(spec, known);
  return known;
}
