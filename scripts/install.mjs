import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

/** Runs `npm ci` in a folder (a file URL), unless what is installed there is newer than its lock file. */
export function installIfStale(folder, flags = "") {
  const modifiedAt = (path) => statSync(new URL(path, folder), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // npm writes the two lock files a moment apart, in either order.
  if (modifiedAt("node_modules/.package-lock.json") + 2000 >= modifiedAt("package-lock.json")) return;
  const { status } = spawnSync(`npm ci --include=dev ${flags}`, { cwd: folder, shell: true, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}
