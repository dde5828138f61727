import { describe, expect, test } from "vitest";
import { saysTooLong } from "../../src/adapters/models/profiles.js";
import { ModelOutage } from "../../src/core/model/message.js";
import { movableClock } from "../../src/sdk/testing.js";
import { desk, startOnceover } from "../support/onceover.js";
import { PROVIDER_TYPES, providerMock } from "../support/provider-mock.js";
import { chatChunk, streams } from "../support/provider-mock-streams.js";
import { chain, node, startWorkflow } from "../workflows/build.js";
import { asking, askingMock, result, stored, tool, user } from "./asking.js";

const CHAT = "openai-compatible";
const chatReply = (content, usage) => ({ events: [chatChunk({ content }), { ...chatChunk({}, "stop"), usage }] });

test.each(PROVIDER_TYPES)("%s: an empty reply is tried again, and then the fallback is", async (type) => {
  const { ask, requests } = await askingMock(
    type,
    ["", " \n", "", ""].map((text) => ({ text })),
  );
  const reply = await ask({ models: ["mock:m", "fake:Hello"] });
  expect([reply.message.content, requests.length]).toEqual(["Hello", 4]);
});

test("empty replies are no outage to wait for", async () => {
  const { ask } = await askingMock(CHAT, Array(4).fill({ text: "" }));
  const error = await ask().catch((thrown) => thrown);
  expect(error.message).toContain("no text and no calls");
  expect(error).not.toBeInstanceOf(ModelOutage);
});

describe("a rate limit inside a 200 stream", () => {
  const limited = (message) => ({ type: "tokens", code: "rate_limit_exceeded", message, param: null });
  const inOpenai = (words) => ({ type: "error", sequence_number: 1, error: limited(words) });
  test.each([
    ["openai", [inOpenai("Please try again in 11.5s. Visit our site.")], 11_500],
    ["openai", [...streams.openai({ text: "Hel" }).slice(0, 3), inOpenai("Please try again in 900ms.")], 900],
    [CHAT, [{ error: limited("Reduce the length of the messages, or try again in 0m41.2s.") }], 41_200],
    [CHAT, [{ error: { code: "429", message: "Please retry after 6 seconds." } }], 6000],
    [CHAT, [{ choices: [{ delta: {}, error: { code: 429, message: "Please wait 1 minute." } }] }], 60_000],
    [
      "anthropic",
      [{ type: "error", error: { type: "rate_limit_error", message: "Try again in 20 seconds." } }],
      20_000,
    ],
    ["google", [{ error: { code: 429, message: "Quota exceeded. Please retry in 34.5s." } }], 34_500],
  ])("is waited for as told: %s %#", async (type, events, waitMs) => {
    const { ask, pauses } = await askingMock(type, [{ events }, { text: "Hello" }]);
    expect((await ask()).message.content).toBe("Hello");
    expect(pauses).toEqual([waitMs]);
  });
});

test("a model that sends only pings is not silent", async () => {
  const clock = movableClock({ frozen: true });
  const [start, ...rest] = streams.anthropic({ text: "Hello" });
  const { provider, requests } = await providerMock("anthropic", { events: [start], end: "hang" });
  let reads = 0;
  const now = () => {
    reads += 1;
    return clock.now();
  };
  const reply = asking({ mock: provider }, { clock: { ...clock, now }, models: ["mock:m"] }).ask({ attempts: 1 });
  await expect.poll(() => requests.length).toBe(1);
  for (let minutes = 0; minutes < 12; minutes += 4) {
    const before = reads;
    requests[0].send({ type: "ping" });
    // The clock is read when bytes arrive.
    await expect.poll(() => reads).toBeGreaterThan(before);
    clock.advance(240_000);
  }
  for (const event of rest) requests[0].send(event);
  requests[0].end();
  expect((await reply).message.content).toBe("Hello");
});

describe("the prompt cache", () => {
  const marksIn = ({ raw }) => raw.split('"cache_control"').length - 1;

  test("Anthropic is asked to keep the instructions, the last prompt and this one", async () => {
    const { ask, requests } = await askingMock("anthropic", [{ text: "a" }, { text: "b" }]);
    const turn = (n) => [user(`q${n}`), { role: "assistant", content: `a${n}` }];
    const messages = [{ role: "system", content: "Be kind." }, ...turn(1), ...turn(2), user("q3")];
    await ask({ messages });
    const { system, messages: sent } = requests[0].body;
    const marked = [...system, ...sent.flatMap(({ content }) => content)].filter((block) => block.cache_control);
    expect(marked.map(({ text }) => text)).toEqual(["Be kind.", "q2", "q3"]);
    await ask({ messages, params: { provider_options: { anthropic: { cacheControl: false } } } });
    expect(marksIn(requests[1])).toBe(0);
  });

  test("Claude behind OpenRouter is cached too, unless the server refuses that", async () => {
    const refusal = { status: 400, message: "Unknown field: cache_control" };
    const { ask, requests } = await askingMock(CHAT, [refusal, { text: "a" }]);
    await ask({ models: ["mock:anthropic/claude"] });
    expect(requests.map(marksIn)).toEqual([1, 0]);
  });

  test.each([
    ["claude-sonnet-5", {}, 0.0245],
    ["claude-sonnet-5-5", {}, 0.0195],
    ["claude-fable-5-1", {}, 0.017],
    ["claude-sonnet-5", { cache_read: 2, cache_write: 20 }, 0.042],
  ])("reads and writes have their own prices: %s with %o", async (name, own, cost_usd) => {
    const events = streams.anthropic({ text: "Hello" });
    const usage = { input_tokens: 200, cache_read_input_tokens: 10_000, cache_creation_input_tokens: 1000 };
    events[0] = { type: "message_start", message: { id: "m", usage } };
    const { provider } = await providerMock("anthropic", { events });
    const model = `test:${name}`;
    const prices = { [model]: { input: 10, output: 0, ...own } };
    const app = await startOnceover(desk([], [], { providers: { test: provider }, prices, agent: { model } }));
    expect((await app.ask()).usage).toEqual({ input_tokens: 11_200, output_tokens: 7, cost_usd });
  });
});

describe("usage", () => {
  test("that is not reported is estimated, marked so, and counts towards a budget", async () => {
    const call = { index: 0, id: "c", function: { name: "nothing", arguments: "{}" } };
    const calling = { events: [chatChunk({ tool_calls: [call] }, "tool_calls")] };
    const { provider, requests } = await providerMock(CHAT, calling, calling);
    const app = await startOnceover(desk([], [], { providers: { test: provider }, agent: { budget: { tokens: 1 } } }));
    const run = await app.ask();
    expect([run.status, requests.length, run.usage.estimated]).toEqual(["waiting", 1, true]);
    expect(Math.min(run.usage.input_tokens, run.usage.output_tokens)).toBeGreaterThan(0);
  });

  test.each([
    [10.5, 2.25, { input_tokens: 11, output_tokens: 3 }],
    [-5, -1, { output_tokens: 2, estimated: true }],
    [1e300, 0, { output_tokens: 2, estimated: true }],
  ])("of %d and %d tokens is stored as whole counts", async (prompt_tokens, completion_tokens, expected) => {
    const usage = { prompt_tokens, completion_tokens, prompt_tokens_details: { cached_tokens: 1e6 } };
    const { provider } = await providerMock(CHAT, chatReply("Hello", usage));
    const prices = { "test:model": { input: 1, output: 1, cache_read: 0 } };
    const run = await (await startOnceover(desk([], [], { providers: { test: provider }, prices }))).ask();
    expect(run).toMatchObject({ status: "done", usage: expected });
    expect(run.usage.input_tokens).toSatisfy((count) => Number.isInteger(count) && count > 0 && count < 100);
    expect(run.usage.cost_usd).toBeGreaterThan(0);
  });
});

describe("OpenRouter", () => {
  test("gets its reasoning_details back, each block whole, and no other provider does", async () => {
    const text = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 };
    const sealed = { type: "reasoning.encrypted", data: "SEALED", id: "c1", index: 0 };
    const pieces = [{ ...text, text: "Let " }, { ...text, text: "me." }, { ...text, signature: "SIG" }, sealed];
    const before = pieces.map((piece) => chatChunk({ reasoning: piece.text, reasoning_details: [piece] }));
    const first = { before, calls: [{ id: "c1", name: "look", args: "{}" }] };
    const { provider, requests } = await providerMock(CHAT, first, { text: "a" }, { text: "b" });
    const { ask } = asking({ router: provider, other: provider }, { models: ["router:m"] });
    const messages = [user("Hi"), stored((await ask({ tools: [tool("look")] })).message), result("ok")];
    await ask({ messages });
    await ask({ messages, models: ["other:m"] });
    expect(requests[1].body.messages[1].reasoning_details).toEqual([
      { ...text, text: "Let me.", signature: "SIG" },
      sealed,
    ]);
    expect(requests[1].raw).not.toContain("reasoning_content");
    expect(requests[2].raw).not.toContain("SEALED");
  });

  const error = { code: 400, message: "Provider returned error", metadata: { raw: '{"error":"prompt is too long"}' } };
  test.each([{ status: 400, body: JSON.stringify({ error }) }, { events: [{ ...chatChunk({}, "error"), error }] }])(
    "shows the cause that its own provider gave %#",
    async (reply) => {
      const { ask } = await askingMock(CHAT, [reply]);
      const message = expect.stringContaining('Provider returned error: {"error":"prompt is too long"}');
      await expect(ask()).rejects.toMatchObject({ message, details: { too_long: true } });
    },
  );
});

describe("a request that is too long", () => {
  test.each([
    "Your request exceeded model token limit: 5000",
    "invalid params, context window exceeds limit",
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
    "prompt token count of 9000 exceeds the limit of 8192",
    "prompt too long; exceeded max context length by 808 tokens",
    "the input length exceeds the context length",
    "Range of input length should be [1, 8192]",
    "Prompt exceeds max length",
    "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192.",
    "too many tokens: total number of tokens in the prompt cannot exceed 8192",
    "Context size has been exceeded.",
  ])("is known by: %s", async (message) => {
    const { ask } = await askingMock(CHAT, [{ status: 400, message }]);
    await expect(ask()).rejects.toMatchObject({ details: { too_long: true } });
  });

  test.each(["Too many tokens, please wait before trying again.", "max_tokens exceeds the limit of 8192"])(
    "is not: %s",
    (message) => expect(saysTooLong(message, 400)).toBe(false),
  );
});

describe("reasoning in tags", () => {
  test.each([
    ["<think>\nIs it {}?\n</think>\n\nYes", "Yes"],
    ["\n<thinking>Hm.</thinking>Yes", "Yes"],
    ["[THINK]Hm.[/THINK]Yes", "Yes"],
    ["Hm.\n</think>\n\nYes", "Yes"],
    ["Models write\n<think>\nthis\n</think>\n\nfirst.", null],
    ["End it with </think>.", null],
    ["<th", null],
  ])("is no part of the answer: %j", async (text, answer) => {
    const events = [...[...text].map((content) => chatChunk({ content })), chatChunk({}, "stop")];
    const { ask, streamed } = await askingMock(CHAT, [{ events }]);
    expect((await ask()).message.content).toBe(answer ?? text);
    expect(streamed.slice(streamed.lastIndexOf(null) + 1).join("")).toBe(answer ?? text);
    if (/^\s*[<[]/.test(text)) expect(streamed).not.toContain(null);
  });

  test("does not spoil a classifier", async () => {
    const { provider } = await providerMock(CHAT, { text: "<think>Not other.</think>refund" });
    const classifier = node("a", "classifier", { model: "test:m", labels: ["refund", "other"], output_key: "kind" });
    const { run } = await startWorkflow(chain({ kind: "str" }, classifier), { providers: { test: provider } });
    expect((await run("Money back!")).output).toEqual({ kind: "refund" });
  });

  test("does not spoil output_schema", async () => {
    const { provider } = await providerMock(CHAT, { text: '<think>Maybe {"n":1}.</think>\n{"n":2}' });
    const agent = { output_schema: { type: "object" } };
    const app = await startOnceover(desk([], [], { providers: { test: provider }, agent }));
    expect((await app.ask()).output).toEqual({ n: 2 });
  });
});

describe("Azure", () => {
  const params = { max_output_tokens: 99, temperature: 0.2 };

  test("a reasoning model gets max_completion_tokens, and the address keeps its api-version", async () => {
    const { provider, requests } = await providerMock(CHAT, { text: "a" });
    const azure = { ...provider, base_url: `${provider.base_url}?api-version=preview` };
    await asking({ azure }).ask({ models: ["azure:o4-mini"], params });
    expect(requests[0].url).toBe("/v1/chat/completions?api-version=preview");
    expect([requests[0].body.max_completion_tokens, requests[0].body.max_tokens]).toEqual([99, undefined]);
  });

  test("what a deployment of any name refuses is learnt once", async () => {
    const refusals = [
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      "Unsupported value: 'temperature' does not support 0.2 with this model.",
      "Unknown parameter: 'stream_options'.",
    ].map((message) => ({ status: 400, message }));
    const { ask, requests, logged } = await askingMock(CHAT, [...refusals, { text: "a" }, { text: "b" }]);
    await ask({ params });
    await ask({ params });
    expect(Object.keys(requests[4].body).sort()).toEqual(["max_completion_tokens", "messages", "model", "stream"]);
    expect(logged).toHaveLength(3);
  });
});
