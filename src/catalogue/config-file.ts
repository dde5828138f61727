import { readdirSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { DEFAULT_LIMITS } from "../core/model/limits.js";
import { decodeWholeText } from "../lib/decode.js";
import { DocumentFault, type Parsed, readJson } from "../lib/document.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { formatProblem, jsonPointer, type Problem } from "../lib/problems.js";
import { findSecrets, redactor } from "./secrets.js";

type FileRead = { input: unknown; source: ConfigSource };
type Reader = (text: string, file: string) => Parsed | Promise<Parsed>;

// The YAML parser is imported on first use.
const readYaml: Reader = async (text) => (await import("../lib/yaml.js")).readYaml(text);

const READERS = new Map<string, Reader>([
  [".ts", readModule],
  [".mts", readModule],
  [".mjs", readModule],
  [".js", readModule],
  [".yaml", readYaml],
  [".yml", readYaml],
  [".json", readJson],
]);

/** The path of the folder's one config file, in any letter case. */
export function findConfigFile(folder: string): string | undefined {
  const usual = [...READERS.keys()].map((extension) => `onceover.config${extension}`);
  const [first, ...others] = namesIn(folder).filter((name) => usual.includes(name.toLowerCase()));
  if (others.length === 0) return first && join(folder, first);
  throw fileError(
    folder,
    `several config files: ${[first, ...others].join(", ")}. Keep one, or name one with --config.`,
  );
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch (error) {
    throw fileError(folder, `cannot look for a config file here: ${messageOf(error)}`);
  }
}

/** Parses or runs the file. `checkConfig` then says whether `input` is a config. Paths in it start at `baseDir`. */
export async function readConfigFile(file: string): Promise<FileRead & { baseDir: string }> {
  const reader = READERS.get(extname(file).toLowerCase());
  const text = await readText(file, "config");
  if (!reader) throw fileError(file, `expected a file whose name ends in ${[...READERS.keys()].join(", ")}`);
  if (text.trim() === "") throw fileError(file, 'the file is empty. "onceover init" writes a config to start from.');
  return { ...(await parse(reader, text, file)), baseDir: dirname(resolve(file)) };
}

/** The same for a workflow, a plan, a manifest or a list of MCP servers, which is never code. */
export async function readDataFile(
  file: string,
  kind: "workflow" | "plan" | "manifest" | "server list",
): Promise<FileRead> {
  const reader = READERS.get(extname(file).toLowerCase());
  const text = await readText(file, kind);
  if (!reader || reader === readModule)
    throw fileError(file, "expected a file whose name ends in .yaml, .yml or .json");
  if (text.trim() === "") throw fileError(file, "the file is empty");
  return parse(reader, text, file);
}

async function parse(read: Reader, text: string, file: string): Promise<FileRead> {
  try {
    const { input, lineOf } = await read(text, file);
    return { input, source: { file, lineOf } };
  } catch (error) {
    throw error instanceof DocumentFault ? fileError(file, error.message, error.line) : error;
  }
}

async function readText(file: string, kind: string): Promise<string> {
  const refuse = (error: NodeJS.ErrnoException): never => {
    throw fileError(file, error.code === "ENOENT" ? "there is no such file" : `cannot be read: ${error.message}`);
  };
  const info = await stat(file).catch(refuse);
  if (!info.isFile()) throw fileError(file, `expected a ${kind} file, and this is not a file`);
  const limit = DEFAULT_LIMITS.request_bytes;
  if (info.size > limit) throw fileError(file, `the file has ${info.size} bytes; the limit is ${limit / 2 ** 20} MiB`);
  const bytes = await readFile(file).catch(refuse);
  return decodeWholeText(bytes, (cause, line) => fileError(file, `the file ${cause}`, line));
}

/** Runs a TypeScript or JavaScript config, and takes its default export. */
async function readModule(text: string, file: string): Promise<Parsed> {
  const path = resolve(file);
  let exported: { default?: unknown };
  try {
    // Node can run most .mjs files by itself, which spares the server jiti's 5 MB.
    const native = path.endsWith(".mjs") && (await import(pathToFileURL(path).href).catch(() => undefined));
    exported = native || Object(await runWithJiti(text, path));
  } catch (error) {
    const redact = redactor(findSecrets([], process.env));
    const cause = redact(messageOf(error)).replaceAll(/\s+/g, " ");
    throw fileError(file, `could not be loaded: ${cause}`, lineIn(path, error));
  }
  if (!("default" in exported)) throw fileError(file, 'has no default export. Write "export default { … }".');
  return { input: exported.default, lineOf: () => undefined };
}

/** Besides TypeScript, this lets a config import this package, and Zod, from a folder where nothing is installed. */
async function runWithJiti(text: string, path: string): Promise<unknown> {
  const { createJiti } = await import("jiti");
  const own = createRequire(import.meta.url).resolve;
  const alias = Object.fromEntries(
    ["onceover/testing", "onceover/client", "onceover"].map((name) => [name, own(name)]),
  );
  // The disk cache would leave a copy of the config, secrets included, in the shared temporary folder.
  const hasZod = createJiti(path, { fsCache: false }).esmResolve("zod", { try: true });
  if (!hasZod) alias.zod = dirname(own("zod/package.json"));
  const jiti = createJiti(path, { alias, fsCache: false });
  return jiti.evalModule(text, { filename: path, ext: extname(path).toLowerCase(), async: true });
}

function lineIn(path: string, error: unknown): number | undefined {
  const [, after = ""] = (error instanceof Error ? (error.stack ?? "") : "").split(`${path}:`);
  return Number.parseInt(after, 10) || undefined;
}

/** Where a config was read from. */
export interface ConfigSource extends Pick<Parsed, "lineOf"> {
  file: string;
}

export interface PlacedProblem extends Problem {
  /** Set for a problem in a workflow file, whose path starts in that file. */
  file?: string;
  line?: number | undefined;
}

/** One line for each problem, in the `file:line:` form that editors and terminals link. */
export function configError(file: string | undefined, problems: readonly PlacedProblem[]): OnceoverError {
  const inOrder = problems.toSorted(
    (a, b) => (a.file ?? "").localeCompare(b.file ?? "") || (a.line ?? 0) - (b.line ?? 0),
  );
  const lines = inOrder.map((one) => {
    const text = one.file && one.path.length > 0 ? `${jsonPointer(one.path)}: ${one.message}` : formatProblem(one);
    return `${one.file ?? file ?? "config"}${one.line ? `:${one.line}` : ""}: ${text}`;
  });
  return new OnceoverError("invalid_config", lines.join("\n"), {
    problems: inOrder.map((one) => ({
      file: one.file ?? file ?? null,
      line: one.line ?? null,
      path: one.path,
      ...(one.file && { pointer: jsonPointer(one.path) }),
      message: one.message,
    })),
  });
}

/** The same, for problems that are all in one file and have yet to be given their lines. */
export function sourceError(source: ConfigSource, problems: readonly Problem[]): OnceoverError {
  const placed = problems.map((problem) => ({ ...problem, line: source.lineOf(problem.path) }));
  return configError(source.file, placed);
}

export function fileError(file: string, message: string, line?: number): OnceoverError {
  return configError(file, [{ path: [], message, line }]);
}
