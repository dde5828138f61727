// Reads `mcp_servers` as other MCP clients write it, pasted in or in their own files, and gives it as we write it.

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { parseEnv } from "node:util";
import type { Environment } from "../core/model/ambient.js";
import { decodeText } from "../lib/decode.js";
import { messageOf } from "../lib/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../lib/json.js";
import { type Problem, quote } from "../lib/problems.js";
import { entriesOf } from "./config.js";
import { type ConfigSource, fileError, type PlacedProblem, readDataFile } from "./config-file.js";

/** Where Claude, Cursor and Windsurf keep their servers, then VS Code's mcp.json, and its settings.json. */
const SECTIONS = [["mcpServers"], ["servers"], ["mcp", "servers"]];
/** A file in one of these belongs to the project in the folder above. */
const CLIENT_FOLDERS = [".vscode", ".cursor", ".roo", ".gemini"];

const OUR_KEYS = new Map(
  Object.entries({ serverUrl: "url", httpUrl: "url", transport: "type", transportType: "type" }),
);
/** These are about the other client. What it would approve unasked is for our policy alone to say. */
const THEIR_OWN_KEYS = `autoApprove alwaysAllow trust timeout description name gallery version dev source icon
  disabled enabled`.split(/\s+/);
/** To skip one of these would offer tools that its author had hidden. */
const TOOL_FILTERS = ["disabledTools", "excludeTools", "includeTools", "tools"];

type Path = Problem["path"];

interface Place {
  /** The project's folder, which is VS Code's workspace. */
  folder: string;
  /** Absent for what is in the config itself. */
  source?: ConfigSource;
  /** Another client's whole document, and not only its entries. */
  isWhole?: true;
  path: Path;
}

export interface PastedServers {
  servers: unknown;
  problems: PlacedProblem[];
  /** Moves a problem with a server to where that server was written. */
  relocate(problem: PlacedProblem): PlacedProblem;
}

/** Rejects with `invalid_config` if a file cannot be read. What is unexpected passes through, for the schema to name. */
export async function readPastedServers(given: unknown, env: Environment, configFile?: string): Promise<PastedServers> {
  const baseDir = configFile ? dirname(resolve(configFile)) : process.cwd();
  const parts: unknown[] = [given].flat();
  const places = new Map<unknown, Place>();
  const servers: [string, unknown][] = [];
  const problems: PlacedProblem[] = [];
  const isMap = (part: unknown) => isJsonObject(part) && !isEntry(part);
  if (Array.isArray(given) ? !parts.every((part) => typeof part === "string" || isMap(part)) : !isPart(given)) {
    return { servers: given, problems, relocate: (problem) => problem };
  }

  for (const [index, part] of parts.entries()) {
    const here: Place = { folder: baseDir, path: Array.isArray(given) ? ["mcp_servers", index] : ["mcp_servers"] };
    const [map, outer] = typeof part === "string" ? await readClientFile(part, baseDir) : unwrapped(part, here);
    for (const [written, entry] of entriesOf(map)) {
      if (isJsonObject(entry) && (entry.disabled === true || entry.enabled === false)) continue;
      if (outer.source && leadsToUs(entry)) continue;
      const place = { ...outer, path: [...outer.path, written] };
      const fail = (path: Path, message: string) => problems.push(placed(place, { path, message }));
      // A map that is ours must keep the rule for names, since a slip there is worth hearing of.
      const name = outer.isWhole ? written.trim().replaceAll(/[^\w-]+/g, "_") : written;
      if (places.has(name)) fail([], `another server is named ${quote(name)} too. Rename one of them.`);
      places.set(name, place);
      const server = isJsonObject(entry) ? await inOurWords(entry, place, env, fail) : entry;
      // A client starts its servers in the project's folder. The path stays relative, so it is the same on each node.
      if (isJsonObject(server) && server.command && place.folder !== baseDir) {
        const { cwd = "." } = server;
        if (typeof cwd === "string" && !cwd.startsWith("$")) server.cwd = relative(baseDir, resolve(place.folder, cwd));
      }
      servers.push([name, server]);
    }
  }

  function relocate(problem: PlacedProblem): PlacedProblem {
    const [section, name, ...path] = problem.path;
    const place = section === "mcp_servers" && !problem.file && places.get(name);
    return place ? placed(place, { ...problem, path }) : problem;
  }
  return { servers: Object.fromEntries(servers), problems, relocate };
}

const isPart = (part: unknown) => typeof part === "string" || isJsonObject(part);

const isEntry = (value: unknown) =>
  isJsonObject(value) && ["command", "url", ...OUR_KEYS.keys()].some((key) => typeof value[key] === "string");

function placed({ source, path: start }: Place, problem: Problem): PlacedProblem {
  const path = [...start, ...problem.path];
  return { ...problem, path, ...(source && { file: source.file, line: source.lineOf(path) }) };
}

/** Finds the servers in a whole document. A server of ours may well be named "servers". */
function unwrapped(document: unknown, place: Place): [unknown, Place] {
  for (const path of SECTIONS) {
    const map = path.reduce((inner, key) => (isJsonObject(inner) ? inner[key] : undefined), document);
    if (isJsonObject(map) && !isEntry(map)) return [map, { ...place, isWhole: true, path: [...place.path, ...path] }];
  }
  return [document, place];
}

async function readClientFile(name: string, baseDir: string): Promise<[unknown, Place]> {
  const file = resolve(baseDir, name.replace(/^~(?=[/\\])/, homedir));
  const { input, source } = await readDataFile(file, "server list");
  const folder = CLIENT_FOLDERS.includes(basename(dirname(file))) ? dirname(dirname(file)) : dirname(file);
  const [map, place] = unwrapped(input, { folder, source, isWhole: true, path: [] });
  if (map !== input || entriesOf(map).some(([, entry]) => isEntry(entry))) return [map, place];
  throw fileError(file, 'expected MCP servers, under "mcpServers" or "servers"');
}

/** A client's file often has our own gateway in it, and that must not offer its tools to itself. */
function leadsToUs(entry: unknown): boolean {
  if (!isJsonObject(entry)) return false;
  const words = [entry.command, entry.args].flat().map(String);
  const at = words.findIndex((word) => /(^|[/\\])onceover(@.*|\.cmd)?$/.test(word));
  return at >= 0 && words[at + 1] === "mcp" && !words.includes("--", at);
}

async function inOurWords(
  entry: JsonObject,
  { folder, isWhole }: Place,
  env: Environment,
  fail: (path: Path, message: string) => void,
): Promise<JsonObject> {
  // Some clients take a number for text. In our own entries it is refused, since YAML makes 10 of `010`.
  const isTheirs = isWhole || "type" in entry;
  const withOurVariables = (value: Json): Json =>
    typeof value === "string" ? ourVariables(value, folder, env) : isTheirs && isScalar(value) ? String(value) : value;
  const server: JsonObject = {};
  for (const [written, value] of Object.entries(entry)) {
    const key = OUR_KEYS.get(written) ?? written;
    if (THEIR_OWN_KEYS.includes(key) || value === null) continue;
    if (key in server) fail([written], `${quote(key)} is given twice, under two names. Keep one of them.`);
    if (TOOL_FILTERS.includes(key) && Array.isArray(value)) {
      const hidesNone = value.join() === (key === "tools" || key === "includeTools" ? "*" : "");
      if (!hidesNone)
        fail([key], "Onceover does not hide tools here. Name an agent's tools, or deny them in the policy.");
    } else if (key === "type" && typeof value === "string") {
      server.type = value
        .toLowerCase()
        .replace(/^streamable[-_]?http$/, "http")
        .replace(/^local$/, "stdio");
    } else if (key === "args" && Array.isArray(value)) server.args = value.map(withOurVariables);
    else if ((key === "env" || key === "headers") && isJsonObject(value)) {
      const set = Object.entries(value).filter(([, one]) => one !== null);
      server[key] = Object.fromEntries(set.map(([name, one]) => [name, withOurVariables(one)]));
    } else {
      const takesVariables = ["command", "url", "cwd", "envFile"].includes(key) && typeof value === "string";
      Object.defineProperty(server, key, { ...PLAIN, value: takesVariables ? withOurVariables(value) : value });
    }
  }
  // Clients write these out empty, whatever the transport.
  for (const key of server.url ? ["args", "env"] : ["headers"]) {
    if (typeof server[key] === "object" && Object.keys(server[key] ?? {}).length === 0) delete server[key];
  }
  const { envFile, ...rest } = server;
  if (typeof envFile !== "string") return server;
  try {
    const variables = Object.entries(parseEnv(decodeText(await readFile(resolve(folder, envFile)))));
    const literal = Object.fromEntries(variables.map(([name, text = ""]) => [name, escaped(text)]));
    return { ...rest, env: { ...literal, ...(isJsonObject(rest.env) && rest.env) } };
  } catch (error) {
    fail(["envFile"], `cannot be read: ${messageOf(error)}`);
    return rest;
  }
}

/** So that a key named `__proto__` stays a key. */
const PLAIN = { enumerable: true, writable: true, configurable: true };

/** A fraction is not among them: `1.10` has lost a digit by now. */
const isScalar = (value: Json) => typeof value === "boolean" || Number.isSafeInteger(value);
const escaped = (text: string) => text.replaceAll("${", () => "$${");

/** Leaves each reference to the environment as `${NAME}`, so that its value is then found and kept secret. */
function ourVariables(text: string, folder: string, env: Environment): string {
  const places = new Map([
    ["workspaceFolder", folder],
    ["workspaceFolderBasename", basename(folder)],
    ["userHome", homedir()],
    ["pathSeparator", sep],
    ["/", sep],
  ]);
  return text.replaceAll(/\$?\$\{([^{}]*)\}/g, (whole, inner: string) => {
    if (whole.startsWith("$$")) return whole;
    const place = places.get(inner);
    if (place !== undefined && env[inner] === undefined) return escaped(place);
    // VS Code would prompt for it. Here `${input:api-key}` is the variable API_KEY.
    if (inner.startsWith("input:")) return `\${${inner.slice(6).replaceAll(/\W/g, "_").toUpperCase()}}`;
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inner) ?? [];
    if (name === undefined) return whole;
    return fallback !== undefined && !env[name] ? fallback : `\${${name}}`;
  });
}
