import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { noteTools } from "../evidence/fixtures.js";
import { overStdio } from "../gateway/clients.js";
import { approveAll, onDemand, PATIENCE } from "../gateway/processes.js";
import { APPROVE, allowing, eventually, startGuarded } from "../guard/fixtures.js";
import { filesystemServer } from "../support/mcp-servers.js";
import { project } from "../support/server.js";
import { bookings, WAIT } from "./fixtures.js";

const ENDED = { until: "ended" };

test("one of an app's guards makes an undo, once it is approved", async () => {
  const app = await startGuarded(allowing("billing.book"));
  const { tools, released } = bookings();
  const [[book]] = [app.guardWith(), app.guardWith()].map((guard) => tools.map((tool) => guard.tool(tool)));
  await book({ seat: "1" });
  const [{ id }] = (await app.actions.list()).actions;
  const undo = await app.actions.undo(id, WAIT);
  expect(await app.asked()).toMatchObject({ tool: "billing.release", undoes: id, root_run_id: undo.id });
  await app.approvals.decide((await app.asked()).id, APPROVE);
  const { status, output } = await app.runs.wait(undo.id, ENDED);
  expect([status, released]).toEqual(["done", [{ seat: "1" }]]);
  expect((await app.actions.get(id)).undone_by).toBe(output.steps[0].undo_action_id);
  expect((await app.guard.undos({ app: "billing" })).undos).toEqual([]);
  const late = { app: "billing", tool: { name: "release" }, args: { seat: "1" }, undo_id: `${undo.id}.${id}` };
  await expect(app.guard.propose(late)).rejects.toMatchObject({ code: "conflict" });
});

test("a guarded undo that policy allows asks only if its target has changed", async () => {
  const app = await startGuarded(allowing());
  const guard = app.guardWith();
  const { tools, notes } = noteTools();
  const [, set] = tools.map((tool) => guard.tool(tool));
  const undoLast = async () => app.actions.undo((await app.actions.list({ side_effect: "write" })).actions[0].id);
  await set({ id: "a", text: "mine" });
  expect((await app.runs.wait((await undoLast()).id, ENDED)).status).toBe("done");
  expect(notes.a).toBe("one\ntwo\n");

  await set({ id: "b", text: "mine" });
  notes.b = "theirs";
  await undoLast();
  expect((await app.asked()).reasons.join()).toContain("The target has changed since");
  await app.approvals.decide((await app.asked()).id, APPROVE);
  await eventually(() => expect(notes.b).toBe("private\n"));
});

test("a wrapper makes the undo of its filesystem server's write", async () => {
  const home = project();
  mkdirSync(home.path(".onceover-mcp"));
  home.touch(".onceover-mcp/onceover.config.json", JSON.stringify({ gateway: { hold_seconds: 0.1 } }));
  const server = onDemand(home.path(".onceover-mcp"));
  const { config, folder } = filesystemServer();
  const env = { HOME: home.folder, USERPROFILE: home.folder };
  const files = await overStdio("v1", ["--", config.command, ...config.args], { cwd: home.folder, env });
  const path = `${folder}/list.txt`;
  writeFileSync(path, "Milk\r\n");
  const write = await files.call("write_file", { path, content: "Eggs" });
  const api = server.api();
  const [{ action_id }] = await approveAll(api);
  await files.outcome(write);
  await api.actions.undo(action_id, WAIT);
  expect(await approveAll(api)).toMatchObject([{ undoes: action_id, evidence: { diffs: [{ before: "Eggs" }] } }]);
  await expect.poll(() => readFileSync(path, "utf8"), PATIENCE).toBe("Milk\r\n");
}, 90_000);
