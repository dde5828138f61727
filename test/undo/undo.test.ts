import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkRuns } from "../../src/features/backup/index.js";
import { ToolError } from "../../src/index.js";
import { noteTools } from "../evidence/fixtures.js";
import { filesystemServer } from "../support/mcp-servers.js";
import { CACHE_MODES, collect, counting, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { startTeam } from "../support/team.js";
import { ALLOW_ALL, bookings, callsOf, WAIT } from "./fixtures.js";

const onlyAction = async (app, run) => (await app.actionsOf(run))[0];

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("an undo asks, happens once, and may be asked for again only after a rejection", async () => {
    const { tools, released } = bookings();
    const app = await startOnceover({ tools }, { warmRuns });
    const { id } = await onlyAction(app, await app.decide(await app.call("book", { seat: "1" })));
    const clicks = await Promise.all([1, 2, 3].map(() => app.actions.undo(id, { why: "A slip.", ...WAIT })));
    expect(new Set(clicks.map((run) => run.id)).size).toBe(1);
    expect(await app.pending(clicks[0])).toMatchObject([{ tool: "release", undoes: id, why: "A slip." }]);
    expect(await app.decide(clicks[0], { decision: "reject" })).toMatchObject({ error: { code: "not_undone" } });
    expect(await app.actions.get(id)).toMatchObject({ can_undo: true, undone_by: null, undo_action_id: null });

    const run = await app.decide(await app.actions.undo(id, WAIT));
    const undo = await onlyAction(app, run);
    expect([run.status, undo.undoes]).toEqual(["done", id]);
    expect(await app.actions.get(id)).toMatchObject({ can_undo: false, undone_by: undo.id });
    await expect(app.actions.undo(id)).rejects.toThrow(`It has been undone, by ${undo.id}`);
    expect(released).toEqual([{ seat: "1" }]);
    expect((await collect(checkRuns(app.store))).flat()).toEqual([]);
  });

  test("a run is undone in reverse, never past an uncertain undo, and what is left is listed", async () => {
    const { tools, released } = bookings(({ seat }) => {
      if (seat === "2") throw new ToolError("It is too late.");
      if (seat === "3") throw new Error("The line dropped.");
    });
    const steps = callsOf(["book", "1"], ["book", "2"], ["mail", "x"], ["book", "3"], ["book", "4"]);
    const app = await startOnceover(desk(tools, steps, ALLOW_ALL), { warmRuns });
    const made = await app.ask();
    const undo = await app.runs.undo(made.id, WAIT);
    expect(released.map(({ seat }) => seat)).toEqual(["4", "3"]);
    await app.actions.resolve(undo.waiting_on[0].id, { outcome: "happened", ...WAIT });
    const { status, output } = await app.runs.get(undo.id);
    expect(released.map(({ seat }) => seat)).toEqual(["4", "3", "2", "1"]);
    expect(status).toBe("failed");
    expect(output.steps.map((step) => step.status)).toEqual(["undone", "undone", "not_possible", "failed", "undone"]);
    expect(output.summary).toMatch(/3 of 5 writes.*mail has no undo.*It is too late/s);
    await app.runs.undo(made.id, WAIT);
    expect(released.slice(4)).toEqual([{ seat: "2" }]);
  });
});

test("a run with an uncertain write is not undone until that is settled", async () => {
  const { tools, released } = bookings();
  const [wire] = counting("wire", { execute: () => Promise.reject(new Error("No reply.")) });
  const app = await startOnceover(desk([...tools, wire], callsOf(["book", "1"], ["wire", "x"]), ALLOW_ALL));
  const made = await app.ask();
  await app.runs.cancel(made.id);
  await expect(app.runs.undo(made.id)).rejects.toThrow("which is uncertain. Resolve it first.");
  await app.actions.resolve(made.waiting_on[0].id, { outcome: "abandon" });
  expect((await app.runs.undo(made.id, WAIT)).output.steps).toMatchObject([{ status: "not_possible" }, {}]);
  expect(released).toEqual([{ seat: "1" }]);
});

test("a changed target is put to people though policy allows the undo, and again if it changes once more", async () => {
  const { tools, notes } = noteTools();
  const app = await startOnceover({ tools, ...ALLOW_ALL });
  const made = await app.call("set", { id: "a", text: "mine" });
  notes.a = "theirs";
  const undo = await app.runs.undo(made.id, WAIT);
  expect((await app.pending(undo))[0].reasons.join()).toContain("The target has changed since");
  notes.a = "newer";
  expect((await app.decide(undo)).status).toBe("waiting");
  await app.decide(undo);
  expect(notes.a).toBe("one\ntwo\n");
});

test("only someone who could approve the call may ask, and the undo is for the call's actor", async () => {
  const actors = [];
  const { tools } = bookings((_args, { actor }) => void actors.push(actor.id));
  const rules = [
    { tool: "book", then: "ask", approvers: ["group:finance"] },
    { tool: "release", then: "allow" },
  ];
  const members = { ann: { role: "approver", groups: ["finance"] }, bob: "approver" };
  const team = await startTeam({ tools, policy: { rules } }, members);
  const made = await team.call("book", { seat: "1" }, { actor: { id: "customer" } });
  await team.ann.approvals.decide(made.waiting_on[0].id, { decision: "approve", ...WAIT });
  await expect(team.bob.runs.undo(made.id)).rejects.toMatchObject({ code: "forbidden" });
  await expect(team.bob.actions.undo((await onlyAction(team, made)).id)).rejects.toMatchObject({ code: "forbidden" });
  expect(await team.ann.runs.undo(made.id, WAIT)).toMatchObject({ status: "done", started_by: team.ann.id });
  expect(actors).toEqual(["customer"]);
});

test("writes through the filesystem server are undone byte for byte, after the journal was forgotten", async () => {
  const { config, folder } = filesystemServer();
  const path = `${folder}/list.txt`;
  const original = `\ufeff${"Milk\r\n".repeat(500)}`;
  writeFileSync(path, original);
  const write = (content) => ({ tool_calls: [{ name: "files.write_file", args: { path, content } }] });
  const setup = { mcp_servers: { files: config }, agent: { tools: ["files.*"] }, ...ALLOW_ALL };
  const app = await startOnceover(desk([], [write("Eggs"), write("Bread"), "Done."], setup));
  const made = await app.ask({ store: false });
  expect((await app.runs.journal(made.id)).facts).toEqual([]);
  expect((await app.runs.undo(made.id, WAIT)).status).toBe("done");
  expect(readFileSync(path, "utf8")).toBe(original);
  expect(await app.actionsOf(made)).toMatchObject([1, 2].map(() => ({ undone_by: expect.any(String) })));
});

test.for(["SQLite", "two PostgreSQL nodes"])(
  "on %s, racing undos of a run and its action make one",
  async (where, t) => {
    if (where !== "SQLite" && !hasPostgres) t.skip();
    const { tools, released } = bookings();
    const file = where === "SQLite" ? ":memory:" : await emptyDatabase();
    const one = await startOnceover({ tools, ...ALLOW_ALL }, { file });
    const other = where === "SQLite" ? one : await startOnceover({ tools, ...ALLOW_ALL }, { file });
    for (const seat of ["1", "2", "3", "4"]) {
      const made = await one.call("book", { seat });
      const { id } = await onlyAction(other, made);
      await Promise.allSettled(
        [one, other].flatMap((app) => [app.runs.undo(made.id, WAIT), app.actions.undo(id, WAIT)]),
      );
      for (const app of [one, other]) await expect.poll(async () => (await app.actions.get(id)).undone_by).toBeTruthy();
    }
    expect(released.map(({ seat }) => seat)).toEqual(["1", "2", "3", "4"]);
  },
);
