import { WEBHOOK_OUT } from "../../../adapters/tools/tool-config.js";
import type { Question } from "../../../core/gate/approvals.js";
import { versionKey } from "../../../core/model/action.js";
import { askedKey } from "../../../core/model/approval.js";
import { type Json, type JsonObject, toText } from "../../../lib/json.js";
import { renderJson, renderText, renderUrl } from "../../../lib/template.js";
import { answeredError } from "../../agents/index.js";
import type { NodeOf, StateSlot } from "../contract.js";
import { usesSecret } from "../definition/sources.js";
import { reducerOf } from "../definition/state.js";
import { begin, evaluateAll, fail, fill, NodeFailure, type Result, type Task } from "../task.js";

export async function callTool(task: Task, { id, config }: NodeOf<"tool_call">): Promise<Result> {
  return call(task, id, config.tool_id, await evaluateAll(task, config.input_mapping));
}

export function sendWebhook(task: Task, { id, config }: NodeOf<"webhook_out">): Promise<Result> {
  const given = Object.entries(config.headers);
  const plain = given.filter(([, value]) => !usesSecret(value));
  const args: JsonObject = {
    url: fill(task, renderUrl, config.url),
    method: config.method,
    headers: Object.fromEntries(plain.map(([name, value]) => [name, fill(task, renderText, value)])),
    // Secrets are resolved in these alone, so nothing from the state may reach them.
    secret_headers: Object.fromEntries(given.filter(([, value]) => usesSecret(value))),
  };
  if (config.body !== undefined) args.body = fill(task, renderJson, config.body);
  return call(task, id, WEBHOOK_OUT, args);
}

async function call(task: Task, nodeId: string, tool: string, args: JsonObject): Promise<Result> {
  const { context, runtime, plan } = task.setting;
  const key = `${task.key}/call`;
  begin(task, versionKey(key, 0));
  const proposal = { key, tool, args, tool_call_id: task.key, isDeferred: plan.unavailable.has(nodeId) };
  const [action] = await runtime.gate.call(context, [{ ...proposal, origin: "workflow" }], task);
  const { status, error, result, in_doubt } = action;
  if (status === "succeeded") return { value: result };
  if (status === "answered") throw new NodeFailure(answeredError(action));
  const doubt = in_doubt ? " An earlier attempt may have happened." : "";
  return fail(error?.code ?? status, `${error?.message ?? `The call was ${status}.`}${doubt}`);
}

export async function askPerson(task: Task, { config }: NodeOf<"human_input">): Promise<Result> {
  const { allowed_decisions, schema, timeout_seconds, timeout_default, output_key, approvers, allow_self } = config;
  const slot = output_key === undefined ? undefined : task.setting.plan.slots.get(output_key);
  const handlesExpiry = timeout_seconds !== undefined || timeout_default !== undefined;
  const question = {
    text: fill(task, renderText, config.prompt),
    answer_schema: allowed_decisions ? { enum: allowed_decisions } : (schema ?? (slot && schemaOf(slot))),
    approvers,
    allow_self,
    timeout_seconds,
    on_expiry: handlesExpiry ? ("reject" as const) : undefined,
  };
  const value = await answerTo(task, question, timeout_default);
  return slot ? { value } : { value, reply: { role: "user", content: toText(value) } };
}

export async function handOff(task: Task, { config }: NodeOf<"handoff">): Promise<Result> {
  const { reason, approvers, allow_self } = config;
  const value = await answerTo(task, {
    text: fill(task, renderText, reason),
    answer_schema: { type: "string", minLength: 1 },
    approvers,
    allow_self,
    is_for_staff: true,
  });
  return { reply: { role: "assistant", content: toText(value) } };
}

async function answerTo(task: Task, question: Omit<Question, "key">, byDefault?: Json): Promise<Json> {
  const { context, runtime } = task.setting;
  const key = `${task.key}/question`;
  begin(task, askedKey(key));
  const { status, decisions } = await runtime.gate.ask(context, { key, ...question }, task);
  const last = decisions.at(-1);
  if (status === "answered") return last?.value ?? null;
  if (status === "rejected")
    fail("rejected", `A person declined to answer${last?.comment ? `: ${last.comment}` : "."}`);
  if (status !== "expired") fail("withdrawn", "The question was withdrawn.");
  return byDefault === undefined ? fail("timeout", "Nobody answered in time.") : byDefault;
}

const SCALAR_TYPES: Record<string, string> = { str: "string", int: "integer", float: "number", bool: "boolean" };

/** So that an answer of the wrong type is refused, and can be given again, in place of failing the run. */
function schemaOf(slot: StateSlot): JsonObject | undefined {
  const reducer = reducerOf(slot);
  if (slot.type === "json") return reducer === "merge" ? { type: "object" } : undefined;
  const type = SCALAR_TYPES[slot.type];
  if (type) return { type };
  const items: JsonObject = slot.type === "list[json]" ? {} : { type: "string" };
  return reducer === "last" ? { type: "array", items } : { anyOf: [items, { type: "array", items }] };
}
