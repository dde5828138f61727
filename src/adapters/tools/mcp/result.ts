import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Outcome } from "../../../core/model/tool.js";
import { isBeyondDoubles, isJsonObject, type Json, mapLeaves, someLeaf, toText } from "../../../lib/json.js";
import { jsonSchema } from "../../../lib/schemas.js";

// Lenient: by now the call has run, so a part that we do not know must not turn its result into an error.
export const callResultSchema = z.object({
  content: z.array(jsonSchema).nullish(),
  structuredContent: jsonSchema.optional(),
  isError: z.boolean().nullish(),
});
export type CallResult = z.output<typeof callResultSchema>;

export function errorResult(text: string): CallResult {
  return { content: [{ type: "text", text }], isError: true };
}

/** The official server SDKs check a tool's output after it has run, and report a mismatch as they do bad arguments. */
const BLAMES_OUTPUT = /output validation|output schema|structured content|invalid tools\/call result/i;

export function outcomeOf(result: CallResult, definiteErrors: boolean): Outcome {
  const whole = { content: result.content ?? [], structuredContent: result.structuredContent ?? undefined };
  if (!result.isError) return { kind: "succeeded", result: compact(result), whole };
  const message = toText(compact(result)) || "The tool reported an error and gave no reason.";
  const kind = definiteErrors && !BLAMES_OUTPUT.test(message) ? "refused" : "unconfirmed";
  return { kind, error: { code: "tool_error", message } };
}

/** All that a result says, and nothing twice. The text joins the structured content, whose keys programs read. */
function compact(result: CallResult): Json {
  const text = textOf(result);
  const structured = withoutBytes(result.structuredContent ?? null, result.content ?? []);
  if (structured === null) return text;
  const members = isJsonObject(structured) ? Object.values(structured) : [];
  if (members.length === 1 && members[0] === text) return text;
  // Python's SDK puts a value that is no object under one key, and writes each item of a list as a part.
  const said = [structured, ...(members.length === 1 ? members : [])];
  const parts = (result.content ?? []).map((part) => valueIn(describe(part)));
  const isRepeated = said.some((value) => [valueIn(text), parts].some((told) => isDeepStrictEqual(told, value)));
  // The SDK has parsed such integers as doubles. Only the text still has their digits.
  if (isRepeated) return someLeaf(structured, isBeyondDoubles) ? text : structured;
  const data = mapLeaves(structured, (leaf) => (isBeyondDoubles(leaf) ? `about ${leaf}` : leaf));
  if (text.trim() === "" || members.includes(text)) return data;
  if (!isJsonObject(data)) return { data, text };
  let key = "text";
  while (key in data) key = `_${key}`;
  return { ...data, [key]: text };
}

function valueIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Where a part is binary, the structured content tends to hold the same bytes. It is then left out. */
function withoutBytes(structured: Json, content: Json[]): Json {
  const bytes = content.map(bodyOf).flatMap(({ data, blob }) => data ?? blob ?? []);
  return bytes.length > 0 && someLeaf(structured, (leaf) => bytes.includes(leaf as Json)) ? null : structured;
}

function textOf({ content }: CallResult): string {
  return (content ?? []).map(describe).join("\n");
}

function bodyOf(part: Json) {
  if (!isJsonObject(part)) return {};
  return isJsonObject(part.resource) ? part.resource : part;
}

function describe(part: Json): string {
  if (!isJsonObject(part)) return toText(part);
  const { text, data, blob, name, uri, mimeType } = bodyOf(part);
  if (typeof text === "string") return text;
  const base64 = data ?? blob;
  const size = typeof base64 === "string" ? `${Buffer.byteLength(base64, "base64")} bytes, not shown` : undefined;
  return `[${[part.type, name, uri, mimeType, size].filter((fact) => typeof fact === "string").join(", ")}]`;
}
