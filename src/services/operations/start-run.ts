import { z } from "zod";
import { type Actor, actorSchema } from "../../domain/caller.js";
import type { Start } from "../../domain/change.js";
import { isoTime } from "../../domain/clock.js";
import { OnceoverError } from "../../domain/errors.js";
import type { RunEvent } from "../../domain/event.js";
import { policyProblems } from "../../domain/policy.js";
import { policySchema } from "../../domain/policy-schema.js";
import { formatProblem } from "../../domain/problems.js";
import { newRun, type Run, type RunSpec, runSchema } from "../../domain/run.js";
import { jsonObjectSchema } from "../../domain/schemas.js";
import { ifBusySchema } from "../../domain/thread.js";
import { agentInput } from "../../programs/agent/history.js";
import { loneCallInput } from "../../programs/lone-call.js";
import { commitOnce } from "../commit-once.js";
import { type Call, need, operation, STARTERS, waitShape } from "../operation.js";
import { runEvents } from "../run-events.js";
import { settledRun, viewRun } from "../run-state.js";

const messagesSchema = z.strictObject({
  messages: z.array(z.strictObject({ role: z.enum(["system", "user", "assistant"]), content: z.string() })).min(1),
});

const inputSchema = z
  .strictObject({
    agent: z.string().optional(),
    input: z.union([z.string(), messagesSchema], "expected text, or {messages: [{role, content}]}").optional(),
    thread_id: z.string().optional(),
    if_busy: ifBusySchema.optional(),
    tool: z.string().optional().describe("Runs one call through the gate, with no model."),
    args: jsonObjectSchema.optional(),
    metadata: jsonObjectSchema.optional(),
    actor: actorSchema.optional(),
    policy: policySchema.optional().describe("Can only tighten the workspace's policy."),
    store: z.boolean().optional().describe("False forgets the run's facts and messages when it ends."),
    stream: z.boolean().optional(),
    ...waitShape,
  })
  .superRefine((run, context) => {
    const refuse = (key: string | undefined, message: string) =>
      context.addIssue({ code: "custom", path: key ? [key] : [], message });
    if ((run.agent === undefined) === (run.tool === undefined))
      return refuse(undefined, 'expected either "agent" or "tool"');
    if (run.agent !== undefined && run.input === undefined)
      refuse("input", "is required (expected text or {messages})");
    const [owner, misplaced] =
      run.tool === undefined ? ["tool", ["args"] as const] : ["agent", ["input", "thread_id", "if_busy"] as const];
    for (const key of misplaced) if (run[key] !== undefined) refuse(key, `only a run with "${owner}" takes it`);
  });
type Input = z.output<typeof inputSchema>;

export const startRun = operation({
  summary: "Start a run of an agent, or of one tool call",
  roles: STARTERS,
  input: inputSchema,
  output: runSchema,
  creates: true,
  async handle(call, input): Promise<Run | AsyncIterable<RunEvent>> {
    const newId = call.ambient.newId("run");
    const early = input.stream ? call.watcher.tree(newId) : undefined;
    const id = await commitOnce(call, newId, async () => ({ start: await plan(call, newId, input) })).catch((error) => {
      early?.close();
      throw error;
    });
    const root = { id, root_run_id: id };
    if (id !== newId) early?.close();
    if (input.stream) return runEvents(call, root, 0, id === newId ? early : undefined);
    return viewRun(call.reader, await settledRun(call, root, input.wait));
  },
});

async function plan(call: Call, id: string, input: Input): Promise<Start> {
  const { workspace_id, member } = call.caller;
  const starter = { workspace_id, started_by: member.id, actor: actorOf(call, input.actor) };
  const { metadata, policy, store, agent, tool = "" } = input;
  const [problem] = policy ? await policyProblems(policy) : [];
  if (problem) throw new OnceoverError("invalid_request", `policy.${formatProblem(problem)}`);
  const definition = await (agent === undefined ? call.catalogue.pinTool(tool) : call.catalogue.pinAgent(agent));
  const run = (spec: Omit<RunSpec, "definition">) =>
    newRun(
      id,
      { ...spec, metadata, policy, store, definition: definition.hash },
      isoTime(call.ambient.clock.now()),
      starter,
    );

  if (agent === undefined)
    return { run: run({ kind: "tool", tool }), definition, facts: loneCallInput(input.args ?? {}) };
  const { input: given = "", thread_id, if_busy = "reject" } = input;
  if (thread_id !== undefined) await checkThread(call, thread_id, if_busy);
  return {
    run: run({ kind: "agent", agent, thread_id: thread_id ?? call.ambient.newId("thr") }),
    definition,
    facts: agentInput(typeof given === "string" ? [{ role: "user", content: given }] : given.messages),
    thread: thread_id === undefined ? "new" : if_busy,
  };
}

function actorOf({ caller: { member } }: Call, named: Actor | undefined): Actor {
  if (named && named.id !== member.id && member.role !== "owner" && member.role !== "admin") {
    throw new OnceoverError("forbidden", "Only an admin or an owner may start a run for another actor.");
  }
  return named ?? { id: member.id, email: member.email, attributes: {} };
}

async function checkThread(call: Call, id: string, ifBusy: Input["if_busy"]): Promise<void> {
  const [run_id] = (await need(call, "thread", id)).line;
  if (run_id !== undefined && ifBusy === "reject") {
    const fix = 'Wait for it, or set if_busy to "queue" or "supersede".';
    throw new OnceoverError("thread_busy", `Run ${run_id} on this thread has not ended. ${fix}`, { run_id });
  }
}
