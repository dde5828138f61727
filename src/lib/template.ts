import { isJsonObject, type Json, type JsonObject, toText } from "./json.js";
import { quote, suggest } from "./problems.js";
import { percentEncode } from "./text.js";

export type Variables = (name: string) => Json | undefined;

type Path = [string, ...string[]];

// An escaped opening, a whole placeholder, or any other opening, which is a fault.
const TOKEN = /\\\{\{|\{\{\s*([a-zA-Z]\w*(?:\.[\w-]+|\[\d+\])*)\s*\}\}|\{\{/g;

/** Text and paths, alternating. Throws for a placeholder that is not a path. */
function parse(template: string): (string | Path)[] {
  const parts: (string | Path)[] = [];
  let from = 0;
  for (const { 0: token, 1: path, index } of template.matchAll(TOKEN)) {
    if (token === "{{") {
      const seen = quote(template.slice(index, index + 30));
      throw new Error(`expected {{ key.path }} at ${seen}. Write \\{{ to keep the braces as text.`);
    }
    parts.push(template.slice(from, index), path ? (path.replaceAll("]", "").split(/[.[]/) as Path) : "{{");
    from = index + token.length;
  }
  return [...parts, template.slice(from)].filter((part) => part !== "");
}

/** The variables that a template reads. Throws if it is malformed. */
export function namesIn(template: string): string[] {
  return parse(template).flatMap((part) => (typeof part === "string" ? [] : part[0]));
}

function lookUp(path: Path, variables: Variables): Json {
  let value = variables(path[0]);
  if (value === undefined) throw new Error(`{{ ${path.join(".")} }} has no value`);
  for (const [index, step] of path.slice(1).entries()) {
    const isList: boolean = Array.isArray(value) && /^-?\d+$/.test(step);
    const members: Record<string, Json> = isJsonObject(value) ? value : {};
    value = isList ? (value as Json[]).at(Number(step)) : Object.hasOwn(members, step) ? members[step] : undefined;
    if (value !== undefined) continue;
    const hint = Object.keys(members).length > 0 ? ` ${suggest(step, Object.keys(members))}` : "";
    throw new Error(`in {{ ${path.join(".")} }}, ${path.slice(0, index + 1).join(".")} has no ${quote(step)}.${hint}`);
  }
  return value;
}

/** Throws for a missing key. What is filled in is never read as a template. */
export function renderText(template: string, variables: Variables): string {
  return parse(template)
    .map((part) => (typeof part === "string" ? part : toText(lookUp(part, variables))))
    .join("");
}

/** Fills each string of a value. One that is a single placeholder keeps the type of what it names. */
export function renderJson(template: Json, variables: Variables): Json {
  if (Array.isArray(template)) return template.map((inner) => renderJson(inner, variables));
  if (isJsonObject(template)) {
    return Object.fromEntries(Object.entries(template).map(([key, inner]) => [key, renderJson(inner, variables)]));
  }
  if (typeof template !== "string") return template;
  const [only, ...others] = parse(template);
  return Array.isArray(only) && others.length === 0 ? lookUp(only, variables) : renderText(template, variables);
}

const LONE_ARGUMENT = /^\{\{\s*(?:args\.)?([\w-]+)\s*\}\}$/;

/** Fills a call's arguments from another's. One that only passes on an argument is left out if that was not given. */
export function renderArguments(template: JsonObject, variables: Variables): Json {
  const members = Object.entries(template).filter(([, inner]) => {
    const name = typeof inner === "string" ? LONE_ARGUMENT.exec(inner)?.[1] : undefined;
    return name === undefined || name === "before" || variables(name) !== undefined;
  });
  return renderJson(Object.fromEntries(members), variables);
}

/** Values are escaped, so that none can change the URL's structure. One at the very start is a URL itself. */
export function renderUrl(template: string, variables: Variables): string {
  const parts = parse(template).map((part, index) => {
    if (typeof part === "string") return part;
    const text = toText(lookUp(part, variables));
    if (/^\.\.?$/.test(text))
      throw new Error(`{{ ${part.join(".")} }} is "${text}", which would change the URL's path`);
    return index === 0 ? text : percentEncode(text);
  });
  return parts.join("");
}
