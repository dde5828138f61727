import { unescape as percentDecode } from "node:querystring";
import { withoutTokens } from "../../adapters/tools/http/template.js";
import { WEBHOOK_OUT } from "../../adapters/tools/tool-config.js";
import type { Catalogue } from "../../catalogue/catalogue.js";
import { type CompiledPolicy, canMatchUnder, matchesGlob } from "../../core/policy/policy.js";
import { canonicalJson, type JsonObject } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { keptIn } from "../../lib/once-per.js";
import { quote } from "../../lib/problems.js";
import type { Workflow } from "../workflows/contract.js";

/**
 * A rule knows a tool by its name, and a builder chooses names. So it is a matter of policy to make a guarded tool's
 * request under another name, or to change what its name stands for.
 */
interface Requester {
  kind: "tool" | "mcp_server";
  name: string;
  config: JsonObject;
}

type Rule = CompiledPolicy["rules"][number];

/** A tool or a server, and a rule that asks about it or denies it by name. */
interface Guarded extends Requester {
  rule: Rule;
  route: Route | undefined;
}

interface Route {
  host: string;
  /** Null if the request asks its receiver to take it for another method. */
  method: string | null;
  /** Null stands for any one segment. */
  segments: (string | null)[];
}

/** Each guarded definition, under several keys, so that an import does not compare every pair. */
type Guards = ReadonlyMap<string, readonly Guarded[]>;

const nameKey = (kind: string, name: string) => `${kind}/${name}`;
const shapeKey = ({ host, segments }: Route) => `${host}/${segments.length}`;
const segmentKey = (route: Route, at: number, segment: string | null) => `${shapeKey(route)}/${at}/${segment ?? "/"}`;

const ANY = "0any0";
/** What a rule's condition rests on: which arguments there are, where they go, and how risky the call is. */
const MEANING = [
  "query",
  "headers",
  "body",
  "body_type",
  "encoding",
  "input_schema",
  "risk_level",
  "side_effect",
  "tools",
];

export async function guardedRequests(catalogue: Catalogue): Promise<Guards> {
  const rules = (await catalogue.policy()).rules.filter(({ then }) => then !== "allow");
  const all: Requester[] = catalogue.file
    .serverUrls()
    .map(([name, url]) => ({ kind: "mcp_server", name, config: { url } }));
  for (const kind of ["tool", "mcp_server"] as const)
    for (const { id, body } of (await catalogue.entities.all<JsonObject>(kind)).values())
      all.push({ kind, name: id, config: body });
  const guarded = new Map<string, Guarded[]>();
  for await (const one of inSlices(all)) {
    for (const rule of rules.filter((rule) => singlesOut(rule, one))) {
      const route = routeOf(one);
      const keys = route ? [shapeKey(route), ...route.segments.map((part, at) => segmentKey(route, at, part))] : [];
      for (const key of [nameKey(one.kind, one.name), ...keys])
        keptIn(guarded, key, () => []).push({ ...one, rule, route });
    }
  }
  return guarded;
}

/** Those that fit the route in its rarest segment. No other can overlap it. */
function near(guarded: Guards, route: Route): Guarded[] {
  const under = (key: string) => guarded.get(key) ?? [];
  const sizeOf = (keys: string[]) => keys.reduce((sum, key) => sum + under(key).length, 0);
  const choices = route.segments.flatMap((segment, at) =>
    segment === null ? [] : [[segmentKey(route, at, segment), segmentKey(route, at, null)]],
  );
  return choices.reduce((best, keys) => (sizeOf(keys) < sizeOf(best) ? keys : best), [shapeKey(route)]).flatMap(under);
}

function singlesOut({ tool = "*", when = "" }: Rule, { kind, name, config }: Requester): boolean {
  const isTool = kind === "tool";
  if (tool !== "*") return isTool ? matchesGlob(tool, name) : canMatchUnder(tool, `${name}.`);
  const isQuoted = ['"', "'"].some((mark) => when.includes(mark + name + (isTool ? mark : ".")));
  return isQuoted || (when.includes("risk_level") && config.risk_level === "R3");
}

/** Lenient, as receivers are: case, escapes, empty segments and a format's suffix make no other request. */
function routeOf({ config }: Requester): Route | undefined {
  const text = withoutTokens(String(config.url), ANY).replaceAll(/\{\{[^{}]*\}\}/g, ANY);
  if (!URL.canParse(text)) return undefined;
  const { hostname, port, pathname } = new URL(text);
  const segments = percentDecode(pathname).toLowerCase().split("/").filter(Boolean);
  const sent = [config.url, config.query, config.headers, config.body];
  const overrides = /method-override|x-http-method\b|\b_method\b/i.test(canonicalJson(sent));
  return {
    host: `${hostname.replace(/\.$/, "")}:${port}`,
    method: overrides ? null : String(config.method ?? "POST").toUpperCase(),
    segments: segments.map((segment) => (segment.includes(ANY) ? null : segment.replace(/(\.json|;.*)$/, ""))),
  };
}

function overlap(one: Route | undefined, other: Route | undefined): boolean {
  const fits = (a: string | null, b: string | null | undefined) => a === null || b === null || a === b;
  if (!one || !other || one.host !== other.host || one.segments.length !== other.segments.length) return false;
  return fits(one.method, other.method) && one.segments.every((segment, at) => fits(segment, other.segments[at]));
}

const isSameIn = (keys: string[], one: JsonObject, other: JsonObject) =>
  keys.every((key) => canonicalJson(one[key] ?? null) === canonicalJson(other[key] ?? null));

/** A condition is no cover, since another definition may give the same arguments another meaning. */
function covers({ rule: { tool = "*", when }, kind }: Guarded, twin: Requester): boolean {
  if (when || kind !== twin.kind) return false;
  return kind === "tool" ? matchesGlob(tool, twin.name) : tool.startsWith("*");
}

/** The ways in which a new or edited definition would make a guarded request that its rule does not see. */
export function twinnings(guarded: Guards, twin: Requester, before?: JsonObject): string[] {
  if (guarded.size === 0 || (before && isSameIn(["url", "method", ...MEANING], before, twin.config))) return [];
  const route = routeOf(twin);
  return (route ? near(guarded, route) : [])
    .filter((one) => !(one.kind === twin.kind && one.name === twin.name))
    .filter((one) => overlap(one.route, route) && !covers(one, twin))
    .map(({ name, rule }) => `define the request of ${quote(name)} under a name that the rule ${rule.id} may miss`);
}

/** The same for an edit of a guarded definition, or for its removal if there is no `after`. */
export function unguardings(guarded: Guards, kind: string, name: string, after?: JsonObject): string[] {
  return (guarded.get(nameKey(kind, name)) ?? [])
    .filter(({ config, rule }) => !after || !isSameIn(["url", "method", ...(rule.when ? MEANING : [])], config, after))
    .map(
      ({ rule }) => `${after ? "change the request of" : "delete"} ${quote(name)}, which the rule ${rule.id} guards`,
    );
}

export function webhooksOf(workflow: Workflow | undefined): Requester[] {
  return (workflow?.nodes ?? []).flatMap(({ type, config }) =>
    type === "webhook_out" ? { kind: "tool", name: WEBHOOK_OUT, config: config as JsonObject } : [],
  );
}
