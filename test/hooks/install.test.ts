import { chmodSync, existsSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { quickProject } from "../support/quick-cli.js";
import { launch } from "../support/server.js";
import { sessionOf, startHooked } from "./session.js";

const INSTALL = ["hook", "install", "claude-code"];
const LINT = { type: "command", command: "npm run lint" };

function withSettings(saved: string | Uint8Array) {
  const project = quickProject();
  project.touch("settings.json", saved);
  const run = (verb: string, ...flags: string[]) =>
    project.json(["hook", verb, "claude-code", "--file", "settings.json", ...flags]);
  return { ...project, run, text: () => readFileSync(project.path("settings.json"), "utf8") };
}

test.each([
  ["claude-code", ".claude/settings.local.json"],
  ["codex", ".codex/hooks.json"],
])("the command that is installed for %s works from any folder, and blocks if it breaks", async (app, file) => {
  const hooked = await startHooked();
  expect(await hooked.project.json(["hook", "install", app])).toMatchObject({
    file: hooked.project.path(file),
    exit: 0,
  });
  const { hooks } = JSON.parse(readFileSync(hooked.project.path(file), "utf8"));
  const session = sessionOf(hooked, app);
  async function fire(event: string, fields: object, env = {}) {
    const running = launch("sh", ["-c", hooks[event][0].hooks[0].command], {
      cwd: "/",
      env: { ...session.env, ...env },
    });
    running.child.stdin.end(session.eventOf(event, fields));
    return [await running.ended, running.stdout, running.stderr];
  }
  const { fields } = session.use("Bash", { command: "npm test" });
  expect(await fire("PreToolUse", fields)).toEqual([0, "{}\n", ""]);
  expect(await fire("PostToolUse", fields)).toEqual([0, "{}\n", ""]);
  expect(await session.statuses()).toEqual(["succeeded"]);

  const broken = { NODE_OPTIONS: "--no-such-option" };
  expect(await fire("PreToolUse", fields, broken)).toEqual([2, "", expect.stringContaining("the call was not made")]);
  expect((await fire("Stop", {}, broken))[0]).toBe(1);
});

test("it keeps what is there, changes nothing the second time, and can be undone", async () => {
  const saved = `{\r\n\t// Mine.\r\n\t"permissions": { "deny": ["Bash(rm *)"] },\r\n\t"big": 12345678901234567890,\r\n\t"hooks": {\r\n\t\t"PreToolUse": [{ "matcher": "Edit", "hooks": [${JSON.stringify(LINT)}] }],\r\n\t},\r\n}\r\n`;
  const { run, text } = withSettings(`\ufeff${saved}`);
  expect(await run("install")).toMatchObject({ is_changed: true });
  const installed = text();
  for (const kept of ["\t// Mine.\r\n", '{ "deny": ["Bash(rm *)"] }', "12345678901234567890"]) {
    expect(installed).toContain(kept);
  }
  expect(installed).not.toMatch(/[^\r]\n|^ /m);
  expect(parse(installed).hooks.PreToolUse).toMatchObject([
    { matcher: "Edit", hooks: [LINT] },
    { hooks: [{ timeout: 600, onFailure: "block" }] },
  ]);
  expect([await run("install"), text()]).toMatchObject([{ is_changed: false }, installed]);

  await run("install", "--wait", "3600", "--url", "https://onceover.test/it's");
  const [, ours, ...more] = parse(text()).hooks.PreToolUse;
  expect([ours.hooks[0].timeout, more]).toEqual([3660, []]);
  expect(ours.hooks[0].command).toContain(`--url 'https://onceover.test/it'\\''s' --wait 3600`);
  await run("uninstall");
  expect(parse(text())).toEqual(parse(saved));
});

test("a hook that was typed by hand is replaced, and its neighbour stays", async () => {
  const typed = { type: "command", command: "npx onceover hook claude-code" };
  const { run, text } = withSettings(
    JSON.stringify({ hooks: { PreToolUse: [{ matcher: "Bash", hooks: [typed, LINT] }] } }),
  );
  await run("install");
  expect(JSON.parse(text()).hooks.PreToolUse).toEqual([
    { matcher: "Bash", hooks: [LINT] },
    { hooks: [expect.anything()] },
  ]);
});

test.each([
  ["an empty file", " \n"],
  ["null hooks", '{"hooks": null}'],
  ["a null event", '{"hooks": {"Stop": null}}'],
  ["UTF-16", Buffer.from('\ufeff{"model": "é"}', "utf16le")],
])("it takes %s", async (_, saved) => {
  const { run, text } = withSettings(saved);
  await run("install");
  expect(JSON.parse(text()).hooks).toMatchObject({ PreToolUse: [{}], Stop: [{}] });
  await run("uninstall");
  expect(JSON.parse(text()).hooks).toEqual({});
});

test.each([
  ['{\n"model": ', /line 2/],
  ["[]", /expected an object/],
  ['{"hooks": []}', /"hooks" must be an object/],
  ['{"hooks": {"Stop": {}}}', /"Stop" must be a list/],
  ['{"hooks": {},\n"hooks": {}}', /duplicate key/],
  ['{"disableAllHooks": true}', /would turn the hooks off/],
])("it leaves %j alone, and says why", async (saved, message) => {
  const { run, text } = withSettings(saved);
  expect(await run("install")).toMatchObject({ exit: 2, error: { message: expect.stringMatching(message) } });
  expect(text()).toBe(saved);
});

test("--user follows a link, and keeps the file's mode", async () => {
  const { json, path, folder, text } = withSettings("{}");
  chmodSync(path("settings.json"), 0o600);
  mkdirSync(path(".claude"));
  symlinkSync(path("settings.json"), path(".claude/settings.json"));
  await json([...INSTALL, "--user"], { env: { HOME: folder, CLAUDE_CONFIG_DIR: "" } });
  expect(lstatSync(path(".claude/settings.json")).isSymbolicLink()).toBe(true);
  expect([statSync(path("settings.json")).mode & 0o777, text()]).toEqual([
    0o600,
    expect.stringContaining("PreToolUse"),
  ]);
});

test("a key is never written", async () => {
  const { json, path } = quickProject();
  expect(await json([...INSTALL, "--api-key", "ook_secret"])).toMatchObject({ exit: 2 });
  expect(existsSync(path(".claude"))).toBe(false);
  const { file } = await json(INSTALL, { env: { ONCEOVER_URL: "https://a.test", ONCEOVER_API_KEY: "ook_secret" } });
  expect(readFileSync(file, "utf8")).toContain("--url https://a.test");
  expect(readFileSync(file, "utf8")).not.toContain("ook_secret");
});
