import { describe, expect, test } from "vitest";
import { placeHold } from "../../src/features/backup/claim-data.js";
import { createGuard } from "../../src/sdk/guard.js";
import { callTool, scripted } from "../../src/sdk/testing.js";
import { counting, deferred, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { clientOf, startTeam } from "../support/team.js";

const ALLOW = { policy: { write_policy: "allow_all" } };

test("a hold makes each write ask, leaves reads alone, and ends when it is lifted", async () => {
  const [[refund, calls], [look]] = [counting("refund"), counting("look", { side_effect: "read" })];
  const app = await startOnceover({ tools: [refund, look], ...ALLOW });
  expect(await app.hold.place({ reason: "Prices are wrong" })).toMatchObject({ held: true, cause: "placed" });
  const [first, second] = [await app.call("refund", { n: 1 }), await app.call("refund", { n: 2 })];
  expect((await app.pending(first))[0].reasons).toEqual(["All writes are on hold: Prices are wrong."]);
  expect([(await app.call("look")).status, calls]).toEqual(["done", []]);
  await expect(app.decide(first, { decision: "approve", grant: { calls: 5 } })).rejects.toThrow("nothing to grant");
  // Placing it again is the same hold, so it voids no approval.
  await app.hold.place();
  expect((await app.decide(first)).status).toBe("done");

  expect(await app.hold.lift()).toMatchObject({ held: false, placed: [] });
  await app.call("refund", { n: 3 });
  expect(calls).toEqual([{ n: 1 }, { n: 3 }]);
  expect((await app.decide(second)).status).toBe("done");
  const { entries } = await app.audit.list({ operation: "hold.lift" });
  expect(entries).toMatchObject([{ details: { reason: "Prices are wrong" } }]);
});

test("a grant does not pass a hold, and counts again after it", async () => {
  const [refund, calls] = counting("refund");
  const app = await startOnceover({ tools: [refund], policy: { max_grant_seconds: 3600 } });
  await app.decide(await app.call("refund", { n: 1 }), {
    decision: "approve",
    grant: { scope: "actor", seconds: 60, calls: 5 },
  });
  await app.hold.place();
  expect((await app.call("refund", { n: 2 })).status).toBe("waiting");
  await app.hold.lift();
  await app.call("refund", { n: 3 });
  expect(calls).toEqual([{ n: 1 }, { n: 3 }]);
});

test("a write that was approved before the hold, or under an earlier one, asks again", async () => {
  const [started, mayReturn] = [deferred(), deferred()];
  const execute = () => started.resolve() ?? mayReturn.promise;
  const [refund, calls] = counting("refund", { target_key_fields: ["order"], execute });
  const app = await startOnceover({ tools: [refund] });
  await app.hold.place();
  const runs = [await app.call("refund", { order: 1, n: 1 }), await app.call("refund", { order: 1, n: 2 })];
  for (const run of runs) {
    await app.approvals.decide((await app.pending(run))[0].id, { decision: "approve" });
    await started.promise;
  }
  await app.hold.lift();
  await app.hold.place();
  mayReturn.resolve();
  await expect.poll(() => app.pending(runs[1])).toHaveLength(1);
  expect(calls).toHaveLength(1);
  expect((await app.decide(runs[1])).status).toBe("done");
});

test.each(["before", "under"])("a write that was sent %s a hold is not sent again unasked", async (when) => {
  const [started, mayReturn] = [deferred(), deferred()];
  const execute = () => started.resolve() ?? mayReturn.promise;
  const [refund, calls] = counting("refund", { idempotent_for_seconds: 3600, timeout_seconds: 5, execute });
  const app = await startOnceover({ tools: [refund], ...ALLOW });
  if (when === "under") await app.hold.place();
  const run = await app.call("refund", {}, { wait: when === "under" ? 60 : 0 });
  if (when === "under") await app.approvals.decide((await app.pending(run))[0].id, { decision: "approve" });
  await started.promise;
  await app.hold.place();
  const action = async () => (await app.actionsOf(run))[0];
  const later = async () => {
    app.clock.advance(2000);
    return (await action()).status;
  };
  await expect.poll(later).toBe("uncertain");
  expect([calls.length, (await action()).error.message]).toEqual([1, expect.stringContaining("hold")]);

  mayReturn.resolve();
  await expect.poll(async () => (await action()).status).toBe("succeeded");
});

test("an agent's hold covers its sub-agents and cells, and no other agent", async () => {
  const [refund, calls] = counting("refund");
  const agent = (name, more) => ({ model: `${name}:model`, ...more });
  const app = await startOnceover({
    ...ALLOW,
    tools: [refund],
    providers: {
      boss: scripted(callTool("clerk", { task: "Refund." }), "Done."),
      clerk: scripted(callTool("refund"), "Done."),
      coder: scripted(callTool("exec", { source: "await tools.refund({ n: 1 })" }), "Done."),
    },
    agents: {
      boss: agent("boss", { agents: ["clerk"] }),
      clerk: agent("clerk", { tools: ["refund"] }),
      coder: agent("coder", { tools: ["refund"], tool_mode: "code" }),
    },
  });
  await app.hold.place({ agent: "boss" });
  expect(await app.hold.place({ agent: "coder" })).toMatchObject({ held: false, placed: [{}, {}] });
  for (const name of ["boss", "coder"]) expect(await app.pending(await app.ask({ agent: name }))).toHaveLength(1);
  expect(calls).toEqual([]);
  expect((await app.ask({ agent: "clerk" })).status).toBe("done");
  await expect(app.hold.lift()).rejects.toThrow(/nothing was lifted.*agent boss/);
  expect((await app.hold.lift({ agent: "boss" })).placed).toMatchObject([{ agent: "coder" }]);
});

test.each([{ app: "billing" }, { tool: "billing.*" }])("a hold on %o covers that app, and no other", async (scope) => {
  const onceover = await startOnceover(ALLOW);
  const toolOf = (app) => createGuard({ onceover, app }).tool({ name: "refund", execute: () => "sent" });
  expect(await toolOf("billing")({ n: 1 })).toBe("sent");
  await onceover.hold.place(scope);
  await expect(toolOf("billing")({ n: 2 }, { wait_seconds: 0 })).rejects.toMatchObject({ code: "pending" });
  expect(await toolOf("shop")({ n: 2 })).toBe("sent");
});

test("a hold that would stop nothing is refused", async () => {
  const app = await startOnceover(desk([counting("refund")[0]], ["Hi."]));
  await expect(app.hold.place({ agent: "Desk" })).rejects.toThrow('Did you mean "desk"?');
  await expect(app.hold.place({ tool: "refnd" })).rejects.toThrow('Did you mean "refund"?');
  await expect(app.hold.place({ app: "billing" })).rejects.toThrow("no guarded app");
  await expect(app.hold.place({ agent: "desk", tool: "refund" })).rejects.toThrow("only one");
  expect((await app.hold.get()).placed).toEqual([]);
});

test("a placed hold and a restore's do not lift one another, and an admin lifts only the first", async () => {
  const team = await startTeam({}, { admin: "admin" });
  await team.hold.place();
  const key = await team.admin.apiKeys.create({ name: "Kept" });
  await placeHold(team.store, team.clock.now());
  const admin = clientOf(team, key.key);
  await expect(team.hold.lift()).rejects.toThrow("Say which");
  expect(await admin.hold.lift({ kind: "placed" })).toMatchObject({ held: true, cause: "backup", placed: [] });
  await expect(admin.hold.lift()).rejects.toMatchObject({ code: "forbidden" });
  await admin.hold.place();
  expect(await team.hold.lift({ kind: "restore" })).toMatchObject({ held: true, cause: "placed" });
});

/** Keeps back the next commit that dispatches a write, which the gate has already judged. */
function pausingDispatch() {
  const [reached, mayGo] = [deferred(), deferred()];
  let isArmed = false;
  const wrapStore = (store) => ({
    ...store,
    async commit(changes, options) {
      if (isArmed && changes.some(({ actions }) => actions?.some(({ status }) => status === "dispatched"))) {
        isArmed = false;
        reached.resolve();
        await mayGo.promise;
      }
      return store.commit(changes, options);
    },
  });
  return { wrapStore, reached: reached.promise, go: mayGo.resolve, arm: () => (isArmed = true) };
}

describe.skipIf(!hasPostgres)("on two PostgreSQL nodes", () => {
  test("a write that one node has judged is not sent once the other has acknowledged a hold", async () => {
    const [[refund, calls], file, pause] = [counting("refund"), await emptyDatabase(), pausingDispatch()];
    const config = { tools: [refund], ...ALLOW };
    const worker = await startOnceover(config, { file, wrapStore: pause.wrapStore });
    const api = await startOnceover(config, { file, role: "api" });
    // After this, the worker remembers that there is no hold.
    await worker.call("refund", { n: 1 });
    pause.arm();
    const running = worker.call("refund", { n: 2 });
    await pause.reached;
    await api.hold.place({ tool: "refund" });
    pause.go();
    const run = await running;
    expect([run.status, calls]).toEqual(["waiting", [{ n: 1 }]]);
    expect((await api.decide(run)).status).toBe("done");

    await api.hold.lift({ tool: "refund" });
    expect((await worker.call("refund", { n: 3 })).status).toBe("done");
    await worker.hold.place();
    expect((await api.call("refund", { n: 4 })).status).toBe("waiting");
    expect(calls).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });
});
