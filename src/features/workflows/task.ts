import type { Runtime } from "../../api/runtime.js";
import type { RunContext } from "../../core/engine/context.js";
import { noteOnce } from "../../core/engine/driver.js";
import { type Control, Withdrawal } from "../../core/gate/scope.js";
import type { FactBody, FactKey, NewFact } from "../../core/model/fact.js";
import type { Message } from "../../core/model/message.js";
import type { Evaluation } from "../../lib/cel/evaluate.js";
import { invariant, messageOf, OnceoverError } from "../../lib/errors.js";
import type { Json, JsonObject } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import type { Variables } from "../../lib/template.js";
import { messageFact } from "../agents/index.js";
import type { NodeEnd, Skipped, WorkflowNode } from "./contract.js";
import type { Slots } from "./definition/state.js";
import type { Bundle, Plan } from "./pin.js";
import type { Difference, Saved } from "./thread-state.js";

/** What all the nodes of one run share. */
export interface Setting {
  runtime: Runtime;
  context: RunContext;
  bundle: Bundle;
  plan: Plan;
  saved: Saved | undefined;
  /** For a fault that is not a node's own, such as a store that is down. No error route takes it. */
  crash(error: unknown): void;
}

/** One visit to a node, or one item of a fan-out. */
export interface Task extends Control {
  setting: Setting;
  /** Its facts' keys start with this. */
  key: string;
  /** The state as it was when the node began. */
  variables: Variables;
  /** How many messages the run had by then. */
  messageCount: number;
  /** For a loop, how many times its body has run. */
  rounds: number;
  item?: { value: Json };
}

export interface Result {
  /** Goes to the node's `output_key`, and to a fan-out's list. */
  value?: Json;
  /** Joins the conversation, unless the task is an item. */
  reply?: { role: "user" | "assistant"; content: string };
  updates?: JsonObject;
  /** The one node to go to, in place of the edges. */
  route?: string;
  item_count?: number;
  skipped?: Skipped[];
}

/** A node cannot go on. Its error route takes this, or else the run fails with it. */
export class NodeFailure extends Error {
  constructor(readonly info: ErrorInfo) {
    super(info.message);
  }
}

export function fail(code: string, message: string): never {
  throw new NodeFailure({ code, message });
}

const NOT_A_NODES_FAULT = ["internal_error", "store_unavailable"];

/** Throws again whatever is not a node's failure. */
export function failureOf(error: unknown): ErrorInfo {
  const isOurs = error instanceof OnceoverError && !NOT_A_NODES_FAULT.includes(error.code);
  if (isOurs) return { code: error.code, message: error.message };
  if (error instanceof NodeFailure) return error.info;
  throw error;
}

/** A withdrawn task starts nothing. It only winds up what it had begun, which is what `firstKey` names. */
export function begin({ setting, withdrawal }: Task, firstKey: string): void {
  if (withdrawal?.isDue && !setting.context.peek(firstKey)) fail("withdrawn", "It was withdrawn before it began.");
}

export async function evaluate(task: Task, source: string): Promise<Json> {
  return (await evaluateAll(task, { value: source })).value ?? null;
}

export async function evaluateAll(task: Task, mapping: Record<string, string>, variables?: Variables, slots?: Slots) {
  const entries = Object.entries(mapping);
  const begun = entries.map(([, source]) => beginEvaluation(task, source, variables, slots));
  // Quick expressions all take one await, so parallel nodes go on in the order that they began.
  const results = await (begun.some((one) => one instanceof Promise)
    ? task.setting.context.busyWith(Promise.all(begun))
    : (begun as Evaluation[]));
  const values = results.map((result, index): [string, Json] => {
    const [key = "", source = ""] = entries[index] ?? [];
    if ("error" in result) fail("bad_expression", `${quote(source)} has no value: ${result.error}.`);
    return [key, result.value];
  });
  return Object.fromEntries(values);
}

/** Keys declared `int` are CEL's ints. Any other number is a double, so that dividing an amount drops nothing. */
function beginEvaluation(task: Task, source: string, variables = task.variables, slots?: Slots) {
  const { plan } = task.setting;
  const expression = plan.expressions.get(source);
  invariant(expression, "an expression was not compiled");
  const values: Record<string, Json | undefined> = {};
  for (const name of expression.names) {
    const value = variables(name);
    const isInt = (slots ?? plan.slots).get(name)?.type === "int" && Number.isInteger(value);
    values[name] = isInt ? BigInt(value as number) : value;
  }
  return expression.evaluate(values);
}

export function fill<Template, Filled>(
  task: Task,
  render: (template: Template, variables: Variables) => Filled,
  template: Template,
): Filled {
  try {
    return render(template, task.variables);
  } catch (error) {
    return fail("bad_template", `A template cannot be filled: ${messageOf(error)}`);
  }
}

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "task.started": {
      type: "node.started" | "item.started";
      data: { node: string };
      internal?: { deadline_ms: number };
    };
    "task.ended": {
      type: "node.ended" | "item.ended";
      data: { node: string } & Closing["data"];
      internal?: Closing["internal"];
    };
  }
}

// These are part of the storage format: a paused run must find them after an upgrade.
const startKey = ({ key }: Task): FactKey<"task.started"> => `${key}/start`;
const endKey = ({ key }: Task): FactKey<"task.ended"> => `${key}/end`;
export const messageKey = (key: string, index: number): FactKey<"message"> => `${key}/message/${index}`;

/** What a task's end fact contains, and the messages that are recorded with it. */
export interface Closing {
  data: Partial<Omit<NodeEnd, "node">> & { value?: Json };
  /** In place of `data.updates`. */
  internal?: { updates: Difference } | undefined;
  messages?: readonly Message[];
}

/**
 * Does a task's work between a start and an end fact, and gives the end fact in the journal's order. Of the work and
 * the node's timeout, the first to finish writes it. A task that has ended is not done again.
 */
export async function recorded(
  task: Task,
  node: WorkflowNode,
  work: (task: Task) => Promise<Closing>,
): Promise<FactBody<"task.ended">> {
  const { context, runtime, crash } = task.setting;
  const kind = task.item ? "item" : "node";
  const run_id = context.run.id;
  const seconds = node.timeout_seconds;
  const withdrawal = seconds || node.type === "parallel_fanout" ? new Withdrawal(task.withdrawal) : undefined;

  function close({ data, internal, messages = [] }: Closing): void {
    if (context.peek(endKey(task))) return;
    const facts: NewFact[] = messages.map((message, index) => ({
      run_id,
      key: messageKey(task.key, index),
      ...messageFact(message),
    }));
    facts.push({ run_id, key: endKey(task), type: `${kind}.ended`, data: { node: node.id, ...data }, internal });
    void context.append({ facts });
    if (data.error) withdrawal?.callOff();
  }

  const fail = (error: ErrorInfo) => close({ data: { updates: {}, error } });

  begin(task, startKey(task));
  const internal = seconds ? { deadline_ms: runtime.ambient.clock.now() + seconds * 1000 } : undefined;
  noteOnce(context, startKey(task), { type: `${kind}.started`, data: { node: node.id }, internal });
  const ended = context.peek(endKey(task));
  // One that failed may have left an approval open, or a write in doubt. Those are still wound up.
  if (ended?.data.error) withdrawal?.callOff();
  if (!ended || withdrawal?.isDue) {
    work(withdrawal ? Object.assign({}, task, { withdrawal }) : task)
      .then(close, (error) => fail(failureOf(error)))
      .catch(crash);
  }
  const deadlineMs = context.peek(startKey(task))?.internal?.deadline_ms;
  if (deadlineMs !== undefined) {
    const inTime = await context.wait(endKey(task), { kind: "timer", id: node.id }, deadlineMs);
    if (inTime) return inTime;
    fail({ code: "timeout", message: timeoutMessage(node) });
  }
  return context.wait(endKey(task));
}

const MAY_CALL = ["tool_call", "webhook_out", "code", "agent", "roundtable", "subworkflow", "parallel_fanout"];

function timeoutMessage({ type, timeout_seconds }: WorkflowNode): string {
  const caution = MAY_CALL.includes(type)
    ? " A call that it had already sent may still take effect: see the run's actions."
    : "";
  return `It took more than its timeout_seconds, ${timeout_seconds}.${caution}`;
}
