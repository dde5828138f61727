import { existsSync } from "node:fs";
import { posix } from "node:path";
import { parse } from "shell-quote";
import { describe, expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.js";
import { DEFAULT_LIMITS } from "../../src/core/model/limits.js";
import { noBrowser } from "../support/browser.js";
import { launch } from "../support/server.js";
import { checkData, checkModule } from "./files.js";
import { PAGES, ROOT, read, readersFolder, save } from "./pages.js";
import { walk } from "./walk.js";

/** Blocks that need more than this file has, such as a real client, and the tests that take them from their page. */
const CHECKED_BY = {
  "README.md diff": "test/guard/examples.test.ts",
  "docs/frameworks.md diff": "test/guard/examples.test.ts",
  "docs/chat.md js": "test/chat/guide.ts",
  "docs/code-mode.md python": "test/code-mode/example.test.ts",
  "docs/embedding.md ts": "test/embedding/guide.test.ts",
  "docs/python.md python": "python/tests/test_manual.py",
  "docs/gateway.md json": "test/gateway/processes.ts",
};

const TUTORIAL = "docs/tutorial.md";

const isWalked = (path) => PAGES.some((page) => page.path === path && page.blocks.some(isSession));
const isSession = ({ language }) => language === "console";

function kindOf({ page, language, text, mark, file }) {
  if (mark.startsWith("unchecked: ") || language === "text" || CHECKED_BY[`${page} ${language}`]) return "exempt";
  if (["yaml", "yml", "json"].includes(language)) return "data";
  if (isWalked(page) && (file || ["console", "diff"].includes(language))) return "step";
  if (["js", "ts"].includes(language) && text.includes("export default")) return "module";
  return { js: "program", sh: "shell" }[language] ?? "unknown";
}

const BLOCKS = PAGES.flatMap(({ blocks }) => blocks);
const blocksOf = (kind) => BLOCKS.filter((block) => kindOf(block) === kind);

test("every block is checked, or says why not", () => {
  expect(blocksOf("unknown").map(({ place }) => place)).toEqual([]);
  for (const [key, file] of Object.entries(CHECKED_BY)) expect(read(file)).toContain(key.split(" ")[0]);
});

test("the reference is up to date", async () => {
  const running = launch(process.execPath, ["scripts/reference/main.mjs", "--check"], { cwd: ROOT });
  expect([await running.ended, running.stderr]).toEqual([0, ""]);
});

test.skipIf(noBrowser)("the tutorial works, step by step", () => walk(PAGES.find(({ path }) => path === TUTORIAL)));

test.each(PAGES.filter(({ path }) => isWalked(path) && path !== TUTORIAL))("the steps of $path work", walk);

test.each(blocksOf("program"))("$place prints what its comments say", async ({ text }) => {
  const cwd = readersFolder();
  save(cwd, "desk.mjs", read("test/docs/desk.mjs"));
  const withDesk = `import { onceover } from "./desk.mjs";\n${text}\nawait onceover.close();`;
  save(cwd, "main.mjs", text.includes("createOnceover") ? text : withDesk);
  const running = launch(process.execPath, ["main.mjs"], { cwd });
  const promised = [...text.matchAll(/console\.log.* \/\/ (.*)$/gm)].map(([, line]) => `${line}\n`);
  expect([await running.ended, running.stderr, running.stdout]).toEqual([0, "", promised.join("")]);
});

test.each(blocksOf("module"))("$place is a valid config", (block) => expect(checkModule(block)).resolves.toBeDefined());

test.each(blocksOf("data"))("$place is valid", (block) => expect(checkData(block)).resolves.toBeDefined());

/** Why the real parser refuses these words, if it does. No command is carried out. */
async function refusalOf(words) {
  const program = buildProgram();
  function disarm(command) {
    // A command may have both subcommands and an action of its own.
    if (command._actionHandler) command.action(() => {});
    command.commands.forEach(disarm);
  }
  disarm(program);
  return program.parseAsync(words, { from: "user" }).then(
    () => undefined,
    (error) => error,
  );
}

function wordsAfter(pattern, lines) {
  return lines.flatMap((line) => {
    const [, rest] = pattern.exec(line) ?? [];
    if (rest === undefined) return [];
    const parts = parse(rest, (name) => `$${name}`).map((part) => part.pattern ?? part);
    const end = parts.findIndex((part) => typeof part !== "string");
    return [end < 0 ? parts : parts.slice(0, end)];
  });
}

describe("every page", () => {
  const linesOf = ({ blocks }) =>
    blocks.filter((one) => kindOf(one) === "shell").flatMap(({ text }) => text.split("\n"));
  const faultsIn = async (find) =>
    (await Promise.all(PAGES.map(async (page) => (await find(page)).map((fault) => `${page.path}: ${fault}`)))).flat();

  test("has commands that the command line accepts", async () => {
    const ONCEOVER = /^(?:\w+=\S+ )*(?:npx )?onceover (.+)/;
    const refusalsOf = (lines) => Promise.all(wordsAfter(ONCEOVER, lines).map(refusalOf));
    const faults = await faultsIn(async (page) => {
      // A sentence may name a command without its arguments.
      const inProse = (await refusalsOf(page.spans)).filter((error) => !/missing/i.test(error?.code));
      return [...(await refusalsOf(linesOf(page))), ...inProse].filter(Boolean);
    });
    expect(faults).toEqual([]);
  });

  test("names only scripts and limits that exist", async () => {
    const { scripts } = JSON.parse(read("package.json"));
    const faults = await faultsIn((page) => [
      ...wordsAfter(/^npm run (.+)/, [...linesOf(page), ...page.spans]).filter(([name]) => !(name in scripts)),
      ...wordsAfter(/^limits\.(\w+)$/, page.spans).filter(([name]) => !(name in DEFAULT_LIMITS)),
    ]);
    expect(faults).toEqual([]);
  });

  test("has links that lead somewhere", async () => {
    const leadsSomewhere = (from, link) => {
      const [to, anchor] = link.split("#");
      const path = to ? posix.join(posix.dirname(from), to) : from;
      return anchor ? PAGES.find((page) => page.path === path)?.anchors.includes(anchor) : existsSync(ROOT + path);
    };
    const isBroken = (from) => (link) => !link.startsWith("https://") && !leadsSomewhere(from, link);
    expect(await faultsIn(({ path, links }) => links.filter(isBroken(path)))).toEqual([]);
  });

  test("is linked from the README", () => {
    const [readme, ...manual] = PAGES;
    expect(manual.map(({ path }) => path).filter((path) => !readme.links.includes(path))).toEqual([]);
  });
});
