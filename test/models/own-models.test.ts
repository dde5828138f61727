import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { expect, test } from "vitest";
import { movableClock } from "../../src/sdk/testing.js";
import { counting, desk, startOnceover } from "../support/onceover.js";
import { providerMock } from "../support/provider-mock.js";
import { asking } from "./asking.js";

const MAKERS = {
  openai: createOpenAI,
  anthropic: createAnthropic,
  google: createGoogleGenerativeAI,
  "openai-compatible": (settings) => createOpenAICompatible({ ...settings, name: "mine" })("m"),
};

test.each(Object.keys(MAKERS))("a config's own %s object proposes, pauses and finishes", async (type) => {
  const call = { id: "c1", name: "save", args: '{"n":1}' };
  const { provider, requests } = await providerMock(type, { calls: [call] }, { text: "Done." });
  const own = MAKERS[type]({ baseURL: provider.base_url, apiKey: provider.api_key });
  const input_schema = { type: "object", properties: { n: { type: "integer", maximum: 2n ** 63n } } };
  const [save, saved] = counting("save", { side_effect: "write", input_schema });
  const app = await startOnceover(desk([save], [], { providers: { test: own } }));
  const run = await app.decide(await app.ask());
  expect([run.answer, run.usage.input_tokens, saved]).toEqual(["Done.", 22, [{ n: 1 }]]);
  expect(requests[0].raw.includes('"strict":false')).toBe(type === "openai");
  expect((await app.providers.get("test")).config).toEqual({ type: "ai-sdk" });
});

const modelOf = (specificationVersion, parts, isEndless = false) => ({
  specificationVersion,
  provider: "mine",
  modelId: "m",
  doStream: async () => ({
    stream: new ReadableStream({
      start(out) {
        for (const part of parts) out.enqueue(part);
        if (!isEndless) out.close();
      },
    }),
  }),
});
const HELLO = { type: "text-delta", id: "1", delta: "Hello" };
const usage = { inputTokens: { total: 3 }, outputTokens: { total: 2 } };

test.each([
  ["v2", [HELLO, { type: "finish", finishReason: "stop", usage: { inputTokens: 3, outputTokens: 2 } }]],
  ["v4", [{ type: "ping" }, HELLO, { type: "finish", finishReason: { unified: "stop" }, usage }]],
])("a model of the interface %s answers", async (version, parts) => {
  const app = await startOnceover(desk([], [], { providers: { test: modelOf(version, parts) } }));
  expect(await app.ask()).toMatchObject({ answer: "Hello", usage: { input_tokens: 3, output_tokens: 2 } });
});

test("another interface, or a model in place of a name, is refused with the fix", async () => {
  const old = desk([], [], { providers: { test: modelOf("v1", []) } });
  await expect(startOnceover(old)).rejects.toThrow(/interface v1.*v2, v3 or v4/);
  await expect(startOnceover(desk([], [], { agent: { model: modelOf("v3", []) } }))).rejects.toThrow(/under providers/);
});

test("a missing key is not tried again", async () => {
  const { provider, requests } = await providerMock("anthropic");
  const own = { languageModel: (id) => createAnthropic({ baseURL: provider.base_url, apiKey: 7 })(id) };
  const { ask, pauses } = asking({ mine: { type: "ai-sdk", provider: own } }, { models: ["mine:m"] });
  await expect(ask()).rejects.toThrow(/API key/);
  expect([pauses, requests]).toEqual([[], []]);
});

test("a model that ignores the signal is still cut off", async () => {
  const providers = { mine: { type: "ai-sdk", provider: modelOf("v3", [HELLO], true) } };
  const clock = movableClock({ frozen: true });
  const { ask, streamed } = asking(providers, { clock, models: ["mine:m"] });
  const reply = ask();
  await expect.poll(() => streamed).toEqual(["Hello"]);
  clock.advance(1_800_000);
  await expect(reply).rejects.toThrow(/model_call_seconds/);
});

test("a key from the environment is hidden in a package's error, and left alone in an answer", async () => {
  const env = { AWS_SESSION_TOKEN: "session-0123456789", AWS_REGION: "eu-central-1" };
  const quoted = Object.values(env).join(" in ");
  const { provider } = await providerMock("anthropic", { status: 403, message: quoted }, { text: quoted });
  const own = createAnthropic({ baseURL: provider.base_url, apiKey: env.AWS_SESSION_TOKEN });
  const { ask, logged } = asking({ mine: { type: "ai-sdk", provider: own } }, { env, models: ["mine:m"] });
  await expect(ask()).rejects.toThrow("[redacted] in eu-central-1");
  expect(JSON.stringify(logged)).not.toContain(env.AWS_SESSION_TOKEN);
  expect((await ask()).message.content).toBe(quoted);
});

test.each([
  ["eu.anthropic.claude-3-haiku", [true, false, false]],
  ["amazon.nova", [false, false]],
])("%s is asked for Bedrock's cache only if it is Claude, and until it refuses", async (modelId, expected) => {
  const marked: boolean[] = [];
  const model = modelOf("v3", [HELLO, { type: "finish", finishReason: { unified: "stop" }, usage }]);
  async function doStream({ prompt }) {
    marked.push(prompt.at(-1).providerOptions?.bedrock?.cachePoint.type === "default");
    if (!marked.at(-1)) return model.doStream();
    throw Object.assign(new Error("Your request did not allow prompt caching."), { statusCode: 403 });
  }
  const provider = { ...model, modelId, doStream };
  const { ask } = asking({ mine: { type: "ai-sdk", provider } }, { models: ["mine:label"] });
  await ask();
  await ask();
  expect(marked).toEqual(expected);
});
