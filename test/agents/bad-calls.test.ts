import { expect, test } from "vitest";
import { callTool, callTools } from "../../src/sdk/testing.js";
import { ALLOW_ALL, dataFile, echo, ORDER, startShop } from "../gate/fixtures.js";
import { PROVIDER_TYPES, providerMock } from "../support/provider-mock.js";

const ODD = "a\0b \ud800 '\"; <b> \n\u001b[2J";
const deep = (depth) => `{"order":"A-1","amount":1,"more":${"[".repeat(depth)}${"]".repeat(depth)}}`;

test.each([
  ["a mistyped name", "refnud", ORDER, /no tool "refnud".*"refund"/],
  ["no name", "", ORDER, /no tool/],
  ["a name that objects inherit", "__proto__", ORDER, /no tool/],
  ["a name of odd characters", ODD, ORDER, /no tool/],
  ["a huge name", "x".repeat(200_000), ORDER, /^There is no tool .{0,300}$/s],
  ["ask_user, which it does not have", "ask_user", { question: "Hm?" }, /no tool/],
  ["broken JSON", "refund", '{"order": "A-', /not valid JSON/],
  ["a list", "refund", "[1]", /JSON object/],
  ["null", "refund", "null", /JSON object/],
  ["no arguments", "refund", "", /order.*amount/],
  ["a wrong type", "refund", { order: ODD, amount: "forty" }, /amount/],
  ["a number out of range", "refund", '{"order":"A-1","amount":1e999}', /too large/],
  ["nesting past the limit", "refund", deep(100), /nested/],
  ["nesting past the stack", "refund", deep(100_000), /nested/],
])("a call with %s never runs, is explained, and can be corrected", async (_name, name, args, told) => {
  const steps = [callTool(name, args), callTool("refund", ORDER), echo];
  const app = await startShop({ steps, policy: ALLOW_ALL }, { file: dataFile() });
  const run = await app.ask();
  const [, { tool_calls }, result] = await app.messagesOf(run);
  expect(result).toMatchObject({
    tool_call_id: tool_calls[0].id,
    is_error: true,
    content: expect.stringMatching(told),
  });
  expect([run.status, app.refunds]).toEqual(["done", [ORDER]]);
  expect((await app.actionsOf(run)).map(({ tool, attempt_count }) => [tool, attempt_count])).toEqual([
    [name, 0],
    ["refund", 1],
  ]);
  expect((await app.ask({ thread_id: run.thread_id })).status).toBe("done");
});

test.each([
  ["missing", undefined],
  ["repeated", "same"],
  ["odd", ODD],
])("calls with %s ids are decided and answered one by one", async (_name, id) => {
  const steps = [callTools(...[1, 2].map((amount) => ["refund", { ...ORDER, amount }, id])), echo];
  const app = await startShop({ steps, tool: { execute: ({ amount }) => amount } }, { warmRuns: 0 });
  const run = await app.decide(await app.decide(await app.ask(), { decision: "reject" }));
  const [, { tool_calls }, ...rest] = await app.messagesOf(run);
  expect(rest.slice(0, 2)).toMatchObject([
    { tool_call_id: tool_calls[0].id, content: expect.stringMatching(/rejected/) },
    { tool_call_id: tool_calls[1].id, content: "2" },
  ]);
  expect(app.refunds).toEqual([{ ...ORDER, amount: 2 }]);
});

test("500 calls in a turn are raised together, decided at once, and run in order", async () => {
  const all = Array.from({ length: 500 }, (_, amount) => ({ ...ORDER, amount }));
  const steps = [callTools(...all.map((args) => ["refund", args])), (messages) => `${messages.length}`];
  const app = await startShop({ steps, tool: { target_key_fields: ["order"] } }, { warmRuns: 0 });
  const run = await app.ask();
  const decisions = run.waiting_on.map(({ id }) => ({ approval_id: id, decision: "approve" })).reverse();
  await app.runs.resume(run.id, { decisions });
  expect([(await app.runs.wait(run.id)).answer, app.refunds]).toEqual(["502", all]);
});

test.each(PROVIDER_TYPES)("bad calls leave a history that is fit to send back to %s", async (type) => {
  const calls = [
    { id: "same", name: "no such.tool!", args: "{}" },
    { id: "same", name: "refund", args: '{"order":"a\\u0000\\ud800"}' },
  ];
  const { provider, requests } = await providerMock(type, { calls }, { text: "Sorry." }, { text: "Hello." });
  const app = await startShop({ providers: { test: provider }, policy: ALLOW_ALL });
  const { thread_id } = await app.ask();
  expect([(await app.ask({ thread_id })).answer, app.refunds]).toEqual(["Hello.", []]);
  expect(requests[2].raw).toMatch(/There is no tool.*The arguments are not valid/);
  expect(requests[2].raw).not.toMatch(/"name":"no such|[^\\]\\u0000|[^\\]\\ud800/);
});
