// Follows a page as its reader would: saves its files, makes its edits, types its commands and compares what they print.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "shell-quote";
import { expect } from "vitest";
import { openPage, see } from "../support/browser.js";
import { CLI, launch } from "../support/server.js";
import { readersFolder, save } from "./pages.js";

const CONFIG = "onceover.config.mjs";
const SHOWN_ORIGIN = "http://127.0.0.1:4680";

function patternOf(shown) {
  const literal = shown.trimEnd().replaceAll(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll(/^…$\n?/gm, "…").replaceAll("…", "[^]*")}\n?$`);
}

function applyDiff(text, diff) {
  const sideWithout = (sign) =>
    diff
      .split("\n")
      .filter((line) => !line.startsWith(sign))
      .map((line) => line.slice(1))
      .join("\n");
  expect(text).toContain(sideWithout("+"));
  return text.replace(sideWithout("+"), () => sideWithout("-"));
}

async function approveInConsole(server) {
  const page = await openPage(/Setup +(\S+)/.exec(server.stdout)[1]);
  await page.getByLabel("Email").fill("finance@example.com");
  await page.getByLabel("Password").fill("a long password");
  await page.getByRole("button", { name: "Make account" }).click();
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await see(page.getByText("Approved by you"));
  await expect.poll(() => server.stderr).toContain("A run ended");
  await page.close();
  server.child.kill("SIGINT");
  expect(await server.ended).toBe(0);
}

export async function walk({ blocks }) {
  const cwd = readersFolder();
  let printed = "";
  let server: ReturnType<typeof launch>;

  /** A shortened id stands for the last of its kind that was printed. */
  const inFull = (word) =>
    word.endsWith("_…") ? printed.match(new RegExp(`${word.slice(0, -1)}\\w+`, "g")).at(-1) : word;

  async function type(line, shown) {
    const [program, ...words] = parse(line).map(inFull);
    if (words[1] === "serve") {
      server = launch(process.execPath, [CLI, ...words.slice(1), "--port", "0"], { cwd });
      const banner = () => server.stdout.replaceAll(/http:\/\/127\.0\.0\.1:\d+/g, SHOWN_ORIGIN);
      return expect.poll(banner, { message: line }).toMatch(patternOf(`${shown}…`));
    }
    const running =
      words[0] === "onceover"
        ? launch(process.execPath, [CLI, ...words.slice(1)], { cwd })
        : launch(program, words, { cwd });
    running.child.stdin.end();
    await running.ended;
    printed += running.stdout;
    expect(running.stdout, `${line}\n${running.stderr}`).toMatch(patternOf(shown));
  }

  for (const { language, text, file, mark } of blocks) {
    if (mark === "test: approve in the console") await approveInConsole(server);
    if (file) save(cwd, file, text);
    if (language === "diff") save(cwd, CONFIG, applyDiff(readFileSync(join(cwd, CONFIG), "utf8"), text));
    if (language !== "console") continue;
    for (const step of text.split(/^\$ /m).slice(1)) {
      const [line, ...shown] = step.trimEnd().split("\n");
      await type(line, shown.join("\n"));
    }
  }
}
