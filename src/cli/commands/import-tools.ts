import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { parseText, placeOf, referrersIn } from "../../adapters/tools/openapi/document.js";
import type { Api } from "../../app.js";
import { decodeWholeText } from "../../lib/decode.js";
import { messageOf } from "../../lib/errors.js";
import { stringifyJson } from "../../lib/json.js";
import { mainDocumentIn } from "../../lib/openapi-folder.js";
import { visibleLine } from "../../lib/text.js";
import { canAsk, doneWith, paint, print, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { count } from "../view/format.js";

type Preview = Awaited<ReturnType<Api["tools"]["previewImport"]>>;

interface Options extends Place {
  only?: string[];
  credential?: string[];
  header?: string[];
  baseUrl?: string;
  prefix?: string;
  replace?: boolean;
  yes?: boolean;
}

const MOST_FILE_BYTES = 64 * 2 ** 20;

export async function importTools(path: string, options: Options): Promise<number> {
  const input = {
    ...(await readSource(path)),
    operations: options.only,
    credentials: pairsOf(options.credential, "=", "--credential takes SCHEME=secret://NAME."),
    headers: pairsOf(options.header, ":", '--header takes "Name: value".'),
    base_url: options.baseUrl,
    prefix: options.prefix,
    replace: options.replace,
  };
  return withConnection(options, "start", async ({ api, stop }) => {
    const preview = await api.tools.previewImport(input);
    for (const line of previewLines(preview)) print(line);
    const tools = count(preview.tools.length, "tool");
    // With no tools the import stores nothing, and says why.
    if (!options.yes && preview.tools.length > 0 && !(await agrees(`Store ${tools}?`, stop))) {
      print("Nothing was stored. Choose operations with --only, and add --yes to store them.");
      return doneWith(preview);
    }
    const report = await api.tools.import(input);
    print(`Stored ${count(report.tools.length, "tool")}.`);
    return doneWith(report);
  });
}

async function agrees(message: string, signal: AbortSignal): Promise<boolean> {
  if (!canAsk()) return false;
  return (await (await import("@clack/prompts")).confirm({ message, initialValue: false, signal })) === true;
}

/** The message never quotes what was typed, since it may be a credential. */
function pairsOf(given: string[] | undefined, sign: string, usage: string) {
  const pairs = given?.map((text) => {
    const at = text.indexOf(sign);
    if (at < 1 || text.startsWith("secret://")) throw usageError(usage);
    return [text.slice(0, at).trim(), text.slice(at + 1).trim()] as const;
  });
  return pairs && Object.fromEntries(pairs);
}

function previewLines({ tools, destinations, security_schemes, skipped, warnings }: Preview): string[] {
  const width = Math.min(40, Math.max(...tools.map(({ name }) => name.length)));
  const section = (title: string, lines: string[]) =>
    lines.length > 0 ? [paint("bold", title), ...lines.map((line) => `  ${visibleLine(line)}`)] : [];
  const remarks = (list: Preview["skipped"]) => list.map(({ operation, reason }) => `${operation}: ${reason}`);
  return [
    ...section(
      "Tools",
      tools.map(({ name, side_effect, operation, exists, is_deprecated }) => {
        const marks = `${is_deprecated ? " (deprecated)" : ""}${exists ? " (exists)" : ""}`;
        return `${name.padEnd(width)}  ${side_effect.padEnd(5)}  ${operation}${marks}`;
      }),
    ),
    ...section("Skipped", remarks(skipped)),
    ...section("Warnings", remarks(warnings)),
    ...section(
      "Security schemes, for --credential",
      security_schemes.map(({ name, takes }) => `${name}: ${takes}`),
    ),
    ...section(
      "Servers",
      destinations.map(({ origin, secrets }) => `${origin} gets ${secrets.join(", ") || "no secret"}`),
    ),
  ];
}

/** The document, and the files that its references reach. A reference cannot read what is outside the folder. */
async function readSource(path: string): Promise<{ document: string; files: Record<string, string> }> {
  const given = await realpath(path).catch(() => Promise.reject(usageError(notFound(path))));
  const isFolder = (await stat(given)).isDirectory();
  const folder = isFolder ? given : dirname(given);
  const main = isFolder ? await mainIn(folder) : given;
  const texts = new Map<string, string>();
  const wanted = new Set([""]);
  for (const name of wanted) {
    const file = name ? await realpath(resolve(dirname(main), name)).catch(() => undefined) : main;
    // The import says which operations lack their file.
    if (!file || isAbsolute(name) || relative(folder, file).split(sep)[0] === "..") continue;
    if (name && !(await stat(file)).isFile()) continue;
    const text = await readText(file);
    try {
      const content = parseText(text);
      for (const { $ref } of referrersIn(content)) wanted.add(placeOf($ref, name).file);
      // Without its layout, a large document is far likelier to fit in one request.
      texts.set(name, stringifyJson(content));
    } catch (error) {
      if (!name) throw usageError(`${basename(file)}: ${messageOf(error)}`);
      texts.set(name, text);
    }
  }
  const { "": document = "", ...files } = Object.fromEntries(texts);
  return { document, files };
}

function notFound(path: string): string {
  const fix = /^https?:/i.test(path) ? " Download the document first." : "";
  return `There is no file or folder ${path}.${fix}`;
}

async function mainIn(folder: string): Promise<string> {
  const paths = (await readdir(folder, { recursive: true })).map((path) => path.replaceAll(sep, "/"));
  try {
    return join(folder, await mainDocumentIn(paths, (path) => readText(join(folder, path)).catch(() => "")));
  } catch (error) {
    throw usageError(messageOf(error));
  }
}

async function readText(file: string): Promise<string> {
  if ((await stat(file)).size > MOST_FILE_BYTES) throw usageError(`${file} is over ${MOST_FILE_BYTES / 2 ** 20} MiB.`);
  return decodeWholeText(await readFile(file), (cause, line) => usageError(`${file} (line ${line}) ${cause}`));
}
