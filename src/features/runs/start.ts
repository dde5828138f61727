import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import {
  type Call,
  checkMayActAs,
  confinementOf,
  hasActingKey,
  need,
  operation,
  STARTERS,
  waitShape,
} from "../../api/operation.js";
import type { Subscription } from "../../api/watcher.js";
import { ruleProblems } from "../../catalogue/config-meaning.js";
import { budgetSchema } from "../../core/model/budget.js";
import { type Actor, actorSchema } from "../../core/model/caller.js";
import type { Start } from "../../core/model/change.js";
import type { Message } from "../../core/model/message.js";
import { planSchema } from "../../core/model/plan.js";
import { policySchema } from "../../core/model/rules.js";
import { type DoorNotes, ifBusySchema, newRun, type Run, runSchema } from "../../core/model/run.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { toJson } from "../../lib/json.js";
import { checkedInput, formatProblem, quote, suggest } from "../../lib/problems.js";
import { jsonObjectSchema } from "../../lib/schemas.js";
import { agentInput, checkRoles } from "../agents/index.js";
import { cellLanguageSchema } from "../code-mode/contract.js";
import { cellInput } from "../code-mode/index.js";
import { pinPlan, planInput } from "../plans/index.js";
import { roundtableStart } from "../roundtables/index.js";
import { openingFacts, runnerStartShape } from "../runners/index.js";
import { checkMayStart, workflowById, workflowIdsOf, workflowStart } from "../workflows/index.js";
import type { RunEvent } from "./contract.js";
import { runEvents } from "./events.js";
import { loneCallInput } from "./lone-call.js";
import { settledRun, viewRunAtWork } from "./views.js";

const messagesSchema = z.strictObject({
  messages: z.array(z.strictObject({ role: z.enum(["system", "user", "assistant"]), content: z.string() })).min(1),
});

const agentInputSchema = z.object({ input: messagesSchema });

const TAKEN_BY = [
  ["args", ["tool"]],
  ["why", ["tool", "plan"]],
  ["prompt", ["agent"]],
  ["event", ["agent"]],
  ["language", ["code"]],
  ["input", ["agent", "workflow_id", "roundtable_id"]],
  ["thread_id", ["agent", "workflow_id", "roundtable_id", "code"]],
  ["if_busy", ["agent", "workflow_id", "roundtable_id", "code"]],
] as const;

const inputSchema = z
  .strictObject({
    agent: z.string().optional(),
    workflow_id: z.string().optional(),
    roundtable_id: z.string().optional(),
    input: z
      .union([z.string(), jsonObjectSchema], "expected text, or {messages: [{role, content}]}")
      .optional()
      .describe("Text or {messages: [{role, content}]}. A workflow also takes its state keys."),
    ...runnerStartShape,
    thread_id: z.string().optional(),
    if_busy: ifBusySchema.optional(),
    tool: z.string().optional().describe("Runs one call through the gate, with no model."),
    args: jsonObjectSchema.optional(),
    plan: planSchema.optional().describe("Runs several calls in order, under one approval, with no model."),
    why: z.string().max(10_000).optional().describe("Why the call is wanted. Approvers are shown it."),
    code: z.string().optional().describe("Runs a cell with the workspace's tools, and no model."),
    language: cellLanguageSchema.optional().describe("Of the code. Default: javascript, which includes TypeScript."),
    metadata: jsonObjectSchema.optional().describe("Your own notes. They are stored and shown, and change nothing."),
    actor: actorSchema.optional(),
    policy: policySchema.optional().describe("Can only tighten the workspace's policy."),
    budget: budgetSchema.optional().describe("What the run and its children may spend before it asks to go on."),
    store: z.boolean().optional().describe("False forgets the run's facts and messages when it ends."),
    stream: z.boolean().optional(),
    ...waitShape,
  })
  .superRefine((run, context) => {
    const refuse = (key: string | undefined, message: string) =>
      context.addIssue({ code: "custom", path: key ? [key] : [], message });
    const programs = [run.agent, run.workflow_id, run.roundtable_id, run.tool, run.code, run.plan];
    if (programs.filter((name) => name !== undefined).length !== 1)
      return refuse(
        undefined,
        'expected either "agent" or "tool" or "workflow_id" or "roundtable_id" or "code" or "plan"',
      );
    if (run.agent !== undefined && run.input === undefined && !run.event)
      refuse("input", "is required (expected text or {messages})");
    if (run.input !== undefined && run.event) refuse("event", 'expected either "input" or "event"');
    for (const [key, owners] of TAKEN_BY) {
      if (run[key] === undefined || owners.some((owner) => run[owner] !== undefined)) continue;
      refuse(key, `only a run with ${owners.map(quote).join(" or ")} takes it`);
    }
  });
type Input = z.output<typeof inputSchema>;

export const startRun = operation("POST", "/v1/runs", {
  summary: "Start a run of an agent, a workflow, a roundtable, a cell, a plan or one tool call",
  uses: ["catalogue", "commit", "watcher"],
  roles: STARTERS,
  actors: true,
  input: inputSchema,
  output: runSchema,
  creates: true,
  handle: start,
});

const { input, thread_id, if_busy, metadata, actor, policy, budget, store, stream, wait } = inputSchema.shape;

/** The same start, with the roundtable named in the path. */
export const runRoundtable = operation("POST", "/v1/roundtables/{id}/runs", {
  summary: "Start a run of a roundtable",
  uses: ["catalogue", "commit", "watcher"],
  roles: STARTERS,
  actors: true,
  input: z.strictObject({ input, thread_id, if_busy, metadata, actor, policy, budget, store, stream, wait }),
  output: runSchema,
  creates: true,
  handle: (call, given) => start(call, { ...given, roundtable_id: call.id }),
});

async function start(
  call: Call<"catalogue" | "commit" | "watcher">,
  input: Input,
): Promise<Run | AsyncIterable<RunEvent>> {
  const { id, early } = await commitStart(call, input.stream, (runId) => planStart(call, runId, input));
  const root = { id, root_run_id: id };
  if (input.stream) return Object.assign(runEvents(call, root, 0, early), { runId: id });
  return viewRunAtWork(call.reader, await settledRun(call, root, input.wait));
}

export async function planStart(call: Call<"catalogue">, id: string, input: Input, notes?: DoorNotes): Promise<Start> {
  const door = input.why === undefined ? notes : { ...notes, why: call.catalogue.redact(input.why) };
  const starter = starterOf(call, input.actor);
  const { agent, tool, workflow_id, roundtable_id, thread_id, if_busy = "reject" } = input;
  const { metadata, policy, budget, store } = input;
  const [problem] = policy ? await ruleProblems(policy, await call.catalogue.names()) : [];
  if (problem) throw new OnceoverError("invalid_request", `policy.${formatProblem(problem)}`);
  const { kind, definition, facts } = await programOf(call, input);
  const at = isoTime(call.ambient.clock.now());
  const program = { kind, agent, tool, workflow_id, roundtable_id };
  const spec = { ...program, metadata, door, policy, budget, store, definition: definition.hash };
  if (kind === "tool" || kind === "plan") return { run: newRun(id, spec, at, starter), definition, facts };
  if (thread_id !== undefined) await checkThread(call, thread_id, if_busy);
  const run = newRun(id, { thread_id: thread_id ?? call.ambient.newId("thr"), ...spec }, at, starter);
  return { run, definition, facts, thread: thread_id === undefined ? "new" : if_busy };
}

async function programOf(call: Call<"catalogue">, wanted: Input) {
  const { caller, catalogue, limits } = call;
  const { agent, workflow_id, roundtable_id, tool = "", args = {}, input, prompt, event, code } = wanted;
  if (wanted.plan) {
    return { kind: "plan", definition: await pinPlan(call, wanted.plan), facts: planInput(toJson(wanted.plan)) };
  }
  if (code !== undefined) {
    const facts = noteConfinement(call, cellInput({ language: wanted.language ?? "javascript", source: code }, limits));
    return { kind: "code", definition: await catalogue.pinTools(undefined, code), facts };
  }
  if (agent !== undefined) {
    const opening = prompt || event ? await openingFacts(call, agent, { prompt, event }) : [];
    const facts = [...opening, ...agentInput(event ? [] : messagesOf(input))];
    checkRoles(caller, input);
    return { kind: "agent", definition: await catalogue.pinAgent(agent), facts };
  }
  if (roundtable_id !== undefined) {
    checkRoles(caller, input);
    return roundtableStart(catalogue, roundtable_id, input === undefined ? [] : messagesOf(input));
  }
  if (workflow_id === undefined) {
    return { kind: "tool", definition: await catalogue.pinTool(tool), facts: loneCallInput(args) };
  }
  const workflow = await workflowById(catalogue, workflow_id);
  if (workflow) {
    checkMayStart(caller, input, workflow);
    const { definition, facts } = await workflowStart(catalogue, workflow, { input });
    return { kind: "workflow", definition, facts: noteConfinement(call, facts) };
  }
  const hint = suggest(workflow_id, await workflowIdsOf(catalogue));
  throw new OnceoverError("not_found", `There is no workflow ${quote(workflow_id)}. ${hint}`);
}

/** Marks the input of an actor or a caller, so that later turns on the thread do not trust what it leaves there. */
function noteConfinement({ caller }: Call, facts: Start["facts"]): Start["facts"] {
  if (!confinementOf(caller)) return facts;
  return facts.map((fact) => (fact.type === "input" ? { ...fact, internal: { is_confined: true } } : fact));
}

function messagesOf(input: Input["input"]): Message[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  return checkedInput(agentInputSchema, { input }).input.messages;
}

/** Who starts a run, and for whom. */
export function starterOf({ caller }: Call, named?: Actor) {
  const { workspace_id, member } = caller;
  const self = caller.actor ?? { id: member.id, email: member.email, attributes: {} };
  // Rules read an actor's email and attributes, so to choose them is to act as someone else.
  const isSelf = !named || digest({ ...named, email: named.email ?? self.email }) === digest(self);
  // What an app's key names is one of its users, even one who has the id of the key's maker.
  if (named && (!isSelf || (hasActingKey(caller) && !caller.actor))) {
    checkMayActAs(caller);
    return { workspace_id, started_by: member.id, actor: named, acts_for: true };
  }
  const is_by_caller = (member.role === "caller" && caller.proof?.kind === "api_key") || undefined;
  return { workspace_id, started_by: member.id, actor: self, acts_for: caller.actor !== undefined, is_by_caller };
}

async function checkThread(call: Call, id: string, ifBusy: Input["if_busy"]): Promise<void> {
  const [run_id] = (await need(call, "thread", id)).line;
  if (run_id !== undefined && ifBusy === "reject") {
    const fix = 'Wait for it, or set if_busy to "queue" or "supersede".';
    throw new OnceoverError("thread_busy", `Run ${run_id} on this thread has not ended. ${fix}`, { run_id });
  }
}

/** Starts a run once. For a stream it subscribes first, so that nothing is missed. A repeat gets no subscription. */
export async function commitStart(
  call: Call<"commit" | "watcher">,
  stream: boolean | undefined,
  plan: (runId: string) => Promise<Start>,
): Promise<{ id: string; early?: Subscription }> {
  const newId = call.ambient.newId("run");
  const early = stream ? call.watcher.treeWithText(newId).closeOn(call.signal) : undefined;
  const id = await commitOnce(call, newId, async () => ({ start: await plan(newId) })).catch((error) => {
    early?.close();
    throw error;
  });
  if (id === newId) return { id, early };
  early?.close();
  return { id };
}
