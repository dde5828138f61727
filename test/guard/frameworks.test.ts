import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { tool as langChainTool } from "@langchain/core/tools";
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Agent, tool as agentsTool, RunState, run, shellTool, webSearchTool } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import * as ai6 from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as ai7 from "ai-7";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { createGuard } from "../../src/sdk/guard.js";
import { APPROVE, allowing, NOW, startGuarded } from "./fixtures.js";

const SCHEMA = z.object({ amount: z.number().max(100) });
const ARGS = { amount: 40 };

// Each framework has a conversation in which the model calls "refund" once, always as "call_0". It gives what the
// model was told, or how to resume.

const aiSdk = (sdk) => ({
  tools: (execute, inputSchema = SCHEMA, more = {}) => ({ refund: sdk.tool({ inputSchema, execute, ...more }) }),
  async converse(tools, { thread, args = ARGS, prompt = `I am ${thread}.`, earlier = [] }) {
    const call = { type: "tool-call", toolCallId: "call_0", toolName: "refund", input: JSON.stringify(args) };
    const model = new MockLanguageModelV3({
      async doGenerate({ prompt }) {
        const text = prompt.at(-1).content.at(-1).output?.value;
        const finishReason = { unified: text ? "stop" : "tool-calls" };
        const usage = { inputTokens: {}, outputTokens: {} };
        return { content: [text ? { type: "text", text } : call], finishReason, usage, warnings: [] };
      },
    });
    const context = { thread_id: thread };
    const settings = { model, tools, stopWhen: sdk.stepCountIs(3), experimental_context: context };
    async function turn(before) {
      const result = await sdk.generateText({ ...settings, toolsContext: { refund: context }, messages: before });
      const messages = JSON.parse(
        JSON.stringify([...before, ...(result.responseMessages ?? result.response.messages)]),
      );
      const asked = result.content.find(({ type }) => type === "tool-approval-request");
      const content = [{ type: "tool-approval-response", approvalId: asked?.approvalId, approved: true }];
      return asked ? { resume: () => turn([...messages, { role: "tool", content }]) } : { told: result.text, messages };
    }
    return turn([...earlier, { role: "user", content: prompt }]);
  },
});

const langGraph = {
  tools: (execute, schema = SCHEMA, more = {}) => [langChainTool(execute, { name: "refund", schema, ...more })],
  async converse(tools, { thread, args = ARGS }) {
    const asking = new AIMessage({ content: "It came broken.", tool_calls: [{ id: "call_0", name: "refund", args }] });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("model", () => ({ messages: [asking] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge("__start__", "model")
      .addEdge("model", "tools")
      .compile({ checkpointer: new MemorySaver() });
    const config = { configurable: { thread_id: thread ?? crypto.randomUUID() } };
    async function turn(input) {
      const { __interrupt__, messages } = await graph.invoke(input, config);
      if (__interrupt__) return { resume: () => turn(new Command({ resume: { [__interrupt__[0].id]: true } })) };
      return { told: messages.at(-1).content, message: messages.at(-1), again };
    }
    async function again() {
      for await (const { next, config: past } of graph.getStateHistory(config))
        if (next[0] === "tools") return (await graph.invoke(null, past)).messages.at(-1);
    }
    return turn({ messages: [{ role: "user", content: "Refund me." }] });
  },
};

const agents = {
  tools: (execute, parameters = SCHEMA, more = {}) => [
    agentsTool({ name: "refund", description: "", parameters, execute, ...more }),
  ],
  async converse(tools, { thread, args = ARGS }) {
    const repeat = modelResponder(({ request }) => [assistantMessage(request.input.at(-1).output.text)]);
    const model = new ScriptedModel([[functionCall("refund", args, { callId: "call_0" })], repeat, repeat]);
    const agent = new Agent({ name: "Support", model, tools });
    const first = await run(agent, "Refund me.", { context: { thread_id: thread } });
    if (first.interruptions.length === 0) return { told: first.finalOutput };
    const saved = first.state.toString();
    async function resume() {
      const state = await RunState.fromString(agent, saved);
      state.approve(state.getInterruptions()[0]);
      return { told: (await run(agent, state)).finalOutput };
    }
    return { resume };
  },
};

const paying = () => vi.fn(({ amount }) => `Paid ${amount}.`);
const statusesOf = async ({ actions }) => (await actions.list()).actions.map(({ status }) => status);

describe.each([
  ["AI SDK 6", aiSdk(ai6)],
  ["AI SDK 7", aiSdk(ai7)],
  ["LangGraph", langGraph],
  ["OpenAI Agents", agents],
])("%s", (name, { tools, converse }) => {
  test("a call waits in its thread's session, and the model is told of a rejection", async () => {
    const [onceover, pay] = [await startGuarded(), paying()];
    const given = tools(pay);
    const [original] = Object.values(given);
    const before = { ...original };
    const guarded = onceover.guardWith().tools(given, { refund: { preview: ({ amount }) => `Pay ${amount}` } });
    expect(Object.keys(guarded)).toEqual(Object.keys(given));
    expect(Object.values(guarded)[0]).toBeInstanceOf(original.constructor);
    const talk = converse(guarded, { thread: "t1" });
    const approval = await onceover.asked();
    expect(approval).toMatchObject({ tool: "billing.refund", args: ARGS, preview: "Pay 40", session: "t1" });
    await onceover.approvals.decide(approval.id, { decision: "reject", comment: "Too late" });
    expect((await talk).told).toMatch(/billing.refund was not called.*Too late/);
    expect(pay).not.toHaveBeenCalled();
    expect({ ...original }).toEqual(before);
  });

  test("it pauses in the framework's way, and a resume that comes early or twice pays once", async () => {
    const [onceover, pay, on_pending] = [await startGuarded(), paying(), vi.fn()];
    const paused = await converse(onceover.guardWith().tools(tools(pay), {}, { ...NOW, on_pending }), { thread: "t1" });
    const { id } = await onceover.asked();
    expect(on_pending.mock.calls[0][0].approval_id).toBe(id);
    const early = await paused.resume();
    expect(early.told ?? "still waits").toMatch("still waits");
    expect(pay).not.toHaveBeenCalled();
    await expect(onceover.approvals.decide(id, { decision: "edit", args: { amount: 101 } })).rejects.toThrow();
    await onceover.approvals.decide(id, { decision: "edit", args: { amount: 25 } });
    const told = /arguments to {"amount":25}.*\nPaid 25\.$/;
    expect((await (early.resume ?? paused.resume)()).told).toMatch(told);
    if (name !== "OpenAI Agents") expect((await paused.resume()).told).toMatch(told);
    expect(pay).toHaveBeenCalledOnce();
    expect(await statusesOf(onceover)).toEqual(["succeeded"]);
  });

  test.each([[["t1", "t2"]], [[undefined, undefined]]])("call_0 in the threads %j is two calls", async (threads) => {
    const [onceover, pay] = [await startGuarded(allowing()), paying()];
    const guarded = onceover.guardWith().tools(tools(pay));
    for (const [index, thread] of threads.entries())
      expect((await converse(guarded, { thread, prompt: `I am ${thread ? "me" : index}.` })).told).toBe("Paid 40.");
    expect(pay).toHaveBeenCalledTimes(2);
  });

  test("an allowed call does not pause", async () => {
    const [onceover, pay] = [await startGuarded(allowing()), paying()];
    expect((await converse(onceover.guardWith().tools(tools(pay), {}, NOW), { thread: "t1" })).told).toBe("Paid 40.");
  });

  test("a transform is applied once, to an edit too", async () => {
    const [onceover, pay] = [await startGuarded(), paying()];
    const cents = z.number().transform((dollars) => dollars * 100);
    // That SDK refuses a transform whose output has no schema.
    const inCents = z.object({ amount: name === "OpenAI Agents" ? cents.pipe(z.number()) : cents });
    const guarded = onceover.guardWith().tools(tools(pay, inCents));
    const scale = name.startsWith("AI SDK") ? 100 : 1;
    const edit = { decision: "edit", args: { amount: 25 * scale } };
    for (const [thread, decision, told] of [
      ["t1", APPROVE, /^Paid 4000\.$/],
      ["t2", edit, /\nPaid 2500\.$/],
    ]) {
      const talk = converse(guarded, { thread });
      const { id, args } = await onceover.asked();
      expect(args).toEqual({ amount: 40 * scale });
      await onceover.approvals.decide(id, decision);
      expect((await talk).told).toMatch(told);
    }
  });

  test("a tool that throws is uncertain, whatever the framework catches", async () => {
    const onceover = await startGuarded(allowing());
    const fail = () => Promise.reject(new Error("Reset"));
    for (const [thread, more] of [
      ["t1", {}],
      ["t2", { errorFunction: () => "Sorry." }],
    ]) {
      const guarded = onceover.guardWith().tools(tools(fail, SCHEMA, more));
      const { told } = await converse(guarded, { thread, args: { amount: thread.length + Number(thread[1]) } });
      expect(told).toMatch("may or may not have happened");
    }
    expect(await statusesOf(onceover)).toEqual(["uncertain", "uncertain"]);
  });

  test("with no server, nothing is paid, and the model is told", async () => {
    const pay = paying();
    const fetch = () => Promise.reject(new TypeError("fetch failed", { cause: { syscall: "connect" } }));
    const guard = createGuard({ url: "http://localhost", api_key: "none", app: "billing", fetch });
    expect((await converse(guard.tools(tools(pay)), { thread: "t1" })).told).toMatch("No answer from Onceover");
    expect(pay).not.toHaveBeenCalled();
  });
});

test("call_0 in a later turn of the same thread is another call", async () => {
  const [onceover, pay] = [await startGuarded(allowing()), paying()];
  const overrides = { refund: { repeatable: true } };
  const { tools, converse } = aiSdk(ai6);
  const guarded = onceover.guardWith().tools(tools(pay), overrides);
  await converse(guarded, { thread: "t1", earlier: (await converse(guarded, { thread: "t1" })).messages });
  expect(pay).toHaveBeenCalledTimes(2);
  const [refund] = onceover.guardWith().tools(langGraph.tools(pay), overrides);
  const call = { type: "tool_call", id: "call_0", name: "refund", args: ARGS };
  for (const id of ["first", "second", "second"]) {
    const state = { messages: [new AIMessage({ id, content: "", tool_calls: [call] })] };
    await refund.invoke(call, { configurable: { thread_id: "t2" }, state });
  }
  expect(pay).toHaveBeenCalledTimes(4);
});

describe("the AI SDK", () => {
  const options = { toolCallId: "call_1", messages: [] };

  test("a streaming tool still streams, and a repeat gets its last output", async () => {
    const onceover = await startGuarded(allowing());
    const given = aiSdk(ai7).tools(async function* () {
      yield* ["paying", "paid"];
    });
    const { refund } = onceover.guardWith().tools(given);
    for (const expected of [["paying", "paid"], ["paid"]]) {
      const outputs = [];
      for await (const output of refund.execute(ARGS, options)) outputs.push(output);
      expect(outputs).toEqual(expected);
    }
  });

  test("toModelOutput hides what it did after an edit, and is not given a refusal", async () => {
    const onceover = await startGuarded();
    const { tools, converse } = aiSdk(ai6);
    const toModelOutput = ({ output }) => ({ type: "text", value: output.open.toUpperCase() });
    const guarded = onceover.guardWith().tools(tools(() => ({ open: "ok", card: "4242" }), SCHEMA, { toModelOutput }));
    const edit = { decision: "edit", args: { amount: 1 } };
    for (const [thread, decision, told] of [
      ["t1", edit, /call\.\nOK$/],
      ["t2", { decision: "reject" }, /not called/],
    ]) {
      const talk = converse(guarded, { thread });
      await onceover.approvals.decide((await onceover.asked()).id, decision);
      expect((await talk).told).toMatch(told);
    }
  });

  test("what a transform made is shown, reaches the tool, and cannot be edited into something else", async () => {
    const [onceover, execute] = [await startGuarded(), vi.fn()];
    const schema = z.object({ amount: z.number(), tags: z.string().transform((text) => new Set(text.split(","))) });
    const { refund } = onceover.guardWith().tools(aiSdk(ai6).tools(execute, schema));
    const call = refund.execute(schema.parse({ amount: 1, tags: "a,b" }), options);
    const { id, args } = await onceover.asked();
    expect(args).toEqual({ amount: 1, tags: ["a", "b"] });
    const edit = (changes) => onceover.approvals.decide(id, { decision: "edit", args: { ...args, ...changes } });
    await expect(edit({ tags: ["c"] })).rejects.toThrow();
    await edit({ amount: 2 });
    await call;
    expect(execute.mock.calls[0][0]).toEqual({ amount: 2, tags: new Set(["a", "b"]) });
  });
});

describe("LangChain", () => {
  const command = (_, { toolCall }) =>
    new Command({ update: { messages: [new ToolMessage({ content: "Paid.", tool_call_id: toolCall.id })] } });
  async function* streaming() {
    yield "paying";
    return "Paid.";
  }
  test.each([
    ["a Command", command, SCHEMA, {}],
    ["a message", (_, { toolCall }) => new ToolMessage({ content: "Paid.", tool_call_id: toolCall.id }), SCHEMA, {}],
    ["an artifact", () => ["Paid.", { receipt: 1 }], SCHEMA, { responseFormat: "content_and_artifact" }],
    ["a stream", streaming, SCHEMA, {}],
    ["Zod 3", () => "Paid.", z3.object({ amount: z3.number() }), {}],
    ["JSON Schema", () => "Paid.", { type: "object", properties: { amount: { type: "number" } } }, {}],
  ])(
    "a tool with %s tells of an edit, and a replay of its step gets the stored result",
    async (_, body, schema, more) => {
      const [onceover, execute] = [await startGuarded(), vi.fn(body)];
      const talk = langGraph.converse(onceover.guardWith().tools(langGraph.tools(execute, schema, more)), {
        thread: "t1",
      });
      const { id, why } = await onceover.asked();
      expect(why).toBe("It came broken.");
      await onceover.approvals.decide(id, { decision: "edit", args: { amount: 1 } });
      const { message, again } = await talk;
      const expected = { type: "tool", tool_call_id: "call_0", content: expect.stringMatching(/changed.*\nPaid\.$/) };
      expect(message).toMatchObject(expected);
      expect(await again()).toMatchObject({ ...expected, artifact: message.artifact });
      expect(execute).toHaveBeenCalledOnce();
    },
  );

  test("a node that polls a read by hand gets fresh results, and its write is made once across a resume", async () => {
    const [onceover, pay, look] = [await startGuarded(), paying(), vi.fn(() => `Look ${look.mock.calls.length}.`)];
    const given = [...langGraph.tools(pay), ...langGraph.tools(look, SCHEMA, { name: "status" })];
    const [refund, status] = onceover.guardWith().tools(given, { status: { side_effect: "read" } }, NOW);
    async function work(_, config) {
      const told = [];
      for (const tool of [status, status, refund]) told.push(await tool.invoke(ARGS, config));
      return { messages: [new AIMessage(told.join(" "))] };
    }
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("work", work)
      .addEdge("__start__", "work")
      .compile({ checkpointer: new MemorySaver() });
    const config = { configurable: { thread_id: "t1" } };
    await graph.invoke({ messages: [] }, config);
    await onceover.approvals.decide((await onceover.asked()).id, APPROVE);
    const { messages } = await graph.invoke(new Command({ resume: true }), config);
    expect(messages.at(-1).content).toBe("Look 1. Look 2. Paid 40.");
    expect(pay).toHaveBeenCalledOnce();
  });

  test("a tool that takes a string is guarded when it is invoked by hand", async () => {
    const onceover = await startGuarded(allowing());
    const [shout] = onceover.guardWith().tools([langChainTool((text) => text.toUpperCase(), { name: "shout" })]);
    expect(await shout.invoke("hi")).toBe("HI");
    expect(await statusesOf(onceover)).toEqual(["succeeded"]);
  });
});

test("a tool that runs elsewhere is kept with a warning, and nothing else slips through", async () => {
  const guard = (await startGuarded()).guardWith();
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const [ask, search] = [ai6.tool({ inputSchema: SCHEMA }), webSearchTool()];
  expect([guard.tools({ ask }).ask, guard.tools([search])[0]]).toEqual([ask, search]);
  expect(warn.mock.calls.map(([text]) => text)).toEqual([
    expect.stringMatching('"ask"'),
    expect.stringMatching("web_search"),
  ]);
  warn.mockRestore();
  const shell = shellTool({ shell: { run: async () => ({ output: [] }) } });
  const [refund] = agents.tools(paying());
  expect(() => guard.tools({ ask }, { ask: { risk_level: "R3" } })).toThrow("cannot be guarded");
  expect(() => guard.tools([shell])).toThrow('{ "shell": false }');
  expect(guard.tools([shell], { shell: false })[0]).toBe(shell);
  expect(() => guard.tools([refund], { refnud: {} })).toThrow(/names no tool.*refund/);
  expect(() => guard.tools([refund], { refund: { side_efect: "read" } })).toThrow("side_efect");
  expect(() => guard.tools([refund], {}, { sesion: "t1" })).toThrow("sesion");
  expect(() => guard.tools([refund, refund])).toThrow("two tools");
  expect(() => guard.tools(refund)).toThrow("expected a list");
});
