import { spawnSync } from "node:child_process";
import { installIfStale } from "../scripts/install.mjs";

const here = new URL(".", import.meta.url);

function sqliteLoads() {
  const script = 'require("better-sqlite3")(":memory:")';
  return spawnSync(process.execPath, ["--input-type=commonjs", "-e", script], { cwd: here }).status === 0;
}

export function installPeers() {
  console.error("Checking the peers in bench/. Installing them compiles SQLite, which takes a few minutes.");
  installIfStale(here);
  if (sqliteLoads()) return;
  // It was installed with scripts off, or for another version of Node.
  spawnSync("npm rebuild better-sqlite3", { cwd: here, shell: true, stdio: "inherit" });
  if (sqliteLoads()) return;
  console.error("better-sqlite3 did not build. Install Python, make and a C++ compiler, and allow install scripts.");
  process.exit(1);
}
