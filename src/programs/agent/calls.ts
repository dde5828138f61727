import type { Message, ToolCall } from "../../domain/message.js";
import { quote, suggest } from "../../domain/problems.js";
import type { AgentRun } from "./built-in.js";
import { callKey } from "./keys.js";
import { offerOf } from "./offer.js";
import { failure, resultMessage, type Told, tellAction } from "./results.js";

/** One result for each call, in the order of the calls. */
export async function makeCalls(
  { runtime, context, definition }: AgentRun,
  reply: string,
  calls: readonly ToolCall[],
): Promise<Message[]> {
  const { builtIns, hidesToolSet } = offerOf(definition);
  const keyed = calls.map((call, index) => ({ call, key: callKey(reply, index) }));
  const isAction = (call: ToolCall) => !hidesToolSet && !builtIns.has(call.name);

  async function answer(call: ToolCall, key: string): Promise<Told> {
    const builtIn = builtIns.get(call.name);
    if (!builtIn) return failure(`There is no tool named ${quote(call.name)}. ${suggest(call.name, builtIns.keys())}`);
    return call.problem ? failure(call.problem) : builtIn.answer({ runtime, context, definition, call, key });
  }

  const proposals = keyed
    .filter(({ call }) => isAction(call))
    .map(({ key, call }) => ({
      key,
      tool: call.name,
      args: call.args,
      problem: call.problem,
      tool_call_id: call.id,
      origin: "agent" as const,
    }));
  const told = new Map<string, Told>();
  await Promise.all([
    runtime.gate.call(context, proposals).then((actions) => actions.map((one) => told.set(one.key, tellAction(one)))),
    ...keyed.filter(({ call }) => !isAction(call)).map(async ({ key, call }) => told.set(key, await answer(call, key))),
  ]);
  return keyed.map(({ key, call }) =>
    resultMessage(call, told.get(key) as Told, runtime.limits.tool_result_characters),
  );
}

/** Why the run cannot end on its latest reply, if a built-in has unfinished business. */
export async function objectionTo(run: AgentRun): Promise<string | undefined> {
  for (const builtIn of new Set(offerOf(run.definition).builtIns.values())) {
    const objection = await builtIn.beforeAnswer?.(run);
    if (objection !== undefined) return objection;
  }
  return undefined;
}
