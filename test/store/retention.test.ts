import { describe, expect, test } from "vitest";
import { checkConfig } from "../../src/config.js";
import { newEntity } from "../../src/core/model/entity.js";
import { EVERYTHING } from "../../src/core/model/reader.js";
import { entriesAfter } from "../../src/features/audit/entries.js";
import { checkChain } from "../../src/features/audit/index.js";
import { checkRuns } from "../../src/features/backup/check-data.js";
import { expire } from "../../src/features/retention/retention.js";
import { firstIdAt } from "../../src/lib/clock.js";
import { API_KEY, collect, counting, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { bench, NOW_MS, STORES } from "./fixtures.js";

const DAY_MS = 86_400_000;
const PERIODS = { retention_days: 30, audit_retention_days: 90 };
const idOf = (name) => `${firstIdAt("run", NOW_MS)}${name}`;

describe.each(STORES)("retention on $name", ({ open }) => {
  async function aged(more = {}) {
    const parts = await bench(open);
    const { config } = await checkConfig({ ...PERIODS, ...more }, { env: {} });
    const on = (day, ...changes) => parts.commitAs({ nowMs: NOW_MS + day * DAY_MS }, ...changes);
    let line = Promise.resolve();
    /** Gives the changes that it made. `before` may interfere with each. */
    async function sweep(day, before = async (_change) => {}) {
      const changes = [];
      const commit = (change) => {
        const landed = line.then(() => before(change)).then(() => on(day, change));
        line = landed.catch(() => {});
        changes.push(change);
        return landed.then(([conflict]) => conflict);
      };
      const ambient = { clock: { now: () => NOW_MS + day * DAY_MS } };
      await expire({ ambient, store: parts.store, commit }, config).finally(() => line);
      return changes;
    }
    const stateOf = async (id) => {
      const run = await parts.reader.run(id);
      return run ? ((await parts.reader.journal(id, 0, 1)).length > 0 ? "whole" : "forgotten") : "gone";
    };
    const problems = async () => [
      ...(await collect(checkRuns(parts.store))).flat(),
      ...(await checkChain(parts.reader)),
    ];
    return { ...parts, on, sweep, stateOf, problems };
  }

  test("large runs are expired a few to a commit, since a commit reads its runs whole", async () => {
    const { on, start, reader, sweep, stateOf } = await aged();
    const [root, ...children] = ["root", "a", "b", "c"].map(idOf);
    await on(0, start(root));
    const parent = await reader.run(root);
    await on(0, ...children.map((id) => start(id, { parent })));
    for (const run_id of [...children, root])
      await on(0, { end: { run_id, ending: { status: "done", output: "x".repeat(6e6) } } });
    const changes = await sweep(PERIODS.retention_days + 1);
    expect(changes.flatMap(({ forget }) => forget?.journals?.length ?? [])).toEqual([2, 2]);
    expect(await Promise.all([root, ...children].map(stateOf))).toEqual(Array(4).fill("forgotten"));
  });

  test("an unfinished run and an unsettled action stay, and are counted from when they end", async () => {
    const { on, start, end, propose, move, sweep, stateOf } = await aged();
    const ids = ["done", "open", "unsure"].map(idOf);
    const [done, open, unsure] = ids;
    await on(0, ...ids.map((id) => start(id)), propose("act_a", unsure, { status: "uncertain" }));
    await on(0, end(done), end(unsure, "cancelled"));
    const statesOn = (day) => sweep(day).then(() => Promise.all(ids.map(stateOf)));

    expect(await statesOn(29)).toEqual(["whole", "whole", "whole"]);
    expect(await statesOn(31)).toEqual(["forgotten", "whole", "whole"]);
    expect(await statesOn(200)).toEqual(["gone", "whole", "whole"]);
    await on(210, end(open), await move("act_a", { status: "abandoned" }));
    expect(await statesOn(239)).toEqual(["gone", "whole", "whole"]);
    expect(await statesOn(241)).toEqual(["gone", "forgotten", "forgotten"]);
    expect(await statesOn(301)).toEqual(["gone", "gone", "gone"]);
    expect(await sweep(302)).toEqual([]);
  });

  test("a thread stays whole while it is used, even by a run that joins as it is being removed", async () => {
    const { on, start, end, sweep, stateOf, reader } = await aged();
    const [first, second] = ["a", "b"].map(idOf);
    const state = newEntity({ workspace_id: "default", kind: "runner_state", id: "s" }, {}, { parent: "thr_a" });
    await on(0, { ...start(first, { thread_id: "thr_a", thread: "new" }), put: [state] }, end(first));
    await sweep(31, async ({ forget }) => {
      if (forget?.thread) await on(31, start(second, { thread_id: "thr_a", thread: "queue" }), end(second));
    });
    await sweep(60);
    expect([await stateOf(first), (await reader.entity("runner_state", "s"))?.id]).toEqual(["whole", "s"]);

    await sweep(62);
    expect([await stateOf(first), await stateOf(second)]).toEqual(["forgotten", "forgotten"]);
    expect([await reader.thread("thr_a"), await reader.entity("runner_state", "s")]).toEqual([undefined, undefined]);
  });

  test("a large tree goes in small commits, and a crash between any two loses no work", async () => {
    const { on, start, end, sweep, reader, problems } = await aged();
    const root = start(idOf("root"));
    const children = Array.from({ length: 70 }, (_, index) => start(idOf(`sub${index}`), { parent: root.start.run }));
    await on(0, root, ...children, end(root.start.run.id));
    let crashes = 0;
    for (let isDone = false; !isDone; crashes++) {
      let commits = 0;
      const crashLater = async ({ forget }) => {
        expect((forget?.journals ?? forget?.records ?? []).length).toBeLessThanOrEqual(50);
        if (commits++ > crashes) throw new Error("crash");
      };
      isDone = await sweep(100, crashLater).then(
        () => true,
        (error) => (error.message === "crash" ? false : Promise.reject(error)),
      );
      expect(await problems()).toEqual([]);
    }
    expect(crashes).toBeGreaterThan(2);
    expect(await reader.counts()).toMatchObject({ facts: 0 });
    expect(await reader.runs({}, EVERYTHING)).toEqual([]);
  });

  test("the chain stays whole, and says what retention took, also where a record goes before its entry", async () => {
    const { on, start, end, propose, sweep, reader, problems } = await aged();
    const write = (day, name) =>
      on(day, start(idOf(name)), propose(`act_${name}`, idOf(name), { status: "denied" }), end(idOf(name)));
    // The clock was set back, so an old entry follows a newer one.
    for (const [day, name] of [
      [0, "a"],
      [50, "b"],
      [1, "c"],
    ])
      await write(day, name);
    const kept = async () => {
      const { entries } = await entriesAfter(reader, 0);
      return entries.filter(({ type }) => type === "outcome").map(({ id, content }) => `${id} ${content?.status}`);
    };
    await sweep(100);
    expect([await kept(), await problems()]).toEqual([["act_b denied", "act_c undefined"], []]);
    await sweep(150);
    expect([await kept(), await problems()]).toEqual([[], []]);
  });

  test("a channel keeps the feed that it has not read, and the run that it has yet to tell of", async () => {
    const channels = { ops: { type: "webhook", url: "http://127.0.0.1:1/", secret: `whsec_${"a".repeat(32)}` } };
    const { on, start, end, sweep, stateOf, reader } = await aged({ channels });
    const entity = (kind, id, body) => newEntity({ workspace_id: "default", kind, id }, body);
    const id = idOf("a");
    await on(0, start(id));
    const cursor = entity("channel_cursor", "ops", await reader.feedEnd());
    const message = entity("outbox:ops", "msg_a", { root_run_id: id });
    await on(0, end(id, "failed"), { put: [cursor, message] });
    await on(0, start(idOf("b")));
    const last = await reader.feedEnd();
    await sweep(1);
    await sweep(100);
    expect([(await reader.feed(0))[0].position, await stateOf(id)]).toEqual([cursor.body + 1, "forgotten"]);

    await on(100, { remove: [message], put: [{ ...cursor, version: 1, body: last }] });
    await sweep(101);
    expect([(await reader.feed(0))[0].entry[1], await stateOf(id)]).toEqual([idOf("b"), "gone"]);
    expect(await reader.feedEnd()).toBe(last);
  });
});

const PLACES = [
  { name: "SQLite", place: async () => ":memory:", nodes: 1 },
  ...(hasPostgres ? [{ name: "two nodes on PostgreSQL", place: emptyDatabase, nodes: 2 }] : []),
];

test.each(PLACES)("a server on $name removes messages, and later the record", async ({ place, nodes }) => {
  const [pay, payments] = counting("pay");
  const config = desk([pay], [{ tool_calls: [{ name: "pay", args: {} }] }, { text: "Paid." }], PERIODS);
  const file = await place();
  const app = await startOnceover(config, { file });
  const peer = nodes > 1 ? await startOnceover(config, { file, clock: app.clock }) : app;
  const create = () => app.runs.create({ agent: "desk", input: "Pay.", wait: 60 }, { idempotency_key: "one" });
  const run = await app.decide(await create());
  const reader = app.store.in("default");
  app.clock.advance(DAY_MS);
  // Two nodes that sweep at once may each leave a mark.
  await expect.poll(() => reader.entities("feed_mark", {}, EVERYTHING)).not.toHaveLength(0);

  app.clock.advance(30 * DAY_MS);
  await expect.poll(async () => (await peer.runs.get(run.id)).answer).toBe(null);
  await expect(peer.threads.get(run.thread_id)).rejects.toMatchObject({ code: "not_found" });
  expect((await peer.runs.actions(run.id)).actions).toMatchObject([{ tool: "pay", status: "succeeded" }]);
  expect([run.answer, (await create()).id, payments.length]).toEqual(["Paid.", run.id, 1]);
  expect(await reader.audit({}, EVERYTHING)).toHaveLength(1);

  app.clock.advance(61 * DAY_MS);
  await expect.poll(async () => (await peer.runs.list()).runs).toEqual([]);
  await expect(app.runs.get(run.id)).rejects.toMatchObject({ code: "not_found" });
  const left = [reader.actions({}, EVERYTHING), reader.approvals({}, EVERYTHING), reader.requestsBefore("9", 9)];
  expect(await Promise.all([...left, reader.audit({}, EVERYTHING)])).toEqual([[], [], [], []]);
  const resumed = async () => collect(await app.events({ after: "1" }));
  await expect(resumed()).rejects.toMatchObject({ code: "events_expired" });
  expect([...app.logged, ...peer.logged].filter(({ level }) => level === "error")).toEqual([]);
});

test("a request key lasts for as long as its run waits", async () => {
  const [pay] = counting("pay");
  const app = await startOnceover({ tools: [pay], policy: { approval_timeout_seconds: 200 * 86_400 }, ...PERIODS });
  const create = (key) => app.runs.create({ tool: "pay", args: { key }, wait: 60 }, { idempotency_key: key });
  const [waiting, ended] = [await create("waits"), await app.decide(await create("ends"))];
  app.clock.advance(100 * DAY_MS);
  await expect.poll(() => app.store.in("default").run(ended.id)).toBe(undefined);
  expect(await create("waits")).toMatchObject({ id: waiting.id, status: "waiting" });
});

test("deleting a thread takes its answers and its chat's name, and a completion's link goes with the record", async () => {
  const app = await startOnceover(desk([], ["Hello."], PERIODS));
  async function post(path, body) {
    const headers = { authorization: `Bearer ${API_KEY}`, "content-type": "application/json" };
    await (
      await app.fetch(
        new Request(`http://127.0.0.1/v1/chat/${path}`, { method: "POST", headers, body: JSON.stringify(body) }),
      )
    ).text();
  }
  await post("desk", { id: "one", messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi." }] }] });
  await post("completions", { model: "desk", messages: [{ role: "user", content: "Hi." }] });
  const has = async (kind) => (await app.store.in("default").entities(kind, {}, EVERYTHING)).length > 0;
  const answers = async () => (await app.runs.list()).runs.map(({ answer }) => answer);
  expect([await answers(), await has("chat")]).toEqual([["Hello.", "Hello."], true]);

  for (const { id } of (await app.threads.list()).threads) await app.threads.delete(id);
  expect([await answers(), await has("chat"), await has("completion")]).toEqual([[null, null], false, true]);
  app.clock.advance(91 * DAY_MS);
  await expect.poll(() => has("completion")).toBe(false);
});

test.each([
  [{ retention_days: 0.5 }, /at least 1 day/],
  [{ audit_retention_days: 30 }, /Set retention_days to 30 or less/],
  [{ retention_days: 31, audit_retention_days: 30 }, /Set retention_days to 30 or less/],
])("%j is refused", async (config, message) => {
  await expect(checkConfig(config, { env: {} })).rejects.toThrow(message);
});
