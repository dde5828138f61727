import { expect, test } from "vitest";
import { quickProject } from "../support/quick-cli.js";
import { call, chain, node } from "./build.js";

const text = (workflow) => JSON.stringify(workflow, null, 2);

test("check takes workflow files, which may name each other, and needs no config", async () => {
  const { cli, json, touch } = quickProject();
  touch("outer.json", text(chain({}, node("a", "subworkflow", { workflow_id: "inner" }))));
  touch("inner.json", text(chain({}, node("a", "llm", { model: "fake:Hi", prompt: "Hello" }))));
  expect(await json(["check", "outer.json", "inner.json"])).toMatchObject({ exit: 0, workflows: ["outer", "inner"] });
  expect(await cli(["check", "outer.json"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('outer.json:9: /nodes/0/config/workflow_id: unknown workflow "inner"'),
  });
});

test("check knows the config's tools", async () => {
  const { cli, touch } = quickProject('export default { tools: [{ name: "refund", execute() {} }] };');
  touch("good.json", text(chain({}, call("a", "refund"))));
  touch("bad.json", text(chain({}, call("a", "refnd"))));
  expect(await cli(["check", "good.json"])).toMatchObject({ code: 0, stdout: "good.json is valid.\n" });
  expect((await cli(["check", "good.json", "bad.json"])).stderr).toMatch(/bad\.json:9: .*Did you mean "refund"/);
});
