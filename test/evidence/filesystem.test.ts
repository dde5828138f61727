import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesystemServer } from "../support/mcp-servers.js";
import { startOnceover } from "../support/onceover.js";
import { storedAction } from "./fixtures.js";

async function start(server = {}, config = {}) {
  const { config: fs, folder } = filesystemServer();
  const app = await startOnceover({ mcp_servers: { fs: { ...fs, ...server } }, ...config });
  let count = 0;
  function file(content) {
    const path = join(folder, `${count++}.txt`);
    if (content !== undefined) writeFileSync(path, content);
    return path;
  }
  async function propose(tool, args) {
    const run = await app.call(`fs.${tool}`, args);
    return { run, approval: (await app.pending(run))[0] };
  }
  async function undo(run) {
    const { tool, args } = (await storedAction(app, run)).undo;
    expect((await app.decide(await app.call(tool, args))).status).toBe("done");
  }
  return { ...app, file, propose, undo };
}

test("with no config, a write and an edit have diffs, and are undone byte for byte", async () => {
  const app = await start();
  for (const text of ["a\nb\n", "a\r\nb\r\n", "\ufeffa\nb", "a\r\nb\nc\r", "b \ufffd \0 語", '{"b": 1}']) {
    for (const [tool, args] of [
      ["write_file", { content: "new" }],
      ["edit_file", { edits: [{ oldText: "b", newText: "$& B" }] }],
    ]) {
      const path = app.file(text);
      const { run, approval } = await app.propose(tool, { path, ...args });
      expect(approval).toMatchObject({ can_undo: true, evidence: { diffs: [{ path, before: text }] } });
      await app.decide(run);
      expect(readFileSync(path, "utf8")).toBe(approval.evidence.diffs[0].after);
      await app.undo(run);
      expect(readFileSync(path)).toEqual(Buffer.from(text));
    }
  }
  const empty = app.file("");
  await app.undo(await app.decide((await app.propose("write_file", { path: empty, content: "x" })).run));
  expect(readFileSync(empty, "utf8")).toBe("");
});

test("the diff of a loose edit is what the real server then makes", async () => {
  const app = await start();
  const text = "top\n\tif (a) {\n\t\tgo();\n\t}\n\n    end  \n";
  for (const [oldText, newText] of [
    ["if (a) {\n  go();\n}", "if (b) {\n      stop();\n  go();\n}"],
    ["  go(); ", "one();\n  two();"],
    [" top", ""],
    ["}\r\n \r\nend", " }\r\n  x\r\nfin"],
    ["", "first"],
  ]) {
    const path = app.file(text);
    const { run, approval } = await app.propose("edit_file", { path, edits: [{ oldText, newText }] });
    await app.decide(run);
    expect(approval.evidence.diffs[0].after).toBe(readFileSync(path, "utf8"));
  }
  const { approval } = await app.propose("edit_file", {
    path: app.file(text),
    edits: [{ oldText: "absent", newText: "" }],
  });
  expect(approval.evidence.fields["No diff"]).toMatch(/edit 1 replaces is not in the file/);
});

test("a change made while a write waited is never overwritten unseen", async () => {
  const app = await start();
  for (const [was, is] of [
    ["mine", "theirs"],
    [undefined, "theirs"],
    [Buffer.of(0xff), Buffer.of(0xfe)],
  ]) {
    const path = app.file(was);
    const { run } = await app.propose("write_file", { path, content: "new" });
    writeFileSync(path, is);
    expect([(await app.decide(run)).status, readFileSync(path)]).toEqual(["waiting", Buffer.from(is)]);
  }
  const path = app.file("base");
  const both = await Promise.all(["one", "two"].map((content) => app.propose("write_file", { path, content })));
  const runs = await Promise.all(both.map(({ run }) => app.decide(run)));
  await expect
    .poll(async () => (await app.approvals.list({ status: "pending" })).approvals.at(-1).args.path, { timeout: 30_000 })
    .toBe(path);
  expect(
    (await Promise.all(runs.map(({ id }) => app.runs.get(id)))).filter(({ status }) => status === "done"),
  ).toHaveLength(1);
});

test("a move is moved back, and the card says what cannot be undone", async () => {
  const app = await start();
  const [source, destination] = [app.file("text"), app.file()];
  await app.undo(await app.decide((await app.propose("move_file", { source, destination })).run));
  expect([readFileSync(source, "utf8"), existsSync(destination)]).toEqual(["text", false]);
  for (const [tool, args, why] of [
    ["write_file", { path: app.file(), content: "x" }, /new file/],
    ["write_file", { path: app.file(Buffer.from("café", "latin1")), content: "x" }, /not UTF-8/],
    ["write_file", { path: app.file("x".repeat(2_000_001)), content: "x" }, /over 2.0 MB/],
    ["move_file", { source, destination: app.file("taken") }, /already exists/],
    ["create_directory", { path: app.file() }, /cannot delete/],
  ]) {
    expect((await app.propose(tool, args)).approval).toMatchObject({
      can_undo: false,
      no_undo_reason: expect.stringMatching(why),
    });
  }
});

test("a file that policy keeps from being read is not shown", async () => {
  const app = await start({}, { policy: { rules: [{ tool: "fs.read_*", then: "deny" }] } });
  const { approval } = await app.propose("write_file", { path: app.file("private"), content: "x" });
  expect(JSON.stringify(approval)).not.toContain("private");
  expect(approval.reasons.at(-1)).toMatch(/could not be read: The policy denies/);
});

test("an override takes templates and functions, and names its server's tools with no prefix", async () => {
  const read = { tool: "read_text_file", args: { path: "{{ path }}" } };
  const write_file = {
    check: { ...read, when: "result != 'locked'", reason: "It says {{ result }}." },
    before: read,
    preview: "Replace {{ before }} with {{ args.content }}",
    context: async ({ path }, ctx) => ({ was: await ctx.read("read_text_file", { path }) }),
    undo: { tool: "write_file", args: { path: "{{ path }}", content: "{{ before }}" } },
  };
  const app = await start({ trust_annotations: true, tools: { write_file } });
  const refused = await app.propose("write_file", { path: app.file("locked"), content: "b" });
  expect((await storedAction(app, refused.run)).error.message).toBe("It says locked.");
  const path = app.file("a");
  const { run, approval } = await app.propose("write_file", { path, content: "b" });
  expect(approval).toMatchObject({ preview: "Replace a with b", context: { was: "a" } });
  await app.undo(await app.decide(run));
  expect(readFileSync(path, "utf8")).toBe("a");
});
