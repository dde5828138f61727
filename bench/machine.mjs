import { closeSync, fsyncSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from "node:fs";
import os from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { figure, medianAndRange } from "./report.mjs";

// Not the system's temporary folder, which may be in memory, where an fsync is free.
const DEFAULT_PARENT = fileURLToPath(new URL(".onceover", import.meta.url));

/** A new folder, removed when the process ends. */
export function scratchFolder(parent = DEFAULT_PARENT) {
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, "bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export const versionOf = (packageFolder) =>
  JSON.parse(readFileSync(new URL(`${packageFolder}/package.json`, import.meta.url), "utf8")).version;

function fsyncTimesMs(folder) {
  const file = openSync(join(folder, "fsync"), "w");
  const page = Buffer.alloc(4096, 1);
  const times = Array.from({ length: 200 }, () => {
    const startedAt = performance.now();
    writeSync(file, page);
    fsyncSync(file);
    return performance.now() - startedAt;
  });
  closeSync(file);
  return times;
}

export function describeMachine(folder) {
  const memory = `${figure(os.totalmem() / 2 ** 30, 1)} GiB`;
  return [
    `- Machine: ${os.cpus()[0]?.model}, ${os.availableParallelism()} cores, ${memory}, ${os.type()} ${os.arch()}`,
    `- Load average at the start: ${figure(os.loadavg()[0], 2)}`,
    `- Disk: ${medianAndRange(fsyncTimesMs(folder), 2)} ms to append 4 KiB and fsync`,
    `- Node ${process.versions.node}, Onceover ${versionOf("..")}`,
  ].join("\n");
}
