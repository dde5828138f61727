// npm run local-model -- ARGUMENTS_OF_LLAMA_SERVER. An agent on a real model proposes a write, pauses, and finishes
// after the approval. Each step is a process of the built command line.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const given = process.argv.slice(2);
if (given.length === 0 || spawnSync("llama-server", ["--version"]).error) {
  console.error("Put llama-server on the PATH (conda-forge's llama.cpp has it), and name a model:");
  console.error("  npm run local-model -- --model FILE.gguf");
  process.exit(2);
}

const root = new URL("../../../", import.meta.url);
const cli = fileURLToPath(new URL(JSON.parse(readFileSync(new URL("package.json", root), "utf8")).bin.onceover, root));
const folder = mkdtempSync(join(tmpdir(), "onceover-local-"));
const notes = join(folder, "notes.txt");

const finder = createServer().listen(0, "127.0.0.1");
await once(finder, "listening");
const { port } = finder.address();
await once(finder.close(), "close");

writeFileSync(
  join(folder, "onceover.config.mjs"),
  `import { appendFile } from "node:fs/promises";
export default {
  providers: { local: { type: "openai-compatible", base_url: "http://127.0.0.1:${port}/v1" } },
  agents: { clerk: { model: "local:model", tools: ["save_note"], max_steps: 4, model_params: { temperature: 0, max_output_tokens: 500 } } },
  tools: [{
    name: "save_note",
    description: "Save a note.",
    input_schema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
    side_effect: "write",
    execute: ({ text }) => appendFile(${JSON.stringify(notes)}, text + "\\n").then(() => "Saved."),
  }],
  policy: { write_policy: "confirm_all_writes" },
};`,
);

function onceover(...args) {
  const { stdout, stderr } = spawnSync(process.execPath, [cli, ...args, "--json"], { cwd: folder, encoding: "utf8" });
  assert(stdout, stderr);
  return JSON.parse(stdout);
}

const settings = [
  "--host",
  "127.0.0.1",
  "--port",
  port,
  "--jinja",
  "--ctx-size",
  2048,
  "--threads",
  1,
  "--parallel",
  1,
];
const server = spawn("llama-server", [...settings.map(String), ...given], { stdio: ["ignore", "ignore", "pipe"] });
let log = "";
server.stderr.on("data", (chunk) => {
  log = (log + chunk).slice(-2000);
});
try {
  while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => ({}))).ok) {
    assert(server.exitCode === null && server.signalCode === null, `llama-server has stopped:\n${log}`);
    await sleep(250);
  }
  assert.deepEqual(onceover("check", "--models").models, [{ model: "local:model", ok: true, problem: null }]);
  console.log("check --models: the model called a tool.");

  const paused = onceover("run", "clerk", 'Call the tool save_note with the text "Buy milk".');
  assert.equal(paused.status, "waiting", JSON.stringify(paused));
  assert(!existsSync(notes), "The write was made before the approval.");
  const [{ id, tool, args }] = onceover("inbox").approvals;
  console.log(`Paused on ${tool} ${JSON.stringify(args)}.`);

  onceover("approve", id);
  const [done] = onceover("runs").runs;
  assert.equal(done.status, "done", JSON.stringify(done));
  assert.equal(readFileSync(notes, "utf8"), `${args.text}\n`);
  console.log(`Wrote once, and answered ${JSON.stringify(done.answer)}. Usage: ${JSON.stringify(done.usage)}`);
} finally {
  server.kill();
  rmSync(folder, { recursive: true, force: true });
}
