import type { ChildSpec } from "../../../core/engine/context.js";
import type { Ending } from "../../../core/model/run.js";
import { invariant } from "../../../lib/errors.js";
import { type JsonObject, toText } from "../../../lib/json.js";
import { renderText } from "../../../lib/template.js";
import { agentChild, type Briefing, briefingFact } from "../../agents/index.js";
import type { CellResult } from "../../code-mode/contract.js";
import { cellInput } from "../../code-mode/index.js";
import { ROUNDTABLE } from "../../roundtables/contract.js";
import { roundtableInput } from "../../roundtables/index.js";
import type { NodeOf } from "../contract.js";
import { MESSAGES, slotsOf } from "../definition/state.js";
import { inputFacts } from "../start.js";
import { begin, evaluateAll, fill, NodeFailure, type Result, type Task } from "../task.js";

export async function runAgent(task: Task, { id, config }: NodeOf<"agent">): Promise<Result> {
  const { plan } = task.setting;
  const definition = plan.agents.get(id);
  invariant(definition, `the agent of ${id} is not pinned`);
  const briefing: Briefing = {};
  const prompt = config.system_prompt ?? config.instructions;
  // An inline agent's plain prompt is in its pinned definition already.
  if (prompt !== undefined && (config.agent_ref !== undefined || prompt.includes("{{"))) {
    briefing.instructions = fill(task, renderText, prompt);
  }
  const content = config.input ? fill(task, renderText, config.input) : task.item && toText(task.item.value);
  if (content === undefined) briefing.after_messages = task.messageCount;
  // No stored agent has a slash in its name, so an inline one is never taken for one.
  const name = config.agent_ref ?? `${plan.workflow.id ?? "workflow"}/${id}`;
  const child = agentChild(name, definition, content === undefined ? [] : [{ role: "user", content }], briefing);
  const { answer = "", output } = await runChild(task, child);
  return { value: output ?? answer, reply: { role: "assistant", content: answer } };
}

export async function runSubworkflow(task: Task, { config }: NodeOf<"subworkflow">): Promise<Result> {
  const { context, bundle } = task.setting;
  const { workflow_id, input_mapping, output_mapping } = config;
  const workflow = bundle.subworkflows.find(([id]) => id === workflow_id)?.[1].workflow;
  invariant(workflow, `the workflow ${workflow_id} is not pinned`);
  const given = await evaluateAll(task, input_mapping);
  const input = inputFacts(workflow, given, { entry_node: workflow.entry_node, workflow_id });
  if (!task.item && !Object.hasOwn(input_mapping, MESSAGES)) {
    input.push(briefingFact({ after_messages: task.messageCount }));
  }
  const definition = { hash: context.run.definition, body: bundle as unknown as JsonObject };
  const { answer, output } = await runChild(task, { kind: "workflow", workflow_id, definition, input });
  const finalState = new Map([["answer", answer ?? null], ...Object.entries(output as JsonObject)]);
  const updates = await evaluateAll(task, output_mapping, (name) => finalState.get(name), slotsOf(workflow.state));
  const isReply = answer !== undefined && !Object.hasOwn(output_mapping, MESSAGES);
  return { value: output, updates, reply: isReply ? { role: "assistant", content: answer } : undefined };
}

const WITHDRAWN: Ending = {
  status: "cancelled",
  error: { code: "withdrawn", message: "The node that started it timed out or failed." },
};

async function runChild(task: Task, child: ChildSpec): Promise<Ending> {
  const { context } = task.setting;
  const { slot, withdrawal } = task;
  const [key, wait_key] = [`${task.key}/run`, `${task.key}/run/waiting`];
  begin(task, key);
  const run_id = await context.spawn(key, slot ? { wait_key, ...child } : child);
  if (slot) void context.wait(wait_key).then(() => slot.leave());
  const ended = context.join(key);
  if (withdrawal && !(await Promise.race([ended, withdrawal.due]))) {
    // It conflicts, and does no harm, if the child has ended.
    await context.record({ end: { run_id, ending: WITHDRAWN } });
  }
  const ending = await ended;
  if (ending.status === "done") return ending;
  throw new NodeFailure(ending.error ?? { code: ending.status, message: `Its run, ${run_id}, was ${ending.status}.` });
}

/** The state reaches the cell as values, never as source. The node's value is what it returned, or else printed. */
export async function runCode(task: Task, { id, config }: NodeOf<"code">): Promise<Result> {
  const { plan, runtime } = task.setting;
  const { language, source, input_mapping } = config;
  const definition = plan.agents.get(id);
  invariant(definition, `the tools of ${id} are not pinned`);
  const input = cellInput({ language, source, given: await evaluateAll(task, input_mapping) }, runtime.limits);
  const { result, content } = (await runChild(task, { kind: "code", definition, input })).output as CellResult;
  return {
    value: result?.ok && result.value !== undefined ? result.value : content.map(({ text }) => text).join("\n"),
  };
}

/** As an agent's node does, it takes its own text, or else its item, or else the conversation. */
export async function runRoundtable(task: Task, { id, config }: NodeOf<"roundtable">): Promise<Result> {
  const definition = task.setting.plan.agents.get(id);
  invariant(definition, `the roundtable of ${id} is not pinned`);
  const content = config.task ? fill(task, renderText, config.task) : task.item && toText(task.item.value);
  const input = roundtableInput(definition, content === undefined ? [] : [{ role: "user", content }]);
  if (content === undefined) input.push(briefingFact({ after_messages: task.messageCount }));
  const { roundtable_id } = config;
  const { answer = "" } = await runChild(task, { kind: ROUNDTABLE, roundtable_id, definition, input });
  return { value: answer, reply: { role: "assistant", content: answer } };
}
