import type { AgentDefinition } from "../../domain/config.js";
import { invariant, OnceoverError } from "../../domain/errors.js";
import type { Message, ToolCall } from "../../domain/message.js";
import type { Program, RunContext } from "../../engine/context.js";
import type { Runtime } from "../runtime.js";
import { ASK_USER, askUser } from "./ask-user.js";
import { Conversation } from "./conversation.js";
import { callKey, replyKey } from "./keys.js";
import { correction, readOutput } from "./output.js";
import { resultMessage, type Told, tellAction } from "./results.js";

const MOST_CORRECTIONS = 2;

/** Ask the model, send its calls through the gate, repeat. */
export function agentProgram(runtime: Runtime): Program {
  return async (context) => {
    const { limits } = runtime;
    const catalogue = runtime.catalogues(context.run.workspace_id);
    const { agent, tools, unavailable } = await context.hold(catalogue.definitionOf(context.run));
    if (unavailable) return { status: "failed", error: unavailable };
    invariant(agent, "the pinned definition has no agent");
    const conversation = new Conversation(runtime, context, agent, tools);
    const maxSteps = agent.max_steps ?? limits.max_steps;
    let corrections = 0;

    for (let step = 1; step <= maxSteps; step++) {
      const key = replyKey(step);
      const { content: answer, tool_calls = [] } = await conversation.askModel(key);
      if (tool_calls.length > 0) {
        conversation.followUp(key, await makeCalls(runtime, context, agent, key, tool_calls));
        continue;
      }
      if (!agent.output_schema) return { answer };
      const output = await context.hold(
        readOutput(answer, catalogue.schema(agent.output_schema, context.run.agent), limits.json_depth),
      );
      if (output.ok && !conversation.hasFollowUp(key)) return { answer, output: output.args };
      const problem = output.ok ? "" : output.problem;
      if (corrections++ === MOST_CORRECTIONS) {
        throw new OnceoverError("invalid_output", `The model's answer still does not fit output_schema: ${problem}.`);
      }
      conversation.followUp(key, [{ role: "user", content: correction(problem) }]);
    }
    throw new OnceoverError(
      "limit_exceeded",
      `The agent made ${maxSteps} model calls and had no answer. Raise its max_steps.`,
    );
  };
}

/** One result for each call, in the order of the calls. */
async function makeCalls(
  { gate, limits }: Runtime,
  context: RunContext,
  agent: AgentDefinition,
  reply: string,
  calls: readonly ToolCall[],
): Promise<Message[]> {
  const keyed = calls.map((call, index) => ({ call, key: callKey(reply, index) }));
  const isQuestion = ({ call }: { call: ToolCall }) => agent.ask_user && call.name === ASK_USER.name;
  const proposals = keyed
    .filter((one) => !isQuestion(one))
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
    gate.call(context, proposals).then((actions) => actions.map((action) => told.set(action.key, tellAction(action)))),
    ...keyed.filter(isQuestion).map(async ({ key, call }) => told.set(key, await askUser(gate, context, key, call))),
  ]);
  return keyed.map(({ key, call }) => resultMessage(call, told.get(key) as Told, limits.tool_result_characters));
}
