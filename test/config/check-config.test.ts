import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkConfig } from "../../src/config.js";

const execute = () => ({});
const order = { type: "object", properties: { order_id: { type: "string" } } };
const refund = { name: "refund", input_schema: order, execute };
const files = { command: "files-server" };
const withTool = (keys) => ({ tools: [{ ...refund, ...keys }] });
const withAgent = (keys) => ({ tools: [refund], agents: { a: { model: "fake:Hi", ...keys } } });
const withRules = (...rules) => ({ tools: [refund], mcp_servers: { files }, policy: { rules } });

async function refusal(input, options = {}) {
  const error = await checkConfig(input, { env: {}, ...options }).catch((thrown) => thrown);
  expect(error.code).toBe("invalid_config");
  return error;
}

test("an empty config gets the defaults", async () => {
  const { config, secrets } = await checkConfig({}, { env: {} });
  expect(config).toMatchObject({ tools: [], agents: {}, limits: { max_steps: 50 }, base_path: "" });
  expect(secrets).toEqual([]);
});

test("a config that uses everything rightly is accepted", async () => {
  const either = { anyOf: [order, { type: "object", properties: { cart_id: {} } }], type: "object" };
  const tools = [
    { ...refund, target_key_fields: ["order_id"] },
    { name: "ship", input_schema: z.object({ id: z.string() }), target_key_fields: ["id"], execute },
    { name: "files_list", input_schema: either, target_key_fields: ["cart_id"], execute },
  ];
  const agent = { model: "local:qwen3:8b", fallback_models: ["openai:gpt-5"], tools: ["re*", "files.*", "files.x"] };
  const { config } = await checkConfig(
    {
      ...withRules({ tool: "*.delete_*", then: "deny" }, { tool: "fi*", when: "repeat", then: "ask" }),
      providers: { local: { type: "openai-compatible", base_url: "http://127.0.0.1:11434/v1" } },
      tools,
      agents: { a: agent },
    },
    { env: {} },
  );
  expect(config.agents.a).toMatchObject(agent);
  expect(config.tools[1].input_schema).toBe(tools[1].input_schema);
});

test.each([
  [null, "config: expected a plain object"],
  [[], "config: expected a plain object"],
  ...["\u201ccfo@example.com\u201d", "cfo@example.com;", "group: finance", "group:finance "].map((approver) => [
    withRules({ then: "ask", approvers: [approver] }),
    "approvers[0]: expected an email",
  ]),
  [withRules({ then: "ask", when: "args.to == \u201ca\u201d" }), "curly quotes"],
  [{ providers: { p: { type: "openai", api_key: "${UNSET_KEY}" } } }, "write $${UNSET_KEY} to keep"],
  [Promise.resolve({}), "config: expected a plain object"],
  [{ mcpServers: {} }, 'mcpServers: unknown key "mcpServers". Did you mean "mcp_servers"?'],
  [{ committees: {} }, 'committees: unknown key "committees"'],
  [{ agents: [] }, "agents: expected object, received array"],
  [{ agents: { a: {} } }, "agents.a.model: is required (expected string)"],
  [{ agents: { "a b": { model: "fake:x" } } }, 'agents["a b"]: expected a name of 1 to 64'],
  [
    { providers: { p: { type: "antropic" } } },
    'providers.p.type: "antropic" is not allowed. Did you mean "anthropic"?',
  ],
  [{ providers: { p: { type: "openai", baseUrl: "" } } }, 'Did you mean "base_url"?'],
  [{ mcp_servers: { s: { ...files, env: { PORT: 80 } } } }, "env.PORT: expected string, received number. Put it in"],
  [{ mcp_servers: { s: {} } }, 'mcp_servers.s: expected either "command"'],
  [{ tools: [refund, refund] }, 'tools[1].name: tools[0] is also named "refund"'],
  [{ ...withTool({ name: "files.read" }), mcp_servers: { files } }, 'belong to the MCP server "files"'],
  [withTool({ name: "ask_user" }), 'tools[0].name: "ask_user" is the name of a built-in tool'],
  [withTool({ input_schema: { type: "objct" } }), "tools[0].input_schema: "],
  [withTool({ target_key_fields: ["orderId"] }), 'no property "orderId". Did you mean "order_id"?'],
  [withTool({ side_effect: "read", reconcile: execute }), "tools[0].reconcile: only a write takes reconcile"],
  [
    { mcp_servers: { s: { ...files, tools: { get: { side_effect: "read", idempotent_for_seconds: 5 } } } } },
    "mcp_servers.s.tools.get.idempotent_for_seconds: only a write",
  ],
  [withAgent({ mood: {} }), 'agents.a.mood: unknown key "mood"'],
  [withAgent({ model: "opnai:gpt-5" }), 'agents.a.model: unknown provider "opnai". Did you mean "openai"?'],
  [withAgent({ fallback_models: ["constructor:x"] }), 'fallback_models[0]: unknown provider "constructor"'],
  [withAgent({ tools: ["refnd"] }), 'agents.a.tools[0]: "refnd" matches no tool. Did you mean "refund"?'],
  [withAgent({ tools: ["ask_user"] }), '"ask_user: true"'],
  [withAgent({ excluded_tools: ["x*"] }), 'excluded_tools[0]: "x*" matches no tool'],
  [withAgent({ output_schema: { type: "objct" } }), "agents.a.output_schema: "],
  [withAgent({ policy: { rules: [{ when: "arg.x", then: "deny" }] } }), "agents.a.policy.rules[0].when: "],
  [withAgent({ policy: { rules: [{ tool: "Refund", then: "deny" }] } }), 'Did you mean "refund"?'],
  [withRules({ tool: "file.delete_*", then: "deny" }), 'matches no tool. Did you mean "files.delete_*"?'],
  [withRules({ tool: "files.{move,delete}_file", then: "deny" }), "with * as the only wildcard"],
  [withRules({ tool: "files.delete_* ", then: "deny" }), "no space around it"],
  [withRules({ tool: "files", then: "deny" }), 'Did you mean "files.*"?'],
  [withRules({ tool: "delete_*", then: "deny" }), "An MCP tool is named server.tool."],
  [withRules({ when: "args.amount >", then: "ask" }), "policy.rules[0].when: expected a CEL expression: at column 13"],
  [withRules({ id: "a", then: "ask" }, { id: "a", then: "deny" }), 'rules[1].id: another rule has the id "a"'],
  [withRules({ then: "allow", quorum: 2 }), 'rules[0].quorum: only a rule with "then: ask"'],
])("refuses with one problem: case %#", async (input, expected) => {
  const { message, details } = await refusal(input);
  expect(message).toContain(expected);
  expect(details.problems).toHaveLength(1);
});

test("faults of variables, shape and meaning come at once, and a misshapen tool's name still counts", async () => {
  const { details } = await refusal({
    providers: { p: { type: "openai", base_url: "${URL}" } },
    tools: [{ ...refund, side_effect: "reads" }],
    agents: { a: { model: "p:x", tools: ["refund", "nothing"] } },
  });
  expect(details.problems.map(({ path }) => path.join("."))).toEqual([
    "providers.p.base_url",
    "tools.0.side_effect",
    "agents.a.tools.1",
  ]);
});

test("the caller's own keys are suggested", async () => {
  const { message } = await refusal({ dat: "x" }, { otherKeys: ["data", "clock"] });
  expect(message).toBe('config: dat: unknown key "dat". Did you mean "data"?');
});

describe("${NAME}", () => {
  const argsOf = async (args, env) =>
    (await checkConfig({ mcp_servers: { s: { ...files, args } } }, { env })).config.mcp_servers.s.args;

  test("is read before a URL is validated, and the input is left as it was", async () => {
    const input = { providers: { p: { type: "openai", base_url: "${BASE}/v1", headers: { a: "${A}${A}" } } } };
    const { config } = await checkConfig(input, { env: { BASE: "http://127.0.0.1:1", A: "a" } });
    expect(config.providers.p).toEqual({ type: "openai", base_url: "http://127.0.0.1:1/v1", headers: { a: "aa" } });
    expect(input.providers.p.headers.a).toBe("${A}${A}");
  });

  test("has an escape, and a variable's value is never expanded again", async () => {
    const args = await argsOf(["$${A}", "$A", "$$", "${B}", "${EMPTY}"], { A: "no", B: "${A}$&", EMPTY: "" });
    expect(args).toEqual(["${A}", "$A", "$$", "${A}$&", ""]);
  });

  test.each(["TOKEN", "constructor"])("that is not set is named with its key: %s", async (name) => {
    await expect(argsOf([`\${${name}}`], {})).rejects.toThrow(
      `mcp_servers.s.args[0]: the environment variable ${name} is not set. Set it, or write $\${${name}}`,
    );
  });

  test.each(["${A:?x}", "${config:A}", "${ A }", "${A"])("in another dialect is refused: %s", async (text) => {
    await expect(argsOf([text], { A: "a" })).rejects.toThrow("expected ${NAME}");
  });

  test("stays as it is in text that a model sees", async () => {
    const { config } = await checkConfig(
      {
        ...withAgent({ instructions: "${A}" }),
        mcp_servers: { s: { ...files, tools: { t: { description: "${A}" } } } },
      },
      { env: { A: "a" } },
    );
    expect([config.agents.a.instructions, config.mcp_servers.s.tools.t.description]).toEqual(["${A}", "${A}"]);
  });
});

test("a secret that strays into another key is not shown", async () => {
  const key = "sk-0123456789";
  const error = await refusal(withAgent({ tools: [key] }), { env: { OPENAI_API_KEY: key } });
  expect(error.message).toContain('"[redacted]" matches no tool');
  expect(JSON.stringify(error.details)).not.toContain(key);
});
