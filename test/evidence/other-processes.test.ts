import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { overStdio } from "../gateway/clients.js";
import { approveAll, onDemand, PATIENCE } from "../gateway/processes.js";
import { APPROVE, eventually, startGuarded } from "../guard/fixtures.js";
import { filesystemServer } from "../support/mcp-servers.js";
import { project } from "../support/server.js";
import { noteTools, SET_A } from "./fixtures.js";

test("a guarded tool reads its target, is asked about again when that changes, and reports its undo", async () => {
  const app = await startGuarded();
  const guard = app.guardWith();
  const { tools, notes, sets } = noteTools();
  const [, set] = tools.map((tool) => guard.tool(tool));
  const result = set(SET_A);
  const first = await app.asked();
  expect(first).toMatchObject({ can_undo: true, evidence: { diffs: [{ before: "one\ntwo\n" }] } });
  notes.a = "theirs";
  await app.approvals.decide(first.id, APPROVE);
  await eventually(async () => expect((await app.asked()).evidence.diffs[0].before).toBe("theirs"));
  expect(sets).toEqual([]);
  await app.approvals.decide((await app.asked()).id, APPROVE);
  await result;
  const { undo } = await app.store.in("default").action(first.action_id);
  expect(undo).toEqual({ tool: "billing.set", args: { id: "a", text: "theirs" } });
});

test("the filesystem server has diffs and staleness under a wrapper, and a hidden secret is never written back", async () => {
  const home = project();
  mkdirSync(home.path(".onceover-mcp"));
  home.touch(".onceover-mcp/onceover.config.json", JSON.stringify({ gateway: { hold_seconds: 0.1 } }));
  const server = onDemand(home.path(".onceover-mcp"));
  const { config, folder } = filesystemServer();
  const env = { HOME: home.folder, USERPROFILE: home.folder, MY_TOKEN: "upstream-secret" };
  const files = await overStdio("v1", ["--", config.command, ...config.args], { cwd: home.folder, env });
  const path = `${folder}/list.txt`;
  writeFileSync(path, "Milk\r\n");
  const write = await files.call("write_file", { path, content: "Eggs" });
  writeFileSync(path, "Bread\r\n");
  const api = server.api();
  expect(await approveAll(api)).toMatchObject([{ can_undo: true, evidence: { diffs: [{ before: "Milk\r\n" }] } }]);
  expect(await approveAll(api)).toMatchObject([{ evidence: { diffs: [{ before: "Bread\r\n" }] } }]);
  await files.outcome(write);
  expect(readFileSync(path, "utf8")).toBe("Eggs");
  const writes = async () => (await api.actions.list()).actions.filter(({ side_effect }) => side_effect === "write");
  await expect.poll(writes, PATIENCE).toMatchObject([{ status: "succeeded", can_undo: true }]);

  writeFileSync(path, "TOKEN=upstream-secret\n");
  await files.call("write_file", { path, content: "None" });
  const [approval] = (await api.approvals.list({ status: "pending" })).approvals;
  expect(approval).toMatchObject({ can_undo: false, no_undo_reason: expect.stringMatching(/secret/) });
  expect(JSON.stringify(approval)).not.toContain("upstream-secret");
}, 90_000);
