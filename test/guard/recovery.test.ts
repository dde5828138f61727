import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createGuard } from "../../src/sdk/guard.js";
import { onDemand } from "../gateway/processes.js";
import { deferred } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { launch, project } from "../support/server.js";
import { tempFolder } from "../support/temp.js";
import { APPROVE, allowing, eventually, refusalOf, startGuarded } from "./fixtures.js";

const CLAIM = { claim_id: "a-claim-id" };
const proposal = (tool = {}) => ({ app: "billing", tool: { name: "refund", ...tool }, args: {}, key: "k", ...CLAIM });

test("heartbeats keep a lease, silence makes the call uncertain, and a late report settles it", async () => {
  const app = await startGuarded(allowing());
  for (const [outcome, status] of [
    ["succeeded", "succeeded"],
    ["refused", "failed"],
  ]) {
    const { id, next } = await app.guard.propose({ ...proposal(), key: outcome });
    for (let beat = 0; beat < 5; beat++) {
      app.clock.advance(10_000);
      expect([next, await app.guard.heartbeat(id, CLAIM)]).toMatchObject([
        "execute",
        { status: "dispatched", error: null },
      ]);
    }
    app.clock.advance(16_000);
    await app.reaches(id, "uncertain");
    expect(await app.guard.claim(id, CLAIM)).toMatchObject({ next: "done" });
    for (const _ of ["once", "again"]) expect(await app.guard.report(id, { outcome })).toMatchObject({ status });
  }
});

test("a call that outlasts its timeout is uncertain, and its late success is recorded", async () => {
  const app = await startGuarded(allowing());
  const held = deferred<string>();
  const [refund] = app.refunding({ timeout_seconds: 0.05, execute: () => held.promise });
  const { code, action_id } = await refusalOf(refund({}, { key: "k" }));
  held.resolve("Paid");
  await app.reaches(action_id, "succeeded");
  expect([code, await refund({}, { key: "k" })]).toEqual(["uncertain", "Paid"]);
});

test.each([{ idempotent_for_seconds: 3600 }, { reconcile: () => ({ happened: false }), settles_within_seconds: 0.05 }])(
  "after a throw, the caller makes a call again if that is safe (%o)",
  async (more) => {
    const app = await startGuarded(allowing());
    const keys = new Set();
    const [refund, attempts] = app.refunding({
      ...more,
      execute: (_, { attempt, idempotency_key }) =>
        keys.add(idempotency_key) && attempt === 1 ? Promise.reject(new Error("Reset")) : "Paid",
    });
    expect([await refund({}), attempts.length, keys.size]).toEqual(["Paid", 2, 1]);
  },
);

test("a call that was left to people for want of a caller recovers when one comes", async () => {
  const app = await startGuarded(allowing());
  const { id } = await app.guard.propose(proposal({ can_reconcile: true }));
  await eventually(async () => {
    app.clock.advance(11_000);
    expect((await app.actions.get(id)).status).toBe("uncertain");
  });
  const [refund, effects] = app.refunding({ reconcile: () => ({ happened: true, result: "Found" }) });
  expect([await refund({}, { key: "k" }), effects]).toEqual(["Found", []]);
});

test("a restart longer than the lease interrupts nothing", async () => {
  const file = join(tempFolder(), "data.db");
  const first = await startGuarded(allowing(), { file });
  const { id } = await first.guard.propose(proposal({ idempotent_for_seconds: 3600 }));
  await first.close();
  first.clock.advance(60_000);
  const second = await startGuarded(allowing(), { file, clock: first.clock });
  const rival = await second.guard.propose({ ...proposal(), claim_id: "a-rival-claim", wait: 0.4 });
  expect(rival).toMatchObject({ next: "wait", error: null });
  expect(await second.guard.report(id, { outcome: "succeeded" })).toMatchObject({
    status: "succeeded",
    attempt_count: 1,
  });
});

test.skipIf(!hasPostgres)("on PostgreSQL, callers race through any node, and a session's repeat asks", async () => {
  const file = await emptyDatabase();
  const nodes = [await startGuarded(allowing("billing.note"), { file, role: "api" })];
  nodes.push(
    await startGuarded(allowing("billing.note"), { file }),
    await startGuarded(allowing("billing.note"), { file }),
  );
  const effects = [];
  const callAll = (name, options) =>
    [...nodes, ...nodes].map((node, nth) =>
      node.guardWith().tool({ name, preview: () => "A call.", execute: () => effects.push(name) })({}, options(nth)),
    );
  const results = Promise.all(callAll("refund", () => ({ key: "k" })));
  await nodes[0].approvals.decide((await nodes[0].asked()).id, APPROVE);
  expect(await results).toEqual(Array(6).fill(1));
  const notes = await Promise.allSettled(callAll("note", (nth) => ({ key: `n${nth}`, session: "s", wait_seconds: 0 })));
  expect(notes.map((one) => one.reason?.code ?? "made").sort()).toEqual(["made", ...Array(5).fill("pending")]);
  expect(effects).toEqual(["refund", "note"]);
});

test("a caller outlives a killed server, and reports to the next", async () => {
  let server = await project(allowing()).serve();
  const fetch = (url, init) => globalThis.fetch(url.replace("http://onceover", server.url), init);
  let effects = 0;
  let restarted: Promise<unknown>;
  const refund = createGuard({ url: "http://onceover", api_key: server.key, app: "billing", fetch }).tool({
    name: "refund",
    async execute() {
      await server.kill();
      restarted = server.restart().then((next) => (server = next));
      return ++effects;
    },
  });
  expect([await refund({}, { key: "k" }), await refund({}, { key: "k" })]).toEqual([1, 1]);
  await restarted;
}, 60_000);

test("with only an app's name, a guard starts the local inbox, and loads none of the server itself", async () => {
  const home = project();
  const inbox = onDemand(home.path(".onceover-mcp"));
  const entry = new URL("../../dist/bundle/guard.js", import.meta.url);
  home.touch(
    "app.mjs",
    `import { createGuard } from "${entry}";
    console.log(await createGuard({ app: "billing" }).tool({ name: "refund", execute: () => "Paid" })({}));`,
  );
  const app = launch(process.execPath, ["app.mjs"], {
    cwd: home.folder,
    env: { HOME: home.folder, USERPROFILE: home.folder },
  });
  await expect.poll(() => app.stderr, { timeout: 50_000 }).toContain("/approvals/apr_");
  await inbox.api().approvals.decide(/apr_\w+/.exec(app.stderr)[0], APPROVE);
  expect([await app.ended, app.stdout]).toEqual([0, "Paid\n"]);

  const loaded = new Set([entry.href]);
  for (const file of loaded) {
    const text = file.startsWith("file:") ? readFileSync(new URL(file), "utf8") : "";
    for (const [, name] of text.matchAll(/^import [^"]*"([^"]+)"/gm))
      loaded.add(name.startsWith(".") ? new URL(name, file).href : name);
  }
  expect([...loaded].filter((name) => /sqlite|hono|^pg$|cel/.test(name))).toEqual([]);
}, 60_000);
