import { describe, expect, test } from "vitest";
import { rowsOf } from "../../src/core/model/action.js";
import { openApproval } from "../../src/core/model/approval.js";
import { EVERYTHING } from "../../src/core/model/reader.js";
import { firstIdAt } from "../../src/lib/clock.js";
import { AT, bench, NOW_MS, STORES } from "./fixtures.js";

const idAt = (prefix, ms, name = "a") => firstIdAt(prefix, NOW_MS + ms) + name;
const SPAN = { since_ms: NOW_MS, until_ms: NOW_MS + 1000 };

describe.each(STORES)("totals on $name", ({ open }) => {
  test("runs are summed by status, each tree once, within the span and the workspace", async () => {
    const { store, reader, commit, start, end, driverOf } = await bench(open);
    const [before, first, last, after] = [-1, 0, 999, 1000].map((ms) => idAt("run", ms));
    const child = idAt("run", 5);
    await commit(...[before, first, last, after].map((id) => start(id)));
    await commit(start(child, { parent: await reader.run(first) }));
    const spend = async (id, usage) => commit({ ...(await driverOf(id)), usage });
    await spend(first, { input_tokens: 10, output_tokens: 1, cost_usd: 0.5 });
    await spend(child, { input_tokens: 20, output_tokens: 2, cost_usd: 0.25 });
    await spend(last, { input_tokens: 40, output_tokens: 4 });
    await commit(end(first), end(last, "failed"));
    expect((await reader.runTotals(SPAN)).toSorted((a, b) => a.status.localeCompare(b.status))).toEqual([
      { status: "done", count: 1, input_tokens: 30, output_tokens: 3, cost_usd: 0.75 },
      { status: "failed", count: 1, input_tokens: 40, output_tokens: 4, cost_usd: null },
    ]);
    expect(await store.in("other").runTotals(SPAN)).toEqual([]);
  });

  test("approvals are counted by tool, and only people's decisions are timed", async () => {
    const { store, reader, commit, start } = await bench(open);
    await commit(start("run_a"));
    let made = 0;
    const ask = (status, afterMs, { atMs = 0, ...more } = {}) => {
      const where = { id: idAt("apr", atMs, `n${made++}`), run_id: "run_a", root_run_id: "run_a", key: null };
      const times = { created_at: AT, settled_at: new Date(NOW_MS + afterMs).toISOString() };
      const rest = { workspace_id: "default", version: 0, tool: 'p"a\0y', decisions: [], ballots: [], status };
      return rowsOf([openApproval({ ...where, ...times, ...rest, ...more })]);
    };
    await commit(
      ...[1, 2, 3, 4, 5, 6, 7].map((ms) => ask("approved", ms)),
      ask("approved", 8, { decisions: [{ decision: "edit" }] }),
      ask("rejected", 9),
      ask("answered", 10, { tool: null }),
      ask("expired", 5000),
      ask("approved", 5000, { atMs: 1000 }),
    );
    const { counts, waits } = await reader.approvalTotals(SPAN);
    expect(waits).toEqual({ count: 10, median_ms: 5.5, p90_ms: 9 });
    expect(counts.map(({ tool, status, edited, count }) => `${tool} ${status} ${edited} ${count}`).sort()).toEqual(
      ["approved false 7", "approved true 1", "expired false 1", "rejected false 1"].map((row) => `p"a\0y ${row}`),
    );
    const nothing = { counts: [], waits: { count: 0, median_ms: null, p90_ms: null } };
    expect(await store.in("other").approvalTotals(SPAN)).toEqual(nothing);
  });

  test("a busy span is summed exactly, and the event loop turns meanwhile", async () => {
    const { reader, commit, start } = await bench(open);
    const numbers = Array.from({ length: 4100 }, (_, number) => number);
    const runId = (number) => idAt("run", number % 7, `n${number}`);
    const ask = (number) => {
      const where = { id: idAt("apr", number % 7, `n${number}`), run_id: runId(number), root_run_id: runId(number) };
      const times = { created_at: AT, settled_at: new Date(NOW_MS + number + 1).toISOString() };
      const rest = { workspace_id: "default", key: null, version: 0, tool: "pay", decisions: [], ballots: [] };
      return rowsOf([openApproval({ ...where, ...times, ...rest, status: "approved" })]);
    };
    await commit(...numbers.flatMap((number) => [start(runId(number)), ask(number)]));
    const sum = (rows) => rows.reduce((total, { count }) => total + count, 0);
    let hasTurned = false;
    setImmediate(() => {
      hasTurned = true;
    });
    expect([sum(await reader.runTotals(SPAN)), hasTurned]).toEqual([4100, true]);
    const { counts, waits } = await reader.approvalTotals(SPAN);
    expect([sum(counts), waits]).toEqual([4100, { count: 4100, median_ms: 2050.5, p90_ms: 3690 }]);
  });

  test("two filters that seldom meet find every row once, in either order and over pages", async () => {
    const { reader, commit, start } = await bench(open);
    const runs = Array.from({ length: 1500 }, (_, at) => ({
      id: idAt("run", Math.floor(at / 50), String(at).padStart(4, "0")),
      agent: at % 2 === 0 || at % 7 === 0 ? "a" : "b",
      kind: at % 2 === 1 || at > 1400 ? "k" : "l",
    }));
    await commit(...runs.map(({ id, ...spec }) => start(id, spec)));
    async function found(filter, order, limit, cursor = undefined) {
      const ids = (await reader.runs(filter, { order, limit, cursor })).map(({ id }) => id);
      expect(ids.length).toBeLessThanOrEqual(limit);
      return ids.length < limit ? ids : [...ids, ...(await found(filter, order, limit, ids.at(-1)))];
    }
    const wanted = runs.filter(({ agent, kind }) => agent === "a" && kind === "k").map(({ id }) => id);
    expect(await found({ agent: "a", kind: "k" }, "asc", 60)).toEqual(wanted);
    expect(await found({ agent: "a", kind: "k" }, "desc", 60)).toEqual(wanted.toReversed());
    // Here every row matches, and so do those at which a step ends.
    const ofA = runs.filter(({ agent }) => agent === "a").map(({ id }) => id);
    expect(await found({ agent: "a", parent_id: null }, "asc", 1000)).toEqual(ofA);
    expect(await found({ agent: "a", parent_id: null }, "desc", 1000)).toEqual(ofA.toReversed());
  });

  test("runs are found by kind, actor, having no parent, and opening a thread", async () => {
    const { reader, commit, start, end } = await bench(open);
    const forApp = start("run_e", { kind: "code" });
    Object.assign(forApp.start.run, { acts_for: true, actor: { id: "u1" } });
    await commit(start("run_a", { thread_id: "thr_a", thread: "new" }), forApp);
    await commit(start("run_b", { thread_id: "thr_a", thread: "queue" }));
    await commit(start("run_c", { thread_id: "thr_c", thread: "new" }));
    await commit(start("run_d", { parent: await reader.run("run_a") }), end("run_c"));
    const found = async (filter) => (await reader.runs(filter, EVERYTHING)).map(({ id }) => id.at(-1)).join("");
    expect(await found({ parent_id: null })).toBe("abce");
    expect([await found({ kind: "code" }), await found({ actor: "u1" })]).toEqual(["e", "e"]);
    expect(await found({ actor: "owner" })).toBe("abcd");
    expect(await found({ opens_thread: true })).toBe("ac");
    await commit({ delete_thread: "thr_c" });
    expect(await found({ opens_thread: true })).toBe("a");
  });
});
