import { execSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join, posix } from "node:path";
import { parseSync } from "vite";
import { describe, expect, test } from "vitest";
import { PAGES, ROOT, read, readersFolder, save } from "../docs/pages.js";
import { tempFolder } from "../support/temp.js";

const PACKAGE = JSON.parse(read("package.json"));
const BUNDLE = readdirSync(join(ROOT, "dist/bundle")).map((name) => `dist/bundle/${name}`);
const SOURCES = BUNDLE.filter((file) => file.endsWith(".map")).flatMap((file) => JSON.parse(read(file)).sources);
const node = (cwd, ...args) => spawnSync(process.execPath, args, { cwd, encoding: "utf8" });

describe("the bundle", () => {
  const code = BUNDLE.filter((file) => file.endsWith(".js"));

  /** The packages that a file imports or requires. */
  function packagesOf(file) {
    const text = read(file);
    const { staticImports, dynamicImports } = parseSync(file, text).module;
    const names = [
      ...staticImports.map(({ moduleRequest }) => moduleRequest.value),
      ...dynamicImports.flatMap(
        ({ moduleRequest: { start, end } }) => /^"(.+)"$/.exec(text.slice(start, end))?.[1] ?? [],
      ),
      ...(text.match(/(?<=createRequire\(import\.meta\.url\)\(")[^"]+/g) ?? []),
    ];
    return names
      .filter((name) => !name.startsWith(".") && !isBuiltin(name))
      .map((name) => /^(@.+?\/)?[^/]+/.exec(name)[0]);
  }

  test("imports only packages that are declared as dependencies", () => {
    const imported = code.flatMap(packagesOf);
    expect(imported).toEqual(expect.arrayContaining(["hono", "zod", "@opentelemetry/api", "jiti", "pino"]));
    expect(imported.filter((name) => !(name in PACKAGE.dependencies))).toEqual([]);
  });

  test("names every dependency", () => {
    const text = code.map(read).join("\n");
    const isNamed = (name) => text.includes(`"${name}"`) || text.includes(`"${name}/`);
    expect(Object.keys(PACKAGE.dependencies).filter((name) => !isNamed(name))).toEqual([]);
  });

  test("holds no copy of another package", () => {
    expect(SOURCES).not.toEqual([]);
    expect(SOURCES.filter((path) => !path.startsWith("../../src/"))).toEqual([]);
  });

  test("gives stack traces that lead to the line of TypeScript", () => {
    const script = 'import { createOnceover } from "onceover"; await createOnceover({ agents: 7 });';
    const report = "process.on('uncaughtException', ({ stack }) => console.log(stack));";
    const { stdout } = node(readersFolder(), "--enable-source-maps", "--input-type=module", "--eval", report + script);
    const [, file, line] = /^ +at .*\((.+):(\d+):\d+\)$/m.exec(stdout);
    expect(file).toMatch(/[\\/]src[\\/].+\.ts$/);
    expect(readFileSync(file, "utf8").split("\n")[line - 1]).toMatch(/new \w*Error\(/);
  });
});

describe("the packed files", () => {
  /** Packs a copy, since `npm pack` in the checkout would rebuild dist/ under the other tests. */
  function pack(extras) {
    const cwd = tempFolder();
    const filter = (path) => !["node_modules", ".next", ".venv", ".mypy_cache"].includes(basename(path));
    for (const name of readdirSync(ROOT).filter((name) => !["dist", "test", ".git"].includes(name))) {
      cpSync(join(ROOT, name), join(cwd, name), { recursive: true, filter });
    }
    save(cwd, "package.json", JSON.stringify({ ...PACKAGE, scripts: {} }));
    for (const path of extras) save(cwd, path, "private");
    return JSON.parse(execSync("npm pack --dry-run --json", { cwd, encoding: "utf8" }))[0].files.map(
      ({ path }) => path,
    );
  }

  test("hold whatever the manual links to and the source maps name, and nothing that an example stored", () => {
    const stored = ["examples/triage/.onceover/api-key", "examples/triage/.env", "examples/nextjs/.next/trace"];
    stored.push("examples/python/__pycache__/shop.pyc", "python/src/onceover/__pycache__/_guard.pyc");
    const files = pack(stored);
    expect(files).toEqual(expect.arrayContaining(["python/pyproject.toml", "python/src/onceover/py.typed"]));
    const linked = PAGES.flatMap(({ path, links }) => [
      path,
      ...links.filter((link) => !/^(https:|#)/.test(link)).map((link) => posix.join(path, "..", link.split("#")[0])),
    ]);
    const mapped = SOURCES.map((path) => posix.join("dist/bundle", path));
    const isPacked = (path) => files.some((file) => file === path || file.startsWith(`${path}/`));
    expect([...linked, ...mapped].filter((path) => !isPacked(path))).toEqual([]);
    expect(stored.filter(isPacked)).toEqual([]);
  });
});

describe("init", () => {
  const init = (cwd) => node(cwd, join(ROOT, PACKAGE.bin.onceover), "init");

  test.each([
    ["in the project", readersFolder, "node_modules/onceover/"],
    ["elsewhere", tempFolder, ""],
  ])("writes an AGENTS.md that leads to the manual, installed %s", (_, makeFolder, start) => {
    const cwd = makeFolder();
    expect(init(cwd).stdout).toContain("Wrote AGENTS.md");
    const paths = readFileSync(join(cwd, "AGENTS.md"), "utf8").match(/(?<=^- `)[^`]+/gm);
    expect(paths.map((path) => path.startsWith(start) && existsSync(join(cwd, path)))).toEqual([true, true, true]);
  });

  test("leaves an AGENTS.md that exists, and says where the manual is", () => {
    const cwd = readersFolder();
    save(cwd, "AGENTS.md", "Mine");
    expect(init(cwd)).toMatchObject({ status: 0, stdout: expect.stringContaining("node_modules/onceover/docs/") });
    expect(readFileSync(join(cwd, "AGENTS.md"), "utf8")).toBe("Mine\n");
  });
});
