import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { z } from "zod";
import { functionTool } from "../../src/adapters/tools/compile.js";
import { messageWithCauses, ToolError } from "../../src/lib/errors.js";
import { startOnceover } from "../support/onceover.js";
import { toolContext } from "./context.js";

const toolWith = (config) => functionTool({ name: "t", execute: () => "done", ...config });
const throwing = (error) => () => {
  throw error;
};

test("a tool that says nothing is a write that takes any object", async () => {
  const tool = toolWith({});
  expect(tool.spec).toEqual({
    name: "t",
    description: "",
    input_schema: { type: "object", properties: {} },
    side_effect: "write",
    risk_level: "R2",
    target_key_namespace: "t",
    target_key_fields: [],
    repeatable: false,
    timeout_seconds: 300,
    idempotent_for_seconds: null,
    settles_within_seconds: null,
  });
  expect(Object.keys(tool)).toEqual(["spec", "validate", "send"]);
  expect(toolWith({ side_effect: "read" }).spec.risk_level).toBe("R0");
  expect((await tool.validate({ a: 1 })).ok).toBe(true);
  for (const args of [null, [], "text"]) expect((await toolWith({ input_schema: {} }).validate(args)).ok).toBe(false);
  expect(() => toolWith({ input_schema: z.string() })).toThrow("A tool takes an object");
});

test.each([undefined, z.object({ order: z.any() })])(
  "no function can change the arguments (schema %#)",
  async (input_schema) => {
    const seen = [];
    const meddle = (args) => {
      seen.push(args.order.amount++);
      return { happened: false };
    };
    const tool = toolWith({ input_schema, preview: meddle, context: meddle, reconcile: meddle, execute: meddle });
    const args = { order: { amount: 1 } };
    for (const name of ["preview", "context", "send", "reconcile"]) await tool[name](args, toolContext());
    expect(seen).toEqual([1, 1, 1, 1]);
    expect(args).toEqual({ order: { amount: 1 } });
  },
);

test.each([
  ["a ToolError", new ToolError("no"), undefined, "refused"],
  ["another copy's ToolError", Object.assign(new Error("no"), { name: "ToolError" }), undefined, "refused"],
  ["an accepted error", { status: 402, message: "no" }, (error) => error.status === 402, "refused"],
  ["any other error", new Error("no"), () => false, "threw"],
  ["a string", "no", undefined, "threw"],
  ["an error whose check throws", new Error("no"), (error) => error.response.status === 402, "threw"],
  ["an error whose check gives a promise", new Error("no"), async () => false, "threw"],
])("%s is classified", async (_, error, is_definite_error, kind) => {
  const outcome = await toolWith({ execute: throwing(error), is_definite_error }).send({}, toolContext());
  expect(outcome).toEqual({ kind, error: { code: "tool_error", message: "no" } });
});

test("arguments that the schema has since come to refuse do not run", async () => {
  let isOpen = true;
  const tool = toolWith({ input_schema: z.object({}).refine(() => isOpen, "too late") });
  expect(await tool.send({}, toolContext())).toEqual({ kind: "succeeded", result: "done" });
  isOpen = false;
  expect(await tool.send({}, toolContext())).toMatchObject({ kind: "refused", error: { message: "too late" } });
});

test("preview gives text, context an object, and reconcile a clear answer", async () => {
  const run = (name, value) => toolWith({ [name]: () => value })[name]({}, toolContext());
  expect(await run("preview", "Refund $4")).toBe("Refund $4");
  expect(await run("preview", { n: 2n ** 60n })).toBe('{"n":1152921504606846976}');
  expect(await run("context", { at: new Date(0) })).toEqual({ at: "1970-01-01T00:00:00.000Z" });
  for (const value of [undefined, [], "text"])
    await expect(run("context", value)).rejects.toThrow("must return an object");
  expect(await run("reconcile", { happened: true, result: 1 })).toEqual({ happened: true, result: 1 });
  expect(await run("reconcile", { happened: false })).toEqual({ happened: false });
  for (const value of [undefined, false, {}, { happened: 0 }, { happened: "true" }]) {
    await expect(run("reconcile", value)).rejects.toThrow("must return { happened");
  }
});

test("an error is told with its causes", async () => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const address = `127.0.0.1:${server.address().port}`;
  await once(server.close(), "close");
  const request = () => fetch(`http://${address}`);
  const tool = toolWith({ execute: request, reconcile: request });
  const message = `fetch failed: connect ECONNREFUSED ${address}`;
  expect(await tool.send({}, toolContext())).toEqual({ kind: "threw", error: { code: "tool_error", message } });
  expect(await tool.reconcile({}, toolContext()).catch(messageWithCauses)).toBe(message);
});

test("causes are bounded, and none is told twice", async () => {
  const told = async (error) => (await toolWith({ execute: throwing(error) }).send({}, toolContext())).error.message;
  const chain = (...messages) => messages.reduceRight((cause, message) => new Error(message, { cause }), undefined);
  const loop = new Error("again");
  loop.cause = loop;
  expect(await told(loop)).toBe("again");
  expect(await told(chain(..."abcdefg"))).toBe("a: b: c: d: e");
  expect(await told(chain("No: busy.", "busy", "x".repeat(501), "disk"))).toBe("No: busy: disk");
});

test("a tool may be an instance of a class", async () => {
  class Counter {
    #count = 41;
    name = "count";
    preview() {
      return `From ${this.#count}`;
    }
    execute() {
      return ++this.#count;
    }
  }
  const app = await startOnceover({ tools: [new Counter()] });
  const run = await app.call("count");
  expect((await app.pending(run))[0].preview).toBe("From 41");
  expect((await app.actionsOf(await app.decide(run)))[0].result).toBe(42);
});
