// Compiles src/ to dist/, builds the console, and adds the files that the API's reference page and Python cells need.
import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, cpSync, mkdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildConsole } from "./build-console.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const { status } = spawnSync("npx --no-install tsc", { shell: true, stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);

mkdirSync("dist/assets", { recursive: true });
for (const file of ["swagger-ui.css", "swagger-ui-bundle.js", "LICENSE", "NOTICE"]) {
  copyFileSync(`node_modules/swagger-ui-dist/${file}`, `dist/assets/${file}`);
}
cpSync("src/sandbox/child/python", "dist/sandbox/child/python", {
  recursive: true,
  filter: (path) => !path.endsWith(".ts"),
});
chmodSync("dist/cli/main.js", 0o755);
await buildConsole();
