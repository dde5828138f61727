import { matchesGlob } from "../../../core/policy/policy.js";
import { writtenLength } from "../../../lib/document.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../../lib/json.js";
import { offload } from "../../../lib/offload/pool.js";
import { inSlices } from "../../../lib/offload/slices.js";
import { keptIn } from "../../../lib/once-per.js";
import { quote, suggest } from "../../../lib/problems.js";
import { ApiDocument, type Files, listOf, objectOf, plainName, refuse, textOf } from "./document.js";
import { type Endpoint, OperationReader } from "./operation.js";
import { Security } from "./security.js";
import { Servers } from "./servers.js";

const METHOD = /^(get|put|post|delete|patch|head|query)$/i;
const OTHER_PATH_KEY = /^(summary|description|servers|parameters|additionalOperations|x-.*)$/;
const MOST_OPERATIONS = 5000;
const MOST_SECONDS = 120;
/** Each tool gets its own copy of what it refers to, so tools can be far larger than their document. */
const MOST_CHARACTERS = 32 * 2 ** 20;

/** `operation` is a method and a path, such as "GET /orders". */
export interface Remark {
  operation: string;
  reason: string;
}

interface ImportedTool {
  operation: string;
  name: string;
  summary: string;
  tags: string[];
  is_deprecated: boolean;
  config: JsonObject;
}

export interface Imported {
  tools: ImportedTool[];
  /** The operations that gave no tool. */
  skipped: Remark[];
  /** What the tools lack. */
  warnings: Remark[];
  /** The document's own, whichever was used. */
  servers: string[];
  security_schemes: Security["schemes"];
}

interface Settings {
  files?: Files | undefined;
  base_url?: string | undefined;
  /** Sent by every tool. */
  headers?: Record<string, string> | undefined;
  /** By the name of a security scheme. */
  credentials?: Record<string, string> | undefined;
  prefix?: string | undefined;
  operations?: string[] | undefined;
}

type ImportedText = Omit<Imported, "tools"> & { tools: (Omit<ImportedTool, "config"> & { config: string })[] };
type Refusal = Pick<OnceoverError, "code" | "message" | "details">;

/** `importOpenApi`, off the main thread. Even a short document can take seconds. */
export async function importOffThread(given: string | JsonObject, settings: Settings): Promise<Imported> {
  const terms = { seconds: MOST_SECONDS, kind: "import" };
  const done = await offload<typeof importAsText>("importOpenApi", [stringifyJson(given), settings], terms).catch(
    (error) => Promise.reject(refuse(`${messageOf(error)}. Import a part of it.`)),
  );
  if ("code" in done) throw new OnceoverError(done.code, done.message, done.details);
  const tools: Imported["tools"] = [];
  for await (const tool of inSlices(done.tools)) tools.push({ ...tool, config: parseJson(tool.config) as JsonObject });
  return { ...done, tools };
}

/** Text is quick to copy between threads, and the main thread can read it one tool at a time. */
export function importAsText(given: string, settings: Settings): ImportedText | Refusal {
  try {
    const { tools, ...remarks } = importOpenApi(parseJson(given) as string | JsonObject, settings);
    return { ...remarks, tools: tools.map((tool) => ({ ...tool, config: stringifyJson(tool.config) })) };
  } catch (error) {
    if (!(error instanceof OnceoverError)) throw error;
    return { code: error.code, message: error.message, details: error.details };
  }
}

/** An operation, or with `fault` a part of the document that could not be read as one. */
type Entry = { operation: string } & ({ endpoint: Endpoint } | { endpoint?: undefined; fault: string });

/** Throws `invalid_definition` if this is no OpenAPI document, or the settings do not fit it. */
export function importOpenApi(given: string | JsonObject, settings: Settings): Imported {
  const { headers = {}, prefix = "" } = settings;
  const document = new ApiDocument(given, settings.files);
  const security = new Security(document, settings);
  const servers = new Servers(document, settings.base_url);
  const all = entriesOf(document);
  const entries = settings.operations ? chosen(all, settings.operations, prefix) : all;
  if (entries.length > MOST_OPERATIONS) throw refuse(`it has more than ${MOST_OPERATIONS} operations. Choose some.`);
  const isSecurityStated = all.some(({ endpoint }) => endpoint?.operation.security);
  const usualSecurity = document.root.security ?? (isSecurityStated ? [] : security.everywhere);
  const imported: Imported = {
    tools: [],
    skipped: [],
    warnings: [],
    servers: servers.listed,
    security_schemes: security.schemes,
  };
  const names = new Set<string>();
  let characters = 0;

  function add(operation: string, endpoint: Endpoint): void {
    if (!METHOD.test(endpoint.method)) throw new Error("An HTTP tool cannot have this method.");
    const name = prefix + nameOf(endpoint);
    if (names.has(name)) throw new Error(`Another operation is also named ${name}. Give it its own operationId.`);
    const { sent: credentials, lack } = security.choose(endpoint.operation.security ?? usualSecurity);
    const sendsSecret = credentials.length > 0 || Object.values(headers).some((text) => text.includes("secret://"));
    const server = servers.of(endpoint, sendsSecret);
    const reader = new OperationReader(document, endpoint, { headers, credentials });
    const config = reader.read(server.url);
    characters += writtenLength(config);
    if (characters > MOST_CHARACTERS) {
      throw refuse(`its tools would take more than ${MOST_CHARACTERS / 2 ** 20} MiB. Choose some operations.`);
    }
    const { summary, deprecated } = endpoint.operation;
    const about = { summary: textOf(summary), tags: tagsOf(endpoint), is_deprecated: deprecated === true };
    imported.tools.push({ operation, name, ...about, config });
    names.add(name);
    for (const reason of [...reader.notes, server.note, lack])
      if (reason) imported.warnings.push({ operation, reason });
  }

  for (const { operation, ...entry } of entries) {
    try {
      if (entry.endpoint) add(operation, entry.endpoint);
      else imported.skipped.push({ operation, reason: entry.fault });
    } catch (error) {
      if (error instanceof OnceoverError) throw error;
      imported.skipped.push({ operation, reason: messageOf(error) });
    }
  }
  return imported;
}

function entriesOf(document: ApiDocument): Entry[] {
  function attempt(operation: string, read: () => Entry[]): Entry[] {
    try {
      return read();
    } catch (error) {
      return [{ operation, fault: messageOf(error) }];
    }
  }

  function ofPath(path: string, item: JsonObject): Entry[] {
    if (!path.startsWith("/")) throw new Error("A path must start with a slash.");
    const usual = Object.entries(item).filter(([key]) => !OTHER_PATH_KEY.test(key));
    return [...usual, ...Object.entries(objectOf(item.additionalOperations))].flatMap(([key, value]) => {
      const method = key.toUpperCase();
      const operation = `${method} ${path}`;
      return attempt(operation, () => {
        if (!isJsonObject(value)) throw new Error("An operation must be an object.");
        return [{ operation, endpoint: { method, path, item, operation: document.follow(value) } }];
      });
    });
  }

  const ofPaths = () =>
    Object.entries(document.follow(document.root.paths)).flatMap(([path, item]) =>
      path.startsWith("x-") ? [] : attempt(path, () => ofPath(path, document.follow(item))),
    );
  const fault = "A webhook is a call that the API makes, not one that it takes.";
  const webhooks = Object.keys(objectOf(document.root.webhooks)).map((operation) => ({ operation, fault }));
  return [...attempt("paths", ofPaths), ...webhooks];
}

/** A choice that matches nothing is a slip, and would otherwise leave a tool out in silence. */
function chosen(entries: Entry[], choices: string[], prefix: string): Entry[] {
  const byLabel = new Map<string, Entry[]>();
  for (const entry of entries) {
    const { endpoint } = entry;
    const names = endpoint ? [nameOf(endpoint), prefix + nameOf(endpoint), textOf(endpoint.operation.operationId)] : [];
    const tags = endpoint ? tagsOf(endpoint).map((tag) => `tag:${tag}`) : [];
    for (const label of [entry.operation, ...names, ...tags].filter(Boolean))
      keptIn(byLabel, label, () => []).push(entry);
  }
  const picked = new Set(
    choices.flatMap((typed) => {
      const choice = typed.trim().replace(/^[a-z]+ +(?=[/*])/i, (method) => `${method.trim().toUpperCase()} `);
      const found =
        byLabel.get(choice) ?? [...byLabel].flatMap(([label, some]) => (matchesGlob(choice, label) ? some : []));
      if (found.length > 0) return found;
      throw refuse(`no operation matches ${quote(typed)}. ${suggest(choice, byLabel.keys())}`.trim(), "operations");
    }),
  );
  return entries.filter((entry) => picked.has(entry));
}

const tagsOf = ({ operation }: Endpoint) => listOf(operation.tags).map(textOf).filter(Boolean);

function nameOf({ method, path, operation }: Endpoint): string {
  return plainName(textOf(operation.operationId)) || plainName(`${method.toLowerCase()} ${path}`);
}
