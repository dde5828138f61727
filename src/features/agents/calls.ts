import { z } from "zod";
import { MOST_TOOLS_ANYWHERE } from "../../adapters/models/profiles.js";
import type { Runtime } from "../../api/runtime.js";
import type { AgentDefinition } from "../../catalogue/agent-config.js";
import { type Definition, type Member, withTeam } from "../../catalogue/pins.js";
import { type RunContext, startKey } from "../../core/engine/context.js";
import { ReplyOrder } from "../../core/gate/order.js";
import { turnKey } from "../../core/gate/plans/run.js";
import type { ActionRecord } from "../../core/model/action.js";
import type { Message, ModelTool, ToolCall } from "../../core/model/message.js";
import { SUBMIT_PLAN } from "../../core/model/plan.js";
import type { ToolSpec } from "../../core/model/tool.js";
import { invariant } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { check, formatProblem, type Problem, quote, suggest } from "../../lib/problems.js";
import { agentChild, briefingOf, callKey } from "./history.js";
import { failure, resultMessage, type Told, tellAction, tellAnswer, tellEnding, writesUnder } from "./results.js";
import { ToolSearch } from "./tool-search.js";

export type PinnedAgent = Definition & { agent: AgentDefinition };

export interface AgentRun {
  runtime: Runtime;
  /** A replay has a new one, so what a built-in remembers of a run can be kept by this. */
  context: RunContext;
  definition: PinnedAgent;
  offer: Offer;
}

export interface BuiltInCall extends AgentRun {
  /** Its arguments could be read, but have not been validated. */
  call: ToolCall;
  /** Names the call in the journal. A question or a child run takes it as it is, and anything more goes under it. */
  key: string;
}

/** What looks like a tool to a model, but is no action: the program itself answers the call. */
export interface BuiltIn {
  /** None, if the agent does not have this. */
  tools(definition: PinnedAgent): ModelTool[];
  /** Only an agent with this `tool_mode` has it, and its model can then neither see nor call the tool set. */
  toolMode?: AgentDefinition["tool_mode"];
  /** It is called again on every replay, so it awaits only the context. The calls of one reply run in parallel. */
  answer(call: BuiltInCall): Promise<Told>;
  /** The model has answered. Text keeps the run from ending: the model is told it, and asked again. */
  beforeAnswer?(run: AgentRun): Promise<string | undefined>;
}

export interface Offer {
  /** The tools as the model gets them. */
  tools: readonly ModelTool[];
  /** By the name of each tool that is no action. */
  builtIns: ReadonlyMap<string, BuiltIn>;
  hidesToolSet: boolean;
  /** It is there if some provider would not take so many tools. */
  search?: ToolSearch;
}

/** The built-ins that call the agent's own tools. */
const PROGRAMS = ["exec", SUBMIT_PLAN];

/** One result for each call, in the order of the calls. */
export async function makeCalls(run: AgentRun, reply: string, calls: readonly ToolCall[]): Promise<Message[]> {
  const { runtime, context, definition } = run;
  const { builtIns, hidesToolSet } = run.offer;
  const keyed = calls.map((call, position) => ({ call, key: callKey(reply, position), position }));
  const order = calls.length > 1 ? new ReplyOrder() : undefined;
  const isAction = (call: ToolCall) => !hidesToolSet && !builtIns.has(call.name);

  async function answer(call: ToolCall, key: string): Promise<Told> {
    const builtIn = builtIns.get(call.name);
    if (!builtIn) return failure(`There is no tool named ${quote(call.name)}. ${suggest(call.name, builtIns.keys())}`);
    return call.problem ? failure(call.problem) : builtIn.answer({ ...run, call, key });
  }

  /** A cell, or a sub-agent's task, is a run of its own, and counts as done once all its writes are. */
  async function answerInOrder(order: ReplyOrder, call: ToolCall, key: string, position: number): Promise<Told> {
    // Two cells, or two plans, are two programs, although one tool starts both.
    order.enter(position, { name: call.name, kind: PROGRAMS.includes(call.name) ? key : call.name, target_key: null });
    await order.admit(async () => {});
    // One that has started is followed to its end.
    const earlier = context.peek(key) || context.peek(turnKey(key, 0)) ? undefined : order.prerequisitesOf(position);
    await earlier?.open;
    const skipped = earlier?.withdrawal.error;
    const told = skipped ? failure(`${skipped.message}\nIt was not started.`) : await answer(call, key);
    if (!order.isAwaited(position)) return told;
    if (skipped) order.end(position, "was skipped");
    else if (call.name === SUBMIT_PLAN) order.end(position, told.isError ? "was not completed" : undefined);
    else order.end(position, await shortfallOf(key));
    return told;
  }

  async function shortfallOf(key: string): Promise<string | undefined> {
    const id = context.peek(startKey(key))?.data.run_id;
    if (id === undefined || (await context.join(key)).status !== "done") return "failed";
    const { workspace_id, root_run_id } = context.run;
    const writes = await context.busyWith(writesUnder(runtime.store.in(workspace_id), { id, root_run_id }));
    const missed = writes.find(
      (write, index) => write.status !== "succeeded" && !isMadeGood(write, writes.slice(index)),
    );
    return missed && `its write ${quote(missed.tool)} did not succeed`;
  }

  const proposals = keyed
    .filter(({ call }) => isAction(call))
    .map(({ key, call, position }) => ({
      key,
      place: order && { order, position },
      tool: call.name,
      args: call.args,
      problem: call.problem,
      tool_call_id: call.id,
      origin: "agent" as const,
    }));
  const told = new Map<string, Told>();
  await Promise.all([
    runtime.gate.call(context, proposals).then((actions) => actions.map((one) => told.set(one.key, tellAction(one)))),
    ...keyed
      .filter(({ call }) => !isAction(call))
      .map(async ({ key, call, position }) => {
        const isOrdered = order && mayWrite(definition, call.name);
        told.set(key, await (isOrdered ? answerInOrder(order, call, key, position) : answer(call, key)));
      }),
  ]);
  return keyed.map(({ key, call }) =>
    resultMessage(call, told.get(key) as Told, runtime.limits.tool_result_characters),
  );
}

/** A model often gets a call wrong before it gets it right. */
function isMadeGood({ tool, error, schema_digest }: ActionRecord, later: readonly ActionRecord[]): boolean {
  const wasTurnedAway = schema_digest === null;
  const isAmends = (one: ActionRecord) =>
    one.status === "succeeded" && (one.tool === tool || error?.code === "unknown_tool");
  return wasTurnedAway && later.some(isAmends);
}

/** Whether a call that is no action can lead to a write. */
function mayWrite({ tools, team = [] }: PinnedAgent, name: string): boolean {
  const hasWrite = (specs: readonly ToolSpec[] = []) => specs.some(({ side_effect }) => side_effect === "write");
  if (PROGRAMS.includes(name)) return hasWrite(tools);
  // The set grows while it is read.
  const reached = new Set([name]);
  for (const next of reached) {
    const member = team.find((one) => one.name === next)?.body as Definition | undefined;
    if (hasWrite(member?.tools)) return true;
    for (const further of member?.agent?.agents ?? []) reached.add(further);
  }
  return false;
}

/** Why the run cannot end on its latest reply, if a built-in has unfinished business. */
export async function objectionTo(run: AgentRun): Promise<string | undefined> {
  for (const builtIn of new Set(run.offer.builtIns.values())) {
    const objection = await builtIn.beforeAnswer?.(run);
    if (objection !== undefined) return objection;
  }
  return undefined;
}

/** What an agent's model is offered, or its runner. */
export function makeOffer(builtIns: readonly BuiltIn[], definition: Definition): Offer {
  const { tools, runner, agent } = definition;
  if (runner) {
    const own = runner.allowed_platform_tools.includes("ask_user") ? [ASK_USER] : [];
    return { tools: [...tools, ...own], builtIns: new Map(), hidesToolSet: false };
  }
  const given = builtIns.filter(({ toolMode }) => toolMode === undefined || toolMode === agent?.tool_mode);
  const own = given.flatMap((builtIn) => builtIn.tools(definition as PinnedAgent).map((tool) => ({ tool, builtIn })));
  const byName = new Map(own.map(({ tool, builtIn }) => [tool.name, builtIn]));
  const hidesToolSet = given.some(({ toolMode }) => toolMode !== undefined);
  const direct = hidesToolSet ? [] : tools.filter(({ name }) => !byName.has(name));
  const all = [...direct, ...own.map(({ tool }) => tool)];
  if (all.length <= MOST_TOOLS_ANYWHERE) return { tools: all, builtIns: byName, hidesToolSet };
  const search = new ToolSearch(all, [...byName.keys()]);
  byName.set(search.name, { tools: () => [], answer: async ({ call }) => search.answer(call.args) });
  return { tools: all, builtIns: byName, hidesToolSet, search };
}

/** A built-in's call does not pass the gate, so it declares and checks its own arguments. */
export const jsonSchemaOf = (schema: z.ZodType) => z.toJSONSchema(schema, { io: "input" }) as JsonObject;

export function invalidArguments({ name }: ToolCall, problems: Problem[]): Told {
  return failure(`The arguments are not valid for ${name}: ${problems.map(formatProblem).join("; ")}.`);
}

const questionSchema = z.object({
  question: z.string().min(1),
  options: z.array(z.string()).optional().describe("If given, the answer is one of these."),
});

/** It looks like a tool to the model, but it is a question and makes no action. */
export const ASK_USER: ModelTool = {
  name: "ask_user",
  description: "Ask the user a question and wait for the answer. Use it when you cannot go on without one.",
  input_schema: jsonSchemaOf(questionSchema),
};

export const askUser: BuiltIn = { tools: ({ agent }) => (agent.ask_user ? [ASK_USER] : []), answer: ask };

export async function ask({ runtime, context, key, call }: Omit<BuiltInCall, "definition" | "offer">): Promise<Told> {
  const input = check(questionSchema, call.args);
  if (!input.ok) return invalidArguments(call, input.problems);
  const { question, options } = input.value;
  const settled = await runtime.gate.ask(context, {
    key,
    text: question,
    answer_schema: options?.length ? { enum: options } : undefined,
    call: { tool: ASK_USER.name, tool_call_id: call.id, args: input.value as JsonObject },
  });
  return tellAnswer(settled);
}

const taskSchema = z.strictObject({
  task: z.string().min(1).describe("What to do, with every fact that it takes. The agent sees nothing else."),
});
const TASK_INPUT = jsonSchemaOf(taskSchema);

export const subAgents: BuiltIn = {
  tools: (definition) =>
    [...new Set(definition.agent.agents)].map((name) => ({
      name,
      description: `Hand a task to another agent, and get its answer. ${memberOf(definition, name).description}`.trim(),
      input_schema: TASK_INPUT,
    })),
  answer: delegate,
};

function memberOf({ team = [] }: PinnedAgent, name: string): Member {
  const member = team.find((one) => one.name === name);
  invariant(member, `the sub-agent ${name} is not pinned`);
  return member;
}

async function delegate({ runtime, context, definition, call, key }: BuiltInCall): Promise<Told> {
  const { run } = context;
  const { child_depth, sub_agent_runs } = runtime.limits;
  const input = check(taskSchema, call.args);
  if (!input.ok) return invalidArguments(call, input.problems);
  if (run.depth >= child_depth && !context.peek(key)) {
    return failure(`It was not started: child runs may be ${child_depth} deep (limits.child_depth). Do not delegate.`);
  }
  const { head_run_id = run.id } = briefingOf(context);
  const pinned = withTeam(memberOf(definition, call.name), definition.team ?? []);
  const child = agentChild(call.name, pinned, [{ role: "user", content: input.value.task }], { head_run_id });
  // Depth alone does not bound a circle: each level may be many times as wide as the one above.
  const message = `The run started more than ${sub_agent_runs} sub-agent runs (limits.sub_agent_runs). Its agents may be delegating in a circle.`;
  const quota = { run_id: head_run_id, most: sub_agent_runs, error: { code: "limit_exceeded", message } };
  const id = await context.spawn(key, { ...child, quota });
  const ending = await context.join(key);
  return context.busyWith(tellEnding(runtime.store.in(run.workspace_id), { id, root_run_id: run.root_run_id }, ending));
}
