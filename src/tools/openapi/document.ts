import { parse } from "yaml";
import { messageOf, OnceoverError } from "../../domain/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, toJson } from "../../domain/json.js";
import { quote } from "../../domain/problems.js";

export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

/** A name that a tool or an argument can have. It may be empty. */
export function plainName(text: string): string {
  return text
    .normalize("NFKC")
    .split(/[^\w-]+/)
    .filter(Boolean)
    .join("_");
}

function parseText(given: string): Json {
  const text = given.replace(/^\uFEFF/, "").replaceAll(/\r(?!\n)/g, "\n");
  try {
    // JSON is YAML too, but this is far quicker.
    return parseJson(text);
  } catch {
    // The trip through JSON refuses an alias that contains itself.
    return toJson(parse(text, { merge: true, logLevel: "error", prettyErrors: false }));
  }
}

/** Takes an object, or JSON or YAML text. */
export function readDocument(given: string | JsonObject): JsonObject {
  const refuse = (message: string) =>
    new OnceoverError("invalid_definition", `document: ${message}`, { problems: [{ path: "document", message }] });
  let document: JsonObject;
  try {
    document = objectOf(typeof given === "string" ? parseText(given) : given);
  } catch (error) {
    const [offset] = (error as { pos?: number[] }).pos ?? [];
    const line = offset === undefined ? "" : ` at line ${String(given).slice(0, offset).split("\n").length}`;
    throw refuse(`it is not valid JSON or YAML${line}: ${messageOf(error).split("\n")[0]}`);
  }
  if (document.swagger) throw refuse("it is Swagger 2. Convert it to OpenAPI 3.0 or 3.1.");
  // YAML reads an unquoted 3.0 as the number 3.
  if (!/^3(\.[01](\.|$)|$)/.test(String(document.openapi))) {
    throw refuse('expected the text or object of a document that says "openapi: 3.0.x" or "openapi: 3.1.x"');
  }
  return document;
}

/** Throws unless the reference points inside the document: nothing is ever fetched. */
export function targetOf(document: JsonObject, reference: string): Json {
  if (!reference.startsWith("#/")) throw new Error(`${quote(reference)} is outside the document. Bundle it first.`);
  let value: Json | undefined = document;
  for (const step of reference.split("/").slice(1)) {
    const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
    const holder: Json | undefined = value;
    value = holder && typeof holder === "object" && Object.hasOwn(holder, key) ? Reflect.get(holder, key) : undefined;
  }
  if (value === undefined) throw new Error(`${quote(reference)} points at nothing.`);
  return value;
}

/** The object that a chain of references ends at. Keys beside a reference win. */
export function follow(document: JsonObject, value: Json | undefined, seen: string[] = []): JsonObject {
  const { $ref, ...own } = objectOf(value);
  if (typeof $ref !== "string") return own;
  if (seen.includes($ref)) throw new Error(`${quote($ref)} leads back to itself.`);
  return { ...follow(document, targetOf(document, $ref), [...seen, $ref]), ...own };
}
