import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { denial, sessionOf, startHooked } from "./session.js";

let hooked: Awaited<ReturnType<typeof startHooked>>;
beforeAll(async () => {
  hooked = await startHooked();
});

const APPROVE = { decision: "approve" };
const PUSH = { command: "git push", description: "Publish the fix" };
const RAN = { stdout: "done", stderr: "", interrupted: false, isImage: false };
const REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected.";

describe.each(["claude-code", "codex"])("%s", (app) => {
  test("a rule's allow leaves the agent's own rules to decide, and only an after-event makes it a success", async () => {
    const session = sessionOf(hooked, app);
    const use = session.use("Bash", { command: "npm test" });
    expect(await use.before()).toEqual({});
    expect(await session.statuses()).toEqual(["dispatched"]);
    await use.after(RAN);
    expect(await session.calls()).toMatchObject([{ tool: `${app}.Bash`, status: "succeeded", result: RAN }]);
    expect(readdirSync(join(session.home, ".onceover-hooks"))).toEqual([]);
    expect(await use.before()).toEqual(denial(/not made again/));
    expect(await session.use("Bash", { command: "npm test" }).before()).toEqual({});
  });

  test("a denial, a rejection and an answer block the call, and tell the model why", async () => {
    const session = sessionOf(hooked, app);
    expect(await session.use("Bash", { command: "sudo reboot" }).before()).toEqual(denial(/denied/));
    for (const decision of [
      { decision: "reject", comment: "Not on Friday." },
      { decision: "respond", value: "Not on Friday." },
    ]) {
      await session.use("Bash", PUSH).before();
      await session.decide(decision);
      expect(await session.use("Bash", PUSH).before()).toEqual(denial(/Not on Friday/));
    }
  });

  test("a wait that runs out denies, and the retry joins its question", async () => {
    const session = sessionOf(hooked, app);
    expect(await session.use("Bash", PUSH).before(["--wait", "1"])).toEqual(denial(/still waits.*same call again/));
    expect(await session.use("Bash", { ...PUSH, description: "Retry" }).before()).toEqual(denial(/still waits/));
    expect(await session.question()).toMatchObject({
      why: "Publish the fix",
      preview: `Run in ${session.home}:\ngit push`,
    });
    await session.decide(APPROVE);
    const retry = session.use("Bash", { ...PUSH, description: "Try once more" });
    expect(await retry.before()).toEqual(app === "codex" ? {} : { permissionDecision: "allow" });
    await retry.after(RAN);
    expect(await session.use("Bash", PUSH).before()).toEqual(denial(/still waits/));
    expect(await session.statuses()).toEqual(["succeeded", "pending"]);
  });

  test("a waiting hook runs the edited input", async () => {
    const session = sessionOf(hooked, app);
    const use = session.use("Bash", { command: "git push" });
    const { verdict } = use.start();
    await expect(session.decide({ decision: "edit", args: { cmd: "ls" } })).rejects.toThrow(/command/);
    const args = { command: "git push --dry-run" };
    await session.decide({ decision: "edit", args });
    expect(await verdict).toMatchObject({ permissionDecision: "allow", updatedInput: args });
    await use.after(RAN, { tool_input: args });
    expect(await session.calls()).toMatchObject([{ status: "succeeded", args }]);
  });

  test("an unknown tool is a write, whatever it is called", async () => {
    const session = sessionOf(hooked, app);
    for (const name of ["mcp__files__read_file", "constructor"]) {
      expect(await session.use(name, {}).before()).toEqual(denial(/still waits/));
    }
  });

  test("a call that the turn ends without is uncertain, until a late event settles it", async () => {
    const session = sessionOf(hooked, app);
    const use = session.use("Bash", { command: "npm start" });
    await use.before();
    await session.send("UserPromptSubmit", { prompt: "And then?" });
    expect(await session.statuses()).toEqual(["dispatched"]);
    await session.send("Stop");
    await expect.poll(session.statuses).toEqual(["uncertain"]);
    await use.after(RAN);
    expect(await session.statuses()).toEqual(["succeeded"]);
  });
});

describe("reads in Claude Code", () => {
  test("one with a URL goes through after a result, since the user may have given that URL", async () => {
    const session = sessionOf(hooked);
    const test = session.use("Bash", { command: "npm test" });
    await test.before();
    await test.after(RAN);
    const url = "https://docs.example/api";
    expect(await session.use("WebFetch", { url, prompt: "Sum it up." }).before()).toEqual({});
    expect(await session.use("Grep", { pattern: url }).before()).toEqual({});
  });

  test("a rule sees that a file was read, though not what was in it", async () => {
    const session = sessionOf(hooked);
    const search = () => session.use("WebSearch", { query: "keys" }).before();
    expect(await search()).toEqual({});
    const read = session.use("Read", { file_path: "/app/keys" });
    await read.before();
    await read.after({ file: { content: "hunter2" } });
    expect(await search()).toEqual(denial(/denied/));
    expect(JSON.stringify(await session.calls())).not.toContain("hunter2");
  });
});

describe("approvals in Claude Code", () => {
  test("an approval is for its own folder", async () => {
    const session = sessionOf(hooked);
    await session.use("Bash", PUSH).before();
    await session.decide(APPROVE);
    expect(await session.use("Bash", PUSH, { cwd: "/elsewhere" }).before()).toEqual(denial(/still waits/));
  });

  test("a grant does not skip the prompt", async () => {
    const session = sessionOf(hooked);
    await session.use("Bash", PUSH).before();
    await session.decide({ ...APPROVE, grant: { calls: 5 } });
    expect(await session.use("Bash", { command: "git status" }).before()).toEqual({});
  });

  test.each(["plan", "dontAsk"])("in %s mode, an approval does not lift the mode", async (permission_mode) => {
    const session = sessionOf(hooked);
    const before = (command: string) => session.use("Bash", { command }, { permission_mode }).before();
    await before("make");
    await session.decide(APPROVE);
    expect(await before("make")).toEqual({});
    await before("make all");
    await session.decide({ decision: "edit", args: { command: "make one" } });
    expect(await before("make all")).toMatchObject({
      permissionDecision: "ask",
      updatedInput: { command: "make one" },
    });
  });

  test("two copies of the hook ask once, and both let the call through", async () => {
    const session = sessionOf(hooked);
    const use = session.use("Bash", PUSH);
    const twins = [use.start(), use.start()];
    await session.decide(APPROVE);
    for (const { verdict } of twins) expect(await verdict).toMatchObject({ permissionDecision: "allow" });
    expect(await session.statuses()).toEqual(["dispatched"]);
  });

  test("Edit and Write show a diff, and a file that changes meanwhile asks again", async () => {
    const session = sessionOf(hooked);
    const file_path = join(session.home, "notes.txt");
    await session.use("Edit", { file_path, old_string: "one", new_string: "two" }).before();
    const diffs = async () => (await session.question()).evidence.diffs;
    expect(await diffs()).toMatchObject([{ path: file_path, patch: expect.stringContaining("-one\n+two") }]);
    await session.decide({ decision: "reject" });

    const write = () => session.use("Write", { file_path, content: "new\n" }).before();
    await write();
    expect(await diffs()).toMatchObject([{ before: null, after: "new\n" }]);
    await session.decide(APPROVE);
    writeFileSync(file_path, "precious\n");
    expect(await write()).toEqual(denial(/still waits/));
    expect(await diffs()).toMatchObject([{ before: "precious\n", after: "new\n" }]);
  });
});

test("Codex is not given an edit that it would ignore", async () => {
  const session = sessionOf(hooked, "codex");
  await session.use("Bash", { command: "make" }).before();
  await session.decide({ decision: "edit", args: { command: "make", workdir: "/tmp" } });
  expect(await session.use("Bash", { command: "make" }).before()).toEqual(denial(/Codex cannot run/));
  expect(await session.statuses()).toEqual(["failed"]);
});

describe("the record", () => {
  const endingOf = async (session) => (await session.calls()).map(({ status, error }) => [status, error?.code])[0];
  const [NOT_MADE, MAY_HAVE_CHANGED] = [
    ["failed", "tool_error"],
    ["failed", "unconfirmed_error"],
  ];

  test("reads go through unless a rule denies them, and what was in a file is not kept", async () => {
    const session = sessionOf(hooked);
    const read = session.use("Read", { file_path: "/app/a.txt" }, { agent_id: "a1", agent_type: "Explore" });
    expect(await read.before()).toEqual({});
    await read.after({ type: "text", file: { content: "hunter2" } });
    expect(await session.use("Read", { file_path: "/app/.env" }).before()).toEqual(denial(/denied/));
    const edit = session.use("Edit", { file_path: join(session.home, "free.txt"), old_string: "a", new_string: "b" });
    await edit.before();
    await edit.after({ filePath: "free.txt", originalFile: "a hunter2", structuredPatch: [{ lines: ["hunter2"] }] });
    expect(await session.statuses()).toEqual(["succeeded", "denied", "succeeded"]);
    expect((await session.calls())[0]).toMatchObject({ side_effect: "read", context: { subagent: "Explore" } });
    expect(JSON.stringify(await session.calls())).not.toContain("hunter2");
  });

  test("a command that fails is no success, and may be run again", async () => {
    const session = sessionOf(hooked);
    const use = session.use("Bash", { command: "npm test" });
    await use.before();
    await session.send("PostToolUseFailure", { ...use.fields, error: "Exit code 1\n2 failed", is_interrupt: false });
    expect(await endingOf(session)).toEqual(MAY_HAVE_CHANGED);
    expect(await session.use("Bash", { command: "npm test" }).before()).toEqual({});
  });

  test("a call that ran with other input than was allowed is no success", async () => {
    const session = sessionOf(hooked);
    const use = session.use("Bash", { command: "npm test" });
    await use.before();
    await use.after(RAN, { tool_input: { command: "npm publish" } });
    expect(await session.calls()).toMatchObject([
      { status: "failed", error: { message: expect.stringContaining("npm publish") } },
    ]);
  });

  test("a result larger than a request is cut", async () => {
    const session = sessionOf(hooked);
    const use = session.use("Bash", { command: "npm ls" });
    await use.before();
    await use.after({ ...RAN, stdout: "x".repeat(9_000_000) });
    expect(await session.calls()).toMatchObject([{ status: "succeeded", result: expect.stringContaining("[Cut: ") }]);
  });

  test("a call that auto mode denies was not made", async () => {
    const session = sessionOf(hooked);
    const use = session.use("Bash", { command: "npm publish" });
    await use.before();
    await session.send("PermissionDenied", { ...use.fields, reason: "[Data Exfiltration]" });
    expect(await endingOf(session)).toEqual(NOT_MADE);
  });

  test.each([
    ["Edit", REJECTED, NOT_MADE],
    ["Bash", `${REJECTED} To tell you how to proceed, the user said:\nLater.`, NOT_MADE],
    ["Bash", "Permission to use Bash with command npm test has been denied.", NOT_MADE],
    // Claude Code says the same when Esc stops a command that is running.
    ["Bash", REJECTED, MAY_HAVE_CHANGED],
  ])("Claude Code's own refusal of %s is found in its transcript: %s", async (tool, content, ending) => {
    const session = sessionOf(hooked);
    const use = session.use(tool, { command: "npm test", file_path: join(session.home, "free.txt") });
    await use.before();
    const result = (tool_use_id: string, text: string) => ({
      type: "user",
      message: { role: "user", content: [{ type: "tool_result", tool_use_id, content: text, is_error: true }] },
    });
    session.transcribe(result("toolu_other", `${REJECTED} ${use.fields.tool_use_id}`));
    await session.send("UserPromptSubmit");
    expect(await session.statuses()).toEqual(["dispatched"]);
    session.transcribe(result(use.fields.tool_use_id, content));
    await session.use("Glob", { pattern: "*" }).before();
    expect(await endingOf(session)).toEqual(ending);
  });

  test("Codex's own refusal is found in its transcript", async () => {
    const session = sessionOf(hooked, "codex");
    const use = session.use("Bash", { command: "npm test" });
    await use.before();
    const output = { call_id: use.fields.tool_use_id, output: "exec command rejected by user" };
    session.transcribe({ type: "response_item", payload: { type: "function_call_output", ...output } });
    await session.send("Stop");
    expect(await endingOf(session)).toEqual(NOT_MADE);
  });
});

describe("it fails closed", () => {
  test.each(["", "{", "[]", "{}", '{"tool_name":"Bash"}'])("the input %j blocks", async (input) => {
    const { code, stdout, stderr } = await hooked.project.cli(["hook", "claude-code"], { input });
    expect([code, JSON.parse(stdout).hookSpecificOutput.permissionDecision]).toEqual([2, "deny"]);
    expect(stderr).toMatch(/event/);
  });

  test("a malformed call, a wrong key and a wrong URL deny, and never block another event", async () => {
    const session = sessionOf(hooked);
    expect(await session.use("Bash", "npm test").before()).toEqual(denial(/tool_input: expected an object/));
    const use = session.use("Bash", { command: "npm test" });
    for (const flags of [
      ["--api-key", "ook_wrong"],
      ["--url", "nowhere"],
    ]) {
      expect(await use.before(flags)).toEqual(denial(/could not check it/));
      expect(await session.send("Stop", {}, flags)).toEqual({});
    }
    expect(await session.calls()).toEqual([]);
  });

  test("a server that is not Onceover denies", async () => {
    const other = createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1");
    onTestFinished(() => void other.close().closeAllConnections());
    await once(other, "listening");
    const flags = ["--url", `http://127.0.0.1:${other.address().port}`, "--api-key", "any"];
    expect(await sessionOf(hooked).use("Bash", PUSH).before(flags)).toEqual(denial(/not made/));
  });

  test("a call that cannot be noted down is not made", async () => {
    const session = sessionOf(hooked);
    writeFileSync(join(session.home, ".onceover-hooks"), "");
    expect(await session.use("Bash", { command: "npm test" }).before()).toEqual(denial(/not made/));
    expect(await session.statuses()).toEqual(["failed"]);
    expect(await session.use("Glob", { pattern: "*" }).before()).toEqual({});
  });

  test("a hook that is told to stop denies", async () => {
    const session = sessionOf(hooked);
    const { child, verdict } = session.use("Bash", PUSH).start();
    await session.question();
    child.kill("SIGTERM");
    expect(await verdict).toMatchObject(denial(/was stopped/));
  });

  test("with the server down, writes are denied, reads go on, and waits and outcomes outlast it", async () => {
    const own = await startHooked();
    const session = sessionOf(own);
    const made = session.use("Bash", { command: "npm test" });
    await made.before();
    const waiting = session.use("Bash", PUSH).start();
    await session.question();
    await expect.poll(() => readdirSync(join(session.home, ".onceover-hooks")).join()).toContain("question");
    await own.server.kill();

    await made.after(RAN);
    expect(await session.use("Bash", { command: "npm ci" }).before()).toEqual(denial(/No server is running/));
    expect(await session.use("Grep", { pattern: "a" }).before()).toEqual({});

    own.server.api = (await own.server.restart()).api;
    await session.decide(APPROVE);
    expect(await waiting.verdict).toMatchObject({ permissionDecision: "allow" });
    await session.send("UserPromptSubmit");
    expect(await session.statuses()).toEqual(["succeeded", "dispatched"]);
  });
});
