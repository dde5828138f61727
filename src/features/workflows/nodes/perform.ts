import { waitAside } from "../../../core/gate/scope.js";
import { isoTime } from "../../../lib/clock.js";
import { isNestedDeeperThan, stringifyJson, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { renderJson } from "../../../lib/template.js";
import { mismatch, type NodeOf, type WorkflowNode } from "../contract.js";
import { begin, evaluate, fail, fill, type Result, type Task } from "../task.js";
import { askPerson, callTool, handOff, sendWebhook } from "./calls.js";
import { runAgent, runCode, runRoundtable, runSubworkflow } from "./children.js";
import { fanOut } from "./fan-out.js";
import { askModel, classify } from "./models.js";

export async function perform(task: Task, node: WorkflowNode): Promise<Result> {
  switch (node.type) {
    case "start":
    case "end":
    case "join":
    case "webhook_in":
    case "schedule":
      return {};
    case "transform":
      return transform(task, node);
    case "router":
      return route(task, node);
    case "loop":
      return loop(task, node);
    case "sleep":
      return sleep(task, node);
    case "emit_event":
      return emitEvent(task, node);
    case "tool_call":
      return callTool(task, node);
    case "webhook_out":
      return sendWebhook(task, node);
    case "llm":
      return askModel(task, node);
    case "classifier":
      return classify(task, node);
    case "human_input":
      return askPerson(task, node);
    case "handoff":
      return handOff(task, node);
    case "agent":
      return runAgent(task, node);
    case "roundtable":
      return runRoundtable(task, node);
    case "code":
      return runCode(task, node);
    case "subworkflow":
      return runSubworkflow(task, node);
    case "parallel_fanout":
      return fanOut(task, node, perform);
  }
}

declare module "../../../core/model/fact.js" {
  interface FactTypes {
    "sleep.started": { data: { node: string; until: string } };
    "sleep.ended": { data: { node: string } };
  }
}

async function transform(task: Task, { config }: NodeOf<"transform">): Promise<Result> {
  const { json_depth, request_bytes } = task.setting.runtime.limits;
  const value = await evaluate(task, config.expression);
  // In a loop, a value can double or gain a level each time.
  if (isNestedDeeperThan(value, json_depth)) {
    fail("limit_exceeded", `Its value is nested more than ${json_depth} deep (limits.json_depth).`);
  }
  if (Buffer.byteLength(stringifyJson(value)) > request_bytes) {
    fail("limit_exceeded", `Its value has more than ${request_bytes} bytes (limits.request_bytes).`);
  }
  return { value };
}

async function route(task: Task, { config }: NodeOf<"router">): Promise<Result> {
  const value = toText(await evaluate(task, config.expression));
  const target = Object.hasOwn(config.cases, value) ? config.cases[value] : config.default;
  return { route: target ?? fail("no_route", `No case is ${quote(value)}. Add that case, or a default.`) };
}

async function loop(task: Task, { config: { condition, body, max_iter } }: NodeOf<"loop">): Promise<Result> {
  const isTrue = await evaluate(task, condition);
  if (typeof isTrue !== "boolean") fail("bad_expression", `${quote(condition)}: ${mismatch("true or false", isTrue)}.`);
  if (!isTrue) return {};
  if (task.rounds < max_iter) return { route: body };
  return fail(
    "limit_exceeded",
    `${quote(condition)} is still true after ${max_iter} iterations, which is its max_iter.`,
  );
}

async function sleep(task: Task, { id, config }: NodeOf<"sleep">): Promise<Result> {
  const { context, runtime } = task.setting;
  const [from, to] = [`${task.key}/sleep`, `${task.key}/wake`];
  begin(task, from);
  const { data } = await context.step(from, async () => ({
    type: "sleep.started",
    data: { node: id, until: isoTime(runtime.ambient.clock.now() + config.seconds * 1000) },
  }));
  if (!task.withdrawal?.isDue) {
    await waitAside(task, context.wait(to, { kind: "timer", id }, Date.parse(data.until)));
  }
  await context.step(to, async () => ({ type: "sleep.ended", data: { node: id } }));
  return {};
}

async function emitEvent(task: Task, { config: { channel, payload = null } }: NodeOf<"emit_event">) {
  const key = `${task.key}/event`;
  begin(task, key);
  const data = { channel, payload: fill(task, renderJson, payload) };
  await task.setting.context.step(key, async () => ({ type: "custom", data }));
  return {};
}
