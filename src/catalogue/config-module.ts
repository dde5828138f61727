import { createRequire } from "node:module";
import { dirname, extname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";
import { messageOf } from "../domain/errors.js";
import { fileError, type Parsed } from "./config-error.js";
import { findSecrets, redactor } from "./secrets.js";

/** Runs a TypeScript or JavaScript config, and takes its default export. */
export async function readModule(text: string, file: string): Promise<Parsed> {
  const path = resolve(file);
  // The disk cache would leave a copy of the config, secrets included, in the shared temporary folder.
  const jiti = createJiti(path, { alias: aliasesFor(path), fsCache: false });
  let exported: { default?: unknown };
  try {
    const options = { filename: path, ext: extname(path).toLowerCase(), async: true };
    exported = Object(await jiti.evalModule(text, options));
  } catch (error) {
    const redact = redactor(findSecrets([], process.env));
    const cause = redact(messageOf(error)).replaceAll(/\s+/g, " ");
    throw fileError(file, `could not be loaded: ${cause}`, lineIn(path, error));
  }
  if (!("default" in exported)) throw fileError(file, 'has no default export. Write "export default { … }".');
  return { input: exported.default, lineOf: () => undefined };
}

/** Lets a config import this build, and Zod, from a folder where nothing is installed. */
function aliasesFor(path: string): Record<string, string> {
  const own = (name: string) => fileURLToPath(new URL(`../${name}${extname(import.meta.url)}`, import.meta.url));
  const aliases = { "onceover/testing": own("testing"), "onceover/client": own("client"), onceover: own("index") };
  if (createJiti(path, { fsCache: false }).esmResolve("zod", { try: true })) return aliases;
  return { ...aliases, zod: dirname(createRequire(import.meta.url).resolve("zod/package.json")) };
}

function lineIn(path: string, error: unknown): number | undefined {
  const [, after = ""] = (error instanceof Error ? (error.stack ?? "") : "").split(`${path}:`);
  return Number.parseInt(after, 10) || undefined;
}
