import { describe, expect, test, vi } from "vitest";
import { Gate } from "../../src/core/gate/gate.js";
import { ToolError } from "../../src/index.js";
import { ALLOW_ALL, dataFile, untilStatus } from "../gate/fixtures.js";
import { CACHE_MODES, counting, startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { noteTools, SET_A, storedAction } from "./fixtures.js";

async function start(set = {}, config = {}, options = {}) {
  const shop = noteTools(set);
  return { ...(await startOnceover({ tools: shop.tools, ...config }, options)), ...shop };
}

const first = async (app, run) => (await app.pending(run))[0];

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("a card has the diff, and the action keeps the target and its undo", async () => {
    const app = await start({ context: () => ({ owner: "Ada" }) }, {}, { warmRuns });
    const run = await app.call("set", SET_A);
    expect(await first(app, run)).toMatchObject({
      preview: "Set a",
      can_undo: true,
      context: { owner: "Ada" },
      evidence: {
        diffs: [{ path: "a", before: "one\ntwo\n", after: "one\n2\n", patch: "@@ -1,2 +1,2 @@\n one\n-two\n+2" }],
      },
    });
    await app.decide(run);
    expect(await storedAction(app, run)).toMatchObject({
      status: "succeeded",
      can_undo: true,
      before: { value: "one\ntwo\n" },
      undo: { tool: "set", args: { id: "a", text: "one\ntwo\n" } },
    });
  });

  test("a change in the target asks again, even if the preview does not show it", async () => {
    const app = await start({ preview: undefined }, {}, { warmRuns });
    const run = await app.call("set", SET_A);
    app.notes.a = "theirs";
    expect([(await app.decide(run)).status, app.sets]).toEqual(["waiting", []]);
    expect((await first(app, run)).reasons[0]).toMatch(/has changed since it was approved/);
    await app.decide(run);
    expect((await storedAction(app, run)).undo.args.text).toBe("theirs");
  });
});

describe("check", () => {
  const FAILED = { status: "failed", error: { code: "check_failed", message: "Note a is locked." }, attempt_count: 0 };

  test.each([{}, ALLOW_ALL])("a refusal fails the call unasked and unsent, under %j", async (policy) => {
    const app = await start({}, { policy });
    app.notes.a = "locked";
    expect(await app.actionsOf(await app.call("set", SET_A))).toMatchObject([FAILED]);
    expect([(await app.approvals.list()).approvals, app.sets]).toEqual([[], []]);
  });

  test("it runs again before the send, and on an edit", async () => {
    const app = await start();
    const run = await app.call("set", SET_A);
    app.notes.a = "locked";
    await expect(app.decide(run, { decision: "edit", args: { id: "a", text: "x" } })).rejects.toThrow(/is locked/);
    expect([await app.actionsOf(await app.decide(run)), app.sets]).toMatchObject([[FAILED], []]);
  });

  test("any other error proves nothing, so people are asked", async () => {
    const check = () => Promise.reject(new Error("Down."));
    const app = await start({ check }, { policy: ALLOW_ALL });
    const run = await app.call("set", SET_A);
    expect((await first(app, run)).reasons).toContain("The tool could not check this call: Down.");
    expect([(await app.decide(run)).status, app.sets]).toEqual(["done", [SET_A]]);
  });

  test("a denied call reads nothing", async () => {
    const app = await start({}, { policy: { write_policy: "read_only" } });
    expect([await app.actionsOf(await app.call("set", SET_A)), app.gets]).toMatchObject([[{ status: "denied" }], []]);
  });

  test("a re-send under the same key is not stopped by its own first attempt, and keeps the first undo", async () => {
    const app = await start({
      idempotent_for_seconds: 600,
      execute({ id }, { attempt }) {
        app.notes[id] = "locked";
        if (attempt === 1) throw new Error("Lost.");
      },
    });
    const run = await app.call("set", SET_A);
    await app.approvals.decide((await first(app, run)).id, { decision: "approve" });
    await vi.waitUntil(async () => (await storedAction(app, run)).interruption, { timeout: 30_000 });
    app.clock.advance(1000);
    await untilStatus(app, run, "done");
    expect(await storedAction(app, run)).toMatchObject({ attempt_count: 2, undo: { args: { text: "one\ntwo\n" } } });
  });
});

describe("ctx.read", () => {
  const reading = (tool, args) => ({ before: undefined, preview: (_, { read }) => read(tool, args) });

  test.each([
    ["a write", "set", {}, /"set" is a write/],
    ["an unknown tool", "nope", {}, /"nope" does not exist/],
    ["a denied read", "get", { rules: [{ tool: "get", then: "deny" }] }, /policy denies this call of get/],
    ["a read that asks", "get", { rules: [{ tool: "get", then: "ask" }] }, /would need an approval/],
  ])("it does not make %s", async (_, tool, policy, why) => {
    const app = await start(reading(tool, { id: "b" }), { policy });
    const approval = await first(app, await app.call("set", SET_A));
    expect([approval.preview, approval.reasons.at(-1)]).toEqual([null, expect.stringMatching(why)]);
    expect([app.gets, app.sets]).toEqual([[], []]);
  });

  test("a read's refusal fails a check, and reads do not nest for ever", async () => {
    const [missing] = counting("missing", {
      side_effect: "read",
      execute: () => Promise.reject(new ToolError("No such order.")),
    });
    const [loop, loops] = counting("loop", { side_effect: "read", context: (_, { read }) => read("loop") });
    const [pay] = counting("pay", { check: (_, { read }) => read("loop").then(() => read("missing")) });
    const app = await startOnceover({ tools: [missing, loop, pay] });
    expect((await app.actionsOf(await app.call("pay")))[0].error.message).toBe("No such order.");
    expect(loops).toHaveLength(3);
  });

  test("an approver's edit may change what is written, but not what is read", async () => {
    const { tools, gets, notes } = noteTools();
    const team = await startTeam({ tools }, { ann: "approver", root: "admin" });
    const { id } = await first(team, await team.call("set", SET_A));
    const args = { id: "b", text: "" };
    await expect(team.ann.approvals.preview(id, { args })).rejects.toMatchObject({ code: "forbidden" });
    await expect(team.ann.approvals.decide(id, { decision: "edit", args })).rejects.toMatchObject({
      code: "forbidden",
    });
    expect(gets).not.toContainEqual({ id: "b" });
    expect((await team.root.approvals.preview(id, { args })).evidence.diffs[0].before).toBe("private\n");
    const edited = await team.ann.approvals.decide(id, { decision: "edit", args: { id: "a", text: "hers" }, wait: 60 });
    expect([edited.evidence.diffs[0].after, notes.a]).toEqual(["hers", "hers"]);
  });

  test("an edit does not approve a change that came while its editor looked", async () => {
    const app = await start();
    const run = await app.call("set", SET_A);
    app.notes.a = "theirs";
    await app.decide(run, { decision: "edit", args: { id: "a", text: "mine" }, preview: "Set a" });
    expect([(await first(app, run)).evidence.diffs[0].before, app.sets]).toEqual(["theirs", []]);
  });
});

describe("undo", () => {
  const SECRET = "sk-0123456789abcdef";

  test("a rule on can_undo asks if the target could not be read", async () => {
    const rules = [
      { when: "can_undo", then: "allow" },
      { tool: "get", when: "args.id == 'b'", then: "deny" },
    ];
    const app = await start({}, { policy: { rules } });
    expect((await app.call("set", SET_A)).status).toBe("done");
    const approval = await first(app, await app.call("set", { id: "b", text: "" }));
    expect(approval).toMatchObject({ can_undo: false, no_undo_reason: "Its target could not be read." });
  });

  test("a tool with no undo, and an undo that gives null, say so", async () => {
    const app = await start({}, { policy: ALLOW_ALL });
    const actionOf = async (...call) => (await app.actionsOf(await app.call(...call)))[0];
    expect((await actionOf("get", { id: "a" })).can_undo).toBe(false);
    expect(await actionOf("set", { id: "new", text: "x" })).toMatchObject({ status: "succeeded", can_undo: false });
  });

  test("a target with a secret is neither stored nor written back with the secret hidden", async () => {
    const app = await start();
    await app.secrets.create({ name: "key", value: SECRET });
    app.notes.a = `KEY=${SECRET}\n`;
    const run = await app.call("set", SET_A);
    const approval = await first(app, run);
    expect(approval).toMatchObject({ can_undo: false, no_undo_reason: expect.stringMatching(/secret/) });
    await app.decide(run);
    expect((await storedAction(app, run)).undo).toBeUndefined();
    expect(JSON.stringify(await app.store.in("default").journal(run.id, 0, 1000))).not.toContain(SECRET);
  });

  test("another process finds the undo, and whether the target has changed since", async () => {
    const file = dataFile();
    const { tools, notes } = noteTools();
    const app = await startOnceover({ tools, policy: ALLOW_ALL }, { file });
    const run = await app.call("set", SET_A);
    await app.close();
    const next = await startOnceover({ tools }, { file });
    // No operation gives the gate, so it is taken from a call that one makes.
    const spy = vi.spyOn(Gate.prototype, "decide");
    await next.decide(await next.call("set", { id: "c", text: "" }));
    const [gate] = spy.mock.contexts;
    spy.mockRestore();
    const action = await storedAction(next, run);
    const call = { tool: "set", args: { id: "a", text: "one\ntwo\n" } };
    expect(await gate.undoFor(action)).toEqual({ call, has_changed: false });
    notes.a = "later";
    expect(await gate.undoFor(action)).toEqual({ call, has_changed: true });
    expect(await gate.undoFor({ ...action, undo: undefined, after_digest: undefined })).toEqual({
      call,
      has_changed: null,
    });
  });
});

describe("what is shown", () => {
  async function shown(preview) {
    const app = await startOnceover({ tools: [counting("pay", { preview: () => preview })[0]] });
    return first(app, await app.call("pay"));
  }
  const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");

  test("text, and an object of another shape, stay text", async () => {
    expect(await shown("Pay.")).toMatchObject({ preview: "Pay.", evidence: null, can_undo: false });
    expect(await shown({ title: "Pay", amount: 5 })).toMatchObject({
      preview: '{"title":"Pay","amount":5}',
      evidence: null,
    });
  });

  test("a link is http or https, with no login", async () => {
    const urls = [
      "https://shop.example/o/1",
      "javascript:alert(1)",
      "//shop.example",
      "https://bank.example@shop.example",
    ];
    const { evidence } = await shown({ links: urls.map((url) => ({ label: "Order", url })) });
    expect([evidence.links, evidence.notes.length]).toEqual([[{ label: "Order", url: urls[0] }], 3]);
  });

  test("two small changes in a long text are shown whole, and a rewrite is cut and says so", async () => {
    const before = lines(50_000, (index) => `line ${index}`);
    const after = before.replace("line 7\n", "seven\n").replace("line 49990\n", "");
    const small = (await shown({ diffs: [{ path: "a", before, after }] })).evidence;
    expect(small).toMatchObject({ is_cut: false, diffs: [{ added: 1, removed: 2, notes: [] }] });
    expect(small.diffs[0].patch.match(/^@@.*/gm)).toEqual(["@@ -5,7 +5,7 @@", "@@ -49988,7 +49988,6 @@"]);
    const large = (await shown({ diffs: [{ path: "a", before, after: before.toUpperCase() }] })).evidence;
    expect(large).toMatchObject({ is_cut: true, diffs: [{ added: 50_000, notes: [expect.stringMatching(/is cut/)] }] });
    expect(JSON.stringify(large).length).toBeLessThan(250_000);
  });

  test.each([
    ["a\r\nb\r\n", "a\nc\n", " a\n-b\n+c", ["Every line ending changes from CRLF to LF."]],
    ["a\r\nb\n", "a\nb\n", "-a\r\n+a\n b", []],
    ["a\n", "a", "-a\n+a\n\\ No newline at end of file", []],
    [{ paid: 1, id: 7 }, { paid: 2, id: 7 }, ' {\n-  "paid": 1,\n+  "paid": 2,\n   "id": 7\n }', []],
  ])("the change from %j to %j can be seen", async (before, after, patch, notes) => {
    const [diff] = (await shown({ diffs: [{ path: "a", before, after }] })).evidence.diffs;
    expect([diff.patch.replace(/^@@.*\n/, ""), diff.notes]).toEqual([patch, notes]);
  });
});
