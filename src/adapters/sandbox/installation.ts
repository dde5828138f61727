import { createHash } from "node:crypto";
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { inPackage } from "../../lib/package.js";
import type { Files } from "./child/channel.js";
import type { Language } from "./sandbox.js";

/** Where an interpreter is installed, and what its process must be able to read. */
export interface Installation {
  entry: string;
  files: Files;
  readable: string[];
  /** Changes with the engine's version and with every byte of the prelude. */
  version: string;
}

const { resolve } = createRequire(import.meta.url);
const ROOT = fileURLToPath(inPackage(""));

function filesOf(language: Language): Files {
  if (language === "python") {
    const folder = dirname(resolve("pyodide/package.json"));
    const names = ["pyodide.js", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"];
    return Object.fromEntries(names.map((name) => [name, join(folder, name)]));
  }
  const extensions = ["url", "encoding", "headers", "crypto", "structured-clone"];
  return {
    quickjs: resolve("quickjs-wasi"),
    wasm: resolve("quickjs-wasi/quickjs.wasm"),
    sucrase: resolve("sucrase"),
    acorn: resolve("acorn"),
    inspect: resolve("node-inspect-extracted"),
    ...Object.fromEntries(extensions.map((name) => [name, resolve(`quickjs-wasi/${name}.so`)])),
  };
}

/** The outermost `node_modules` above a file, which holds its dependencies under any package manager. */
function packagesAround(file: string): string {
  const folders = file.split(sep);
  const depth = folders.indexOf("node_modules");
  return depth < 0 ? dirname(file) : folders.slice(0, depth + 1).join(sep);
}

export function findInstallation(language: Language): Installation {
  // Compiled even when this file is not, since plain Node runs it.
  const child = realpathSync(join(ROOT, "dist", "adapters", "sandbox", "child"));
  const files = filesOf(language);
  const prelude = createHash("sha256");
  for (const folder of [child, join(child, language)]) {
    const names = readdirSync(folder).filter((name) => /\.(js|py)$/.test(name));
    for (const name of names.sort()) prelude.update(readFileSync(join(folder, name)));
  }
  const engine = language === "python" ? "pyodide" : "quickjs-wasi";
  const { version } = JSON.parse(readFileSync(resolve(`${engine}/package.json`), "utf8"));
  const paths = new Set([child, join(child, "../../../package.json"), ...Object.values(files).map(packagesAround)]);
  return {
    entry: join(child, "main.js"),
    files,
    readable: [...paths].filter((path) => ![...paths].some((outer) => path.startsWith(outer + sep))),
    version: `${engine}-${version}-${prelude.digest("hex").slice(0, 12)}`,
  };
}
