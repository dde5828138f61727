import { expect, test } from "vitest";
import { callTool, scripted } from "../../src/sdk/testing.js";
import { inProcess } from "../gateway/clients.js";
import { counting, startOnceover } from "../support/onceover.js";
import { call, chain, graph, node, set, startWorkflow } from "./build.js";

const RESPOND = { decision: "respond", value: "Fraud." };
const EDIT = { decision: "edit", args: { amount: 5 } };
const EDITED = 'pay {"amount":5} (a person edited it, from {"amount":500}): succeeded';

test.each([call("pay", "pay"), node("pay", "webhook_out", { url: "http://127.0.0.1:9/hook" })])(
  "a $type that a person answers fails the run",
  async (step) => {
    const [pay, paid] = counting("pay");
    const app = await startWorkflow(chain({}, step), { tools: [pay], allowed_hosts: ["127.0.0.1"] });
    const { error } = await app.decide(await app.run(), RESPOND);
    expect([error?.code, error?.details, paid]).toEqual(["answered", { value: "Fraud." }, []]);
  },
);

test("an error route reads what the person answered", async () => {
  const nodes = [call("pay", "pay", {}, undefined, { on_error: "note" }), set("note", "why", "error.details.value")];
  const app = await startWorkflow(graph({ why: "str" }, nodes, "pay > end", "note > end"), {
    tools: [counting("pay")[0]],
  });
  expect((await app.decide(await app.run(), RESPOND)).output).toEqual({ why: "Fraud." });
});

test("a parent is told of an edit under its sub-agent", async () => {
  const app = await startOnceover({
    tools: [counting("pay")[0]],
    providers: {
      head: scripted(callTool("aide", { task: "Pay." }), (messages) => messages.at(-1).content),
      aide: scripted(callTool("pay", { amount: 500 }), "Paid 500."),
    },
    agents: { desk: { model: "head:m", agents: ["aide"] }, aide: { model: "aide:m", tools: ["pay"] } },
  });
  expect((await app.decide(await app.ask({ agent: "desk" }), EDIT)).answer).toContain(EDITED);
});

test("a gateway's client is told of an edit under a workflow", async () => {
  const config = { tools: [counting("pay")[0]], gateway: { tools: ["main"] } };
  const app = await startWorkflow(chain({}, call("pay", "pay", { amount: "500" })), config);
  const answering = (await inProcess(app)).client.callTool({ name: "main", arguments: {} });
  const pending = async () => (await app.approvals.list({ status: "pending" })).approvals;
  await expect.poll(pending).toHaveLength(1);
  await app.approvals.decide((await pending())[0].id, EDIT);
  const result = await answering;
  expect(result.content[0].text).toContain(EDITED);
  expect(result.structuredContent.onceover_notice).toContain(EDITED);
});
