import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { DocumentFault, readJson } from "../../../lib/document.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, memberOf, toJson, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { readYaml } from "../../../lib/yaml.js";

export const LONGEST_CHAIN = 100;
const TOP_KEYS = ["paths", "servers", "security", "components", "host", "basePath", "schemes", "consumes"];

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

/** Faulty JSON is often valid YAML of another meaning, so what opens as JSON is read as JSON alone. */
export function parseText(given: string | JsonObject): Json {
  if (typeof given !== "string") return toJson(given);
  // Text that was read from a file may still have its byte-order mark.
  const text = given.replace(/^\ufeff/, "");
  try {
    return toJson((/^\s*[{[/]/.test(text) ? readJson(text) : readYaml(text)).input);
  } catch (error) {
    const line = error instanceof DocumentFault && error.line;
    throw new Error(`${line ? `line ${line}: ` : ""}${messageOf(error)}`);
  }
}

/** OpenAPI's keys are case-sensitive, so one in another case would be passed over in silence. */
export function miscased(object: JsonObject, known: readonly string[]): string | undefined {
  for (const key of Object.keys(object)) {
    const meant = known.find((one) => one !== key && one.toLowerCase() === key.toLowerCase());
    if (meant) return `The key ${quote(key)} must be written ${quote(meant)}.`;
  }
  return undefined;
}

export function refuse(message: string, path = "document"): OnceoverError {
  return new OnceoverError("invalid_definition", `${path}: ${message}`, { problems: [{ path, message }] });
}

/** Each object that has a `$ref`, at any depth. */
export function* referrersIn(value: Json): Generator<JsonObject & { $ref: string }> {
  if (typeof value !== "object" || value === null) return;
  if (isJsonObject(value) && typeof value.$ref === "string") yield value as JsonObject & { $ref: string };
  for (const inner of Object.values(value)) if (typeof inner === "object") yield* referrersIn(inner);
}

/**
 * Splits a reference that stands in the file `from`. Files are named by their paths from the main document's folder,
 * and that document by "". A URL stays as it is.
 */
export function placeOf(reference: string, from = ""): { file: string; pointer: string } {
  const [, path = "", pointer = ""] = /^([^#]*)#?(.*)$/s.exec(reference) ?? [];
  const isRelative = path !== "" && !/^([a-z][\w+.-]*:|\/)/i.test(path);
  const file = isRelative ? posix.join(posix.dirname(from), percentDecode(path).replaceAll("\\", "/")) : path;
  return { file: file || from, pointer };
}

export function chainTooLong(reference: string): Error {
  return new Error(`More than ${LONGEST_CHAIN} references lead, one to the next, to ${quote(reference)}.`);
}

export type Files = Record<string, string | JsonObject>;

/** A document, and the files that were given with it. Nothing is ever fetched. */
export class ApiDocument {
  readonly root: JsonObject;
  readonly isSwagger: boolean;
  private readonly given: Map<string, string | JsonObject>;
  private readonly parsed = new Map<string, Json | Error>();

  /** Takes objects, or JSON or YAML text. Throws `invalid_definition` if this is no OpenAPI document. */
  constructor(main: string | JsonObject, files: Files = {}) {
    try {
      this.root = objectOf(parseText(main));
    } catch (error) {
      throw refuse(messageOf(error));
    }
    const misspelt = miscased(this.root, TOP_KEYS);
    if (misspelt) throw refuse(misspelt);
    // YAML reads an unquoted 3.0 as the number 3.
    this.isSwagger = /^2(\.0)?$/.test(toText(this.root.swagger ?? null));
    if (!this.isSwagger && !/^3(\.[012](\.|$)|$)/.test(toText(this.root.openapi ?? null))) {
      throw refuse('expected the text or object of a document that says "openapi: 3.0", 3.1 or 3.2, or "swagger: 2.0"');
    }
    this.given = new Map(Object.entries(files).map(([path, text]) => [posix.normalize(path), text]));
    this.parsed.set("", this.root);
  }

  /** The object that a chain of references ends at. Keys beside a reference win. */
  follow(value: Json | undefined, seen: string[] = []): JsonObject {
    const { $ref, ...own } = objectOf(value);
    if (typeof $ref !== "string") return own;
    const target = this.targetOf($ref, seen);
    if (typeof target !== "boolean" && !isJsonObject(target)) throw new Error(`${quote($ref)} is not an object.`);
    return { ...this.follow(target, [...seen, $ref]), ...own };
  }

  targetOf(reference: string, seen: string[] = []): Json {
    if (seen.includes(reference)) throw new Error(`${quote(reference)} leads back to itself.`);
    if (seen.length === LONGEST_CHAIN) throw chainTooLong(reference);
    const { file, pointer } = placeOf(reference);
    if (/^[^/]/.test(pointer)) throw new Error(`${quote(reference)} names an anchor. Write it as a path from "#/".`);
    let value: Json | undefined = this.contentOf(file, reference);
    for (const step of pointer.replace(/^\/$/, "").split("/").slice(1)) {
      const key = percentDecode(step).replaceAll("~1", "/").replaceAll("~0", "~");
      // A whole section, such as components.schemas, may be in another file.
      value = (memberOf(value, key) ?? memberOf(this.follow(value, [...seen, reference]), key)) as Json | undefined;
    }
    if (value === undefined || value === null) throw new Error(`${quote(reference)} points at nothing.`);
    return value;
  }

  private contentOf(file: string, reference: string): Json {
    const content = this.parsed.get(file) ?? this.read(file, reference);
    if (content instanceof Error) throw content;
    return content;
  }

  /** Each reference in the file is rewritten to start from the main document, so that it can be followed anywhere. */
  private read(file: string, reference: string): Json | Error {
    const given = this.given.get(file);
    if (given === undefined) {
      const fix = "Import a folder that has that file, or bundle the document first.";
      return new Error(`${quote(reference)} is outside the document. ${fix}`);
    }
    let content: Json | Error;
    try {
      content = parseText(given) ?? new Error(`${file} is empty.`);
      for (const referrer of content instanceof Error ? [] : referrersIn(content)) {
        const place = placeOf(referrer.$ref, file);
        referrer.$ref = `${place.file.replaceAll(/[%#]/g, encodeURIComponent)}#${place.pointer}`;
      }
    } catch (error) {
      content = new Error(`${file}: ${messageOf(error)}`);
    }
    this.parsed.set(file, content);
    return content;
  }
}
