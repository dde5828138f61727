// Installs Onceover as a user would, in an empty folder, and tries it. It needs the registry, and takes minutes.
// Usage: node scripts/check-package.mjs [tarball] [git]. The git install takes the last commit, not the working tree.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const read = (...path) => readFileSync(join(...path), "utf8");
const { devDependencies } = JSON.parse(read(ROOT, "package.json"));

const MOST_TARBALL_BYTES = 4_500_000;
const WRITTEN = /^(package\.json|README\.md|CHANGELOG\.md|LICENSE|(src|docs|examples|python)\/.+)$/;
const BUILT = /^dist\/((bundle|console|assets|adapters\/sandbox\/child)\/.+|.+\.d\.ts)$/;

// Without what `npm run` adds, which leads back to the checkout, or the developer's own server.
const isInherited = (name) => !/^(ONCEOVER_|npm_(package|lifecycle|config_local_prefix))/.test(name);
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => isInherited(name)));

const runIn = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

/** Each gives what to hand to `npm install`. */
const SOURCES = {
  tarball(folder) {
    const [{ filename, size }] = JSON.parse(runIn(ROOT, "npm", "pack", "--json", "--pack-destination", folder));
    console.log(`  ${filename} has ${size} bytes`);
    assert(size < MOST_TARBALL_BYTES, `The tarball has grown past ${MOST_TARBALL_BYTES} bytes.`);
    return `./${filename}`;
  },
  git: () => `git+${pathToFileURL(ROOT)}#${runIn(ROOT, "git", "rev-parse", "HEAD").trim()}`,
};

function holdsOnlyWhatIsUsed(folder) {
  const installed = join(folder, "node_modules/onceover");
  const files = readdirSync(installed, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(installed.length + 1))
    .filter((file) => !file.startsWith("node_modules/"));
  const hasSource = (file) => existsSync(join(ROOT, file.replace(/^dist/, "src").replace(/\.d\.ts$/, ".ts")));
  const isStray = (file) =>
    !(WRITTEN.test(file) || BUILT.test(file)) ||
    (/^dist.*\.d\.ts$/.test(file) && !hasSource(file)) ||
    read(installed, file).includes(ROOT);
  assert.deepEqual(files.filter(isStray), []);
}

const binIn = (folder, name) => join(folder, "node_modules/.bin", name);
const onceover = (folder, ...args) => JSON.parse(runIn(folder, binIn(folder, "onceover"), ...args, "--json"));

async function servesTheMainJob(folder) {
  onceover(folder, "init");
  const manual = read(folder, "AGENTS.md").match(/node_modules[^`]+/g) ?? [];
  assert(manual.length > 0 && manual.every((path) => existsSync(join(folder, path))), "AGENTS.md leads nowhere.");
  const options = { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] };
  const server = spawn(binIn(folder, "onceover"), ["serve", "--port", "0", "--json"], options);
  const ended = once(server, "close");
  try {
    const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    const { url, key_file } = JSON.parse(line);
    await approvesOnce(folder, url, read(key_file).trim());
    await servesPages(url);
    guardsPython(folder, url, read(key_file).trim());
  } finally {
    server.kill();
  }
  assert.deepEqual(await ended, [0, null]);
}

async function approvesOnce(folder, url, key) {
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const post = (path, body) =>
    fetch(`${url}/v1${path}?wait=60`, { method: "POST", headers, body: JSON.stringify(body) });
  const run = await (await post("/runs", { agent: "assistant", input: "Buy milk" })).json();
  assert.equal(run.status, "waiting");
  assert(!existsSync(join(folder, "notes.txt")), "The note was written before it was approved.");

  const approve = () => post(`/approvals/${run.waiting_on[0].id}/decision`, { decision: "approve" });
  assert.deepEqual([(await approve()).status, (await approve()).status], [200, 409]);
  assert.equal(onceover(folder, "show", run.id).status, "done");
  assert.equal(read(folder, "notes.txt"), "Buy milk\n");
}

/** The Python package, installed by its path into an empty environment, which has no framework and no Pydantic. */
function guardsPython(folder, url, key) {
  runIn(folder, "python3", "-m", "venv", "venv");
  const python = join(folder, "venv/bin/python");
  runIn(folder, python, "-m", "pip", "install", "--quiet", "./node_modules/onceover/python");
  const program = `import importlib.resources, sys
from onceover import Guard, GuardError
assert importlib.resources.files("onceover").joinpath("py.typed").is_file()
@Guard(url=sys.argv[1], api_key=sys.argv[2], app="billing").tool(wait_seconds=0)
def refund(amount: int) -> str: return f"Refunded {amount}."
try: print(refund(40))
except GuardError as error: print(error.call["approval_id"])`;
  const refund = () => runIn(folder, python, "-c", program, url, key).trim();
  onceover(folder, "approve", refund(), "--no-wait");
  assert.equal(refund(), "Refunded 40.");
}

async function servesPages(url) {
  for (const page of [`${url}/`, `${url}/docs`]) {
    const html = await (await fetch(page)).text();
    const parts = html.match(/(?<=(src|href)=")[^"]+\.(js|css)(?=")/g) ?? [];
    assert(parts.length >= 2, `${page} lacks its script or its styles.`);
    for (const part of parts) {
      const response = await fetch(new URL(part, page));
      assert(response.ok && (await response.text()).length > 0, `${part} is not served.`);
    }
  }
}

function runsCells(folder) {
  const cells = {
    "mean.py": "import statistics\nprint(statistics.mean([41, 43]))",
    "sum.ts": "const half: number = 21;\ntext(half * 2);",
  };
  for (const [file, code] of Object.entries(cells)) {
    writeFileSync(join(folder, file), code);
    assert.equal(onceover(folder, "run", file).output.content[0].text.trim(), "42");
  }
}

/** A TypeScript config, which imports the package, with a TypeScript plugin and a CEL rule. */
function runsPlugins(folder) {
  onceover(folder, "init", "--plugin");
  const config = `import { defineConfig } from "onceover";
    const id: string = "plugin:local/starter/loop";
    export default defineConfig({
      plugins: ["./plugins"],
      agents: { own: { runner: { id }, runner_config: { [id]: { model: "fake:Hello." } } } },
      policy: { rules: [{ when: "args.amount > 1", then: "deny" }] },
    });`;
  writeFileSync(join(folder, "plugged.ts"), config);
  assert.equal(onceover(folder, "run", "Hi", "--config", "plugged.ts").answer, "Hello.");
}

/** Every listed export, and the use of them that the tests check in the checkout. */
function compiles(folder) {
  const listed = [...read(ROOT, "test/package/public-names.txt").matchAll(/^export (\S+) (type|value) (\w+)/gm)];
  assert(listed.length > 0);
  const lines = listed.map(
    ([, entry, kind, name], at) =>
      `export ${kind === "type" ? "type" : ""} { ${name} as ${name}${at} } from "${entry}";`,
  );
  writeFileSync(join(folder, "every.ts"), lines.join("\n"));
  writeFileSync(join(folder, "api.ts"), read(ROOT, "test/api/types/usage.ts"));
  writeFileSync(
    join(folder, "config.ts"),
    read(ROOT, "test/config/types/usage.ts").replaceAll(/"\.\.\/.*"/g, '"onceover"'),
  );
  const strict = { strict: true, skipLibCheck: false, verbatimModuleSyntax: true, outDir: "out" };
  const compilerOptions = { ...strict, module: "NodeNext", target: "ES2023", lib: ["ES2023"], types: ["node"] };
  const files = ["every.ts", "api.ts", "config.ts", "plugged.ts", "plugins/starter/main.ts"];
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  execFileSync(binIn(folder, "tsc"), { cwd: folder, env, stdio: "inherit" });
  runIn(folder, "node", "out/every.js");
  assert.match(runIn(folder, "node", "out/api.js"), /\ndone\n$/);
}

const asked = process.argv.slice(2);
for (const source of asked.length > 0 ? asked : Object.keys(SOURCES)) {
  assert(Object.hasOwn(SOURCES, source), `Expected ${Object.keys(SOURCES).join(" or ")}, not "${source}".`);
  const folder = mkdtempSync(join(tmpdir(), "onceover-package-"));
  console.log(`From ${source}, on Node ${process.version}, in ${folder}, which is kept if a check fails:`);
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const tools = ["typescript", "@types/node"].map((name) => `${name}@${devDependencies[name]}`);
  runIn(folder, "npm", "install", "--engine-strict", "--no-audit", "--no-fund", SOURCES[source](folder), ...tools);
  for (const check of [holdsOnlyWhatIsUsed, servesTheMainJob, runsCells, runsPlugins, compiles]) {
    await check(folder);
    console.log(`  ${check.name}: ok`);
  }
  rmSync(folder, { recursive: true });
}
