// Warns of rules that are valid, but do not do what they seem to: a prefix that a path or a shell line can slip past,
// an argument that the tool does not have, and a limit that holds nothing back.

import { usesOf } from "../../lib/cel/cel.js";
import { isJsonObject, type Json } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { quote, suggest } from "../../lib/problems.js";
import type { Policy, Rule } from "../model/rules.js";
import type { ToolSpec } from "../model/tool.js";
import { expressionsOf, matchesGlob } from "./policy.js";

type Known = Pick<ToolSpec, "name" | "input_schema" | "side_effect">;

/** `place` is put before each rule's path. Give `write_policy` only for a policy of the workspace. */
export async function ruleWarnings(
  { rules = [] }: Policy,
  tools: readonly Known[],
  place: string,
  write_policy?: Policy["write_policy"],
): Promise<string[]> {
  const warnings: string[] = [];
  for await (const [index, rule] of inSlices(rules.entries())) {
    const named = tools.filter(({ name }) => matchesGlob(rule.tool ?? "*", name));
    const found = [...prefixWarnings(rule), ...(await argumentWarnings(rule, named))];
    const isAllowedAnyway =
      write_policy === "allow_all" || (named.length > 0 && named.every((tool) => tool.side_effect === "read"));
    if (rule.limit && rule.then === "allow" && isAllowedAnyway) {
      found.push(
        'a call past its limit is allowed all the same, by default. Give the rule "then: ask" or "then: deny".',
      );
    }
    warnings.push(...found.map((warning) => `${place}rules[${index}]: ${warning}`));
  }
  return warnings;
}

async function argumentWarnings(rule: Rule, tools: readonly Known[]): Promise<string[]> {
  const uses = (await Promise.all(expressionsOf(rule).map(([, source]) => usesOf(source)))).flat();
  const paths = uses.flatMap(({ path: [name, ...fields] }) => (name === "args" && tools.length > 0 ? [fields] : []));
  const warnings = paths.flatMap((fields) => {
    let schemas: Json[] = tools.map(({ input_schema }) => input_schema);
    for (const [depth, field] of fields.entries()) {
      const listed = schemas.map(propertiesOf);
      if (listed.includes(undefined)) return [];
      schemas = listed.flatMap((properties) => (properties?.has(field) ? [properties.get(field) ?? null] : []));
      if (schemas.length > 0) continue;
      const name = ["args", ...fields.slice(0, depth + 1)].join(".");
      const hint = suggest(field, new Set(listed.flatMap((properties) => [...(properties?.keys() ?? [])])));
      const lack = tools.length === 1 ? `${tools[0]?.name} has no` : "none of its tools has";
      return `${name} could not be evaluated, since ${lack} such argument. ${hint}`;
    }
    return [];
  });
  return [...new Set(warnings)];
}

/** Undefined unless the schema lists its properties in one place, and invites no others. */
function propertiesOf(schema: Json): Map<string, Json> | undefined {
  if (!isJsonObject(schema) || !isJsonObject(schema.properties) || schema.additionalProperties) return undefined;
  if (["allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"].some((key) => key in schema)) return undefined;
  const properties = new Map(Object.entries(schema.properties));
  return properties.size > 0 || schema.additionalProperties === false ? properties : undefined;
}

const STARTS_WITH = /(?<![\w.\])])(!\s*)?([a-z_]\w*(?:\.\w+|\[[^\]]*\])*)\s*\.startsWith\(\s*(["'])([^"'\\]+)\3\s*\)/gi;
const NAMES_COMMAND = /(command|cmd|script|shell)(_?line)?\W*$/i;
const NAMES_PATH = /(path|file|filename|dir|directory|folder|cwd)s?\W*$/i;
const NAMES_NO_PATH = /(branch|ref|type|mime|repo|repository|model|topic|zone|text|message|body)\W*$/i;
const IS_COMMAND = /^(git|npm|npx|pnpm|yarn|ls|cat|rm|docker|kubectl|curl|python3?|node|make|cargo) /;

function prefixWarnings({ when = "", then }: Rule): string[] {
  return [...when.matchAll(STARTS_WITH)].flatMap((match) => {
    const [whole, not = "", value = "", , prefix = ""] = match;
    const test = whole.slice(not.length);
    const offer = (better: string) =>
      `Write: ${when.slice(0, match.index)}${not}${better}${when.slice(match.index + whole.length)}`;
    const isTrueOf = (example: string) => `${test} is also true of ${quote(example)}.`;
    if (/^[a-z][a-z\d+]*:\/\//i.test(prefix)) {
      if (!/^https?:\/\/[^/]+\.[^/]+$/i.test(prefix)) return [];
      return `${isTrueOf(`${prefix}.example.net`)} ${offer(`${value}.startsWith('${prefix}/')`)}`;
    }
    // A rule that lets calls through must hold of every command, and one that stops them, of any.
    const letsThrough = (then === "allow") === (not === "");
    if (NAMES_COMMAND.test(value) || IS_COMMAND.test(prefix)) {
      if (when.includes(`commands(${value})`)) return [];
      const words = prefix.trim().split(/\s+/);
      const tests = words.map((word, index) => `c[${index}] == '${word}'`);
      const each = [...(words.length > 1 ? [`c.size() >= ${words.length}`] : []), ...tests].join(" && ");
      const fault = letsThrough
        ? isTrueOf(`${prefix.trim()} x && git push`)
        : `${test} is false of ${quote(`true && ${prefix.trim()}`)}.`;
      return `${fault} ${offer(`commands(${value}).${letsThrough ? "all" : "exists"}(c, ${each})`)}`;
    }
    const isPath = NAMES_PATH.test(value) ? prefix !== "." : prefix.includes("/") && !NAMES_NO_PATH.test(value);
    if (!isPath || /pathWithin\(|contains\(\s*["']\/?\.\./.test(when)) return [];
    const folder = prefix.replace(/(?<=.)\/$/, "");
    const roundabout = `${folder.replace(/^\/?/, "$&x/../")}/y`;
    const fault = letsThrough ? isTrueOf(`${folder}/../private/x`) : `${test} is false of ${quote(roundabout)}.`;
    if (folder.startsWith("/")) return `${fault} ${offer(`pathWithin(${value}, '${folder}')`)}`;
    const within = `pathWithin('/BASE/' + ${value}, '/BASE/${folder}')`;
    const better = letsThrough ? `(${test} && ${within})` : within;
    return `${fault} With the folder that the tool's paths start from in place of /BASE, ${offer(better).replace("W", "w")}`;
  });
}
