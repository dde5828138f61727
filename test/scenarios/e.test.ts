import { describe, expect, test } from "vitest";
import { project } from "../support/server.js";

const CONFIG = `import { appendFileSync } from "node:fs";
const noted = (file) => (args) => (appendFileSync(file, JSON.stringify(args) + "\\n"), args);
const input_schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const agent = (code_language) => ({ model: "fake:Hi", tools: ["*"], tool_mode: "code", code_language });
export default {
  tools: [
    { name: "echo-tool", side_effect: "read", input_schema, execute: noted("read.txt") },
    { name: "pay", input_schema, execute: noted("paid.txt") },
  ],
  agents: { python: agent("python"), javascript: agent("javascript") },
};`;

const SEVEN = { state: "completed", result: { ok: true }, content: [{ kind: "text", text: '{"n":7}' }] };

describe("E. Code calls tools, in two languages", () => {
  test("1 to 4. each language has its own description, and the two share a thread's values", async () => {
    const server = await project(CONFIG).serve();
    const [python, wait] = (await server.http("GET", "/v1/agents/python/tools")).body.tools;
    expect([python.name, wait.name]).toEqual(["exec", "wait"]);
    expect(python.description).toMatch(/await tools\.echo_tool\(input\)[\s\S]*Input JSON Schema: .*"integer"/);
    expect(python.description).not.toMatch(/TypeScript|declare|Promise/);
    expect(python.grammar).toEqual({ syntax: "lark", definition: expect.stringContaining("# @exec:") });
    const [javascript] = (await server.http("GET", "/v1/agents/javascript/tools")).body.tools;
    expect(javascript.description).toMatch(/declare const tools: \{\n.*echo_tool\(input: \{.* n: number \}\)/);

    const code = `# @exec: {"yield_time_ms": 10000, "max_output_tokens": 1000}
result = await tools.echo_tool(n=7)
store("result", result)
text(result)`;
    const { body: first } = await server.http("POST", "/v1/runs?wait=60", { code, language: "python" });
    expect(first.output).toEqual({ cell_id: first.id, ...SEVEN });
    const second = await server.api.runs.create({ code: 'text(load("result"))', thread_id: first.thread_id, wait: 60 });
    expect(second.output).toEqual({ cell_id: second.id, ...SEVEN });

    const { facts } = await server.api.runs.journal(first.id);
    expect(facts.filter(({ type }) => type === "action.dispatched")).toHaveLength(1);
    expect((await server.api.actions.list()).actions).toMatchObject([
      { tool: "echo-tool", origin: "code", status: "succeeded", attempt_count: 1 },
    ]);
  });

  test("5. a file of each language waits, outlives SIGKILL and finishes, and no call runs twice", async () => {
    const shop = project(CONFIG);
    shop.touch("Pay.PY", "\ufeffimport random\r\nr = await tools.echo_tool(n=1)\r\nprint(await tools.pay(r))\r\n");
    shop.touch("pay.ts", "const r: object = await tools.echo_tool({ n: 2 });\n\nconsole.log((await tools.pay(r)).n);");
    const server = await shop.serve();
    const waiting = [await shop.cli(["run", "Pay.PY"]), await shop.cli(["run", "pay.ts"])];
    expect(waiting).toMatchObject([
      { code: 3, stdout: expect.stringMatching(/ {2}2 \| r = await.*\n +> 3 \| print\(await tools.pay\(r\)\)\n/) },
      { code: 3, stdout: expect.stringContaining("> 3 | console.log") },
    ]);
    expect(await server.api.stats()).toMatchObject({ runs: { waiting: 2 }, checkpoints: 2 });

    const restarted = await server.restart("SIGKILL");
    const [python, javascript] = (await restarted.api.approvals.list()).approvals;
    expect(await shop.cli(["approve", python.id])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("\n{'n': 1}\n"),
    });
    await restarted.api.approvals.decide(javascript.id, { decision: "approve" });
    expect((await restarted.api.runs.wait(javascript.run_id)).output.content).toEqual([{ kind: "text", text: "2" }]);
    for (const file of ["read.txt", "paid.txt"]) expect(shop.lines(file)).toEqual(['{"n":1}', '{"n":2}']);
  });
});
