import { isJsonObject, type Json, type JsonObject, toText } from "../../../lib/json.js";
import { SECRET_REFERENCE } from "../../credentials.js";

const PLACEHOLDER = /\{\{\s*([\w-]+(?:\.[\w-]+)*)\s*\}\}/g;
const LONE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);
const TOKEN = new RegExp(`${PLACEHOLDER.source}|${SECRET_REFERENCE.source}`, "g");

/** What templates are filled from. A reference that `secrets` lacks stays as it is, as a preview needs. */
export interface Values {
  args: JsonObject;
  secrets: ReadonlyMap<string, string>;
}

/** `argument` and `value`, of which `text` is the text, are absent for a secret. */
type Escape = (text: string, argument?: string, value?: Json) => string;

export function stringsIn(template: Json | undefined): string[] {
  if (typeof template === "string") return [template];
  return typeof template === "object" && template !== null ? Object.values(template).flatMap(stringsIn) : [];
}

/** What stands in each placeholder: an argument, or a path into one. */
export function placeholdersIn(template: Json | undefined): string[] {
  return stringsIn(template).flatMap((text) => [...text.matchAll(PLACEHOLDER)].map(([, path = ""]) => path));
}

/** The arguments that a template reads. */
export function argumentsIn(template: Json | undefined): string[] {
  return placeholdersIn(template).map((path) => path.replace(/\..*/, ""));
}

export function referencesIn(template: Json | undefined): string[] {
  return stringsIn(template).flatMap((text) => text.match(SECRET_REFERENCE) ?? []);
}

export function withoutTokens(template: string, standIn = ""): string {
  return template.replaceAll(TOKEN, standIn);
}

/** One pass, so what an argument holds is never read as a placeholder or as a secret's reference. */
export function fillText(template: string, { args, secrets }: Values, encode: Escape = (text) => text): string {
  return template.replaceAll(TOKEN, (token, path: string | undefined) => {
    if (path === undefined) return encode(secrets.get(token) ?? token);
    const value = lookUp(path, args) ?? null;
    if (value === null) throw new Error(`${path} is required`);
    return encode(toText(value), path, value);
  });
}

/** A string that is one placeholder keeps the type of its argument, and is left out if that was not given. */
export function fillJson(template: Json, values: Values, encode?: Escape): Json | undefined {
  if (typeof template === "string") {
    const path = LONE_PLACEHOLDER.exec(template)?.[1];
    return path === undefined ? fillText(template, values, encode) : lookUp(path, values.args);
  }
  if (Array.isArray(template))
    return template.map((item) => fillJson(item, values)).filter((item) => item !== undefined);
  if (!isJsonObject(template)) return template;
  const members = Object.entries(template).map(([key, inner]) => [key, fillJson(inner, values)]);
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

function lookUp(path: string, args: JsonObject): Json | undefined {
  let value: Json | undefined = args;
  for (const step of path.split("."))
    value = isJsonObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  return value;
}

/** The values of the secrets that a template names, by reference. */
export async function secretsFor(template: Json, read: (reference: string) => Promise<string>) {
  const references = [...new Set(referencesIn(template))];
  return new Map(await Promise.all(references.map(async (one) => [one, await read(one)] as const)));
}

/** For settings that take secrets and no arguments. */
export async function withSecrets(texts: Record<string, string>, read: (reference: string) => Promise<string>) {
  const secrets = await secretsFor(texts, read);
  const fill = (text: string) => text.replaceAll(SECRET_REFERENCE, (reference) => secrets.get(reference) ?? reference);
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, fill(text)]));
}
