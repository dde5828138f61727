import type { z } from "zod";
import { endKey, type RunContext } from "../../core/engine/context.js";
import type { FactBody } from "../../core/model/fact.js";
import { hasEnded } from "../../core/model/run.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import { type JsonObject, stringifyJson, toText } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import { check } from "../../lib/problems.js";
import { cutMiddle } from "../../lib/text.js";
import {
  type AgentRun,
  type BuiltIn,
  type BuiltInCall,
  failure,
  invalidArguments,
  type PinnedAgent,
  type Told,
} from "../agents/index.js";
import { cellInput } from "./cell/journal.js";
import { resultSoFar, tally } from "./cell/result.js";
import { type CellCall, type CellOutcome, type CellResult, cleanSource, execOptionsOf } from "./contract.js";
import { execInputSchema, execTool, WAIT, waitInputSchema } from "./describe.js";

const cellsOf = oncePer((_: RunContext) => new Map<string, Watched>());

const languageOf = ({ agent }: PinnedAgent) => agent.code_language ?? "javascript";

/** `exec` starts a cell as a child run, and `wait` follows one that `exec` left before its end. */
export const codeMode: BuiltIn = {
  toolMode: "code",
  tools: (definition) => [execTool(definition.tools, languageOf(definition), definition.agent.plans), WAIT],
  answer: (call) =>
    call.call.name === WAIT.name ? withInput(waitInputSchema, call, wait) : withInput(execInputSchema, call, exec),
  beforeAnswer,
};

async function withInput<Input>(
  schema: z.ZodType<Input>,
  call: BuiltInCall,
  answer: (call: BuiltInCall, input: Input) => Promise<Told>,
): Promise<Told> {
  const input = check(schema, call.call.args);
  return input.ok ? answer(call, input.value) : invalidArguments(call.call, input.problems);
}

async function exec(call: BuiltInCall, input: { source: string }): Promise<Told> {
  const { context, definition, runtime, key } = call;
  const source = unfenced(cleanSource(input.source));
  let id: string;
  try {
    id = await context.spawn(key, {
      kind: "code",
      // The agent's own, so that the cell has its tool set and its policy.
      definition: { hash: context.run.definition, body: definition as unknown as JsonObject },
      // A cell that has started must be found again, even under a lower limit.
      input: context.peek(key) ? [] : cellInput({ language: languageOf(definition), source }, runtime.limits),
    });
  } catch (error) {
    if (!(error instanceof OnceoverError && ["too_large", "limit_exceeded"].includes(error.code))) throw error;
    return failure(`The cell was not started. ${error.message}`);
  }
  const cell = { id, key, shown: 0 };
  cellsOf(context).set(id, cell);
  return watch(call, cell, key, execOptionsOf(source).yield_time_ms);
}

/** Models often put code in a Markdown fence, whatever they are told. */
function unfenced(source: string): string {
  return /^```\w*\n([\s\S]*)\n```$/.exec(source.trim())?.[1] ?? source;
}

function wait(call: BuiltInCall, { cell_id, yield_time_ms }: z.output<typeof waitInputSchema>): Promise<Told> {
  const cell = cellsOf(call.context).get(cell_id);
  return cell ? watch(call, cell, call.key, yield_time_ms) : recall(call, cell_id, call.key);
}

/**
 * To end the run would cancel its cells in mid-work, under an answer that cannot know their outcome. So they finish,
 * and the model is asked again. Their output stays out of this text, which reaches the model as a user's words.
 */
async function beforeAnswer({ context }: AgentRun): Promise<string | undefined> {
  const notes: string[] = [];
  for (const cell of cellsOf(context).values()) {
    if (cell.state === "completed") continue;
    const { status, output } = await context.join(cell.key);
    const calls = (output as CellResult | null)?.calls;
    const ending = status === "done" ? "completed" : status === "failed" ? "failed" : "been cancelled";
    notes.push(`Cell ${cell.id} has since ${ending}.${calls ? ` Note these calls: ${tally(calls)}.` : ""}`);
    cell.state = "completed";
  }
  if (notes.length === 0) return undefined;
  return `You answered before you had seen every cell end. ${notes.join(" ")} Call wait for the output, then answer again.`;
}

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "cell.watched": { data: { cell_id: string; until_ms: number } };
    /** Its data is empty if there is no such cell. */
    "cell.reported": { data: { cell_id?: string; state?: CellResult["state"]; printed?: number }; internal: Told };
  }
}

/** A cell that a run has started, and what its model has been told of it. */
interface Watched {
  id: string;
  /** The key that it was spawned under. */
  key: string;
  state?: CellResult["state"];
  /** How many of its texts. */
  shown: number;
}

/** Answers the call under `key` once the cell ends, or else after `yieldMs`. The run parks meanwhile. */
async function watch(run: AgentRun, cell: Watched, key: string, yieldMs?: number): Promise<Told> {
  const { context, runtime } = run;
  const reportKey = `${key}/report`;
  if (!context.peek(reportKey)) {
    const output = (await waitFor(run, cell, key, yieldMs))?.data.output as CellResult | null | undefined;
    // The usual case needs no fact of its own.
    if (output && cell.shown === 0) {
      cell.state = "completed";
      return tellResult(output, runtime.limits.tool_result_characters);
    }
  }
  const { data, internal } = await context.step(reportKey, () => report(run, cell.id, cell.shown));
  Object.assign(cell, { state: data.state, shown: data.printed });
  return internal;
}

/** Gives the cell's end, or nothing if it is time to yield. */
async function waitFor(run: AgentRun, cell: Watched, key: string, yieldMs?: number) {
  const { context, runtime } = run;
  const on = { kind: "child" as const, id: cell.id };
  if (yieldMs !== undefined) {
    const { data } = await context.step(`${key}/yield`, async () => ({
      type: "cell.watched",
      data: { cell_id: cell.id, until_ms: runtime.ambient.clock.now() + yieldMs },
    }));
    const end = await context.wait(endKey(cell.key), on, data.until_ms);
    // A model is told once that its cell waits. To wake it again, for days, would only spend tokens.
    if (end || cell.state !== "waiting") return end;
    const stored = await context.busyWith(runtime.store.in(context.run.workspace_id).run(cell.id));
    if (stored?.status !== "waiting") return undefined;
  }
  return context.wait(endKey(cell.key), on);
}

async function report(
  { context, runtime }: AgentRun,
  cell_id: string,
  shown: number,
): Promise<FactBody<"cell.reported">> {
  const reader = runtime.store.in(context.run.workspace_id);
  // The cell's start may still be riding along with a commit.
  await context.record({});
  const cell = await reader.run(cell_id);
  invariant(cell, `${cell_id} is not in the store`);
  const { output, printed } = await resultSoFar(reader, cell, shown);
  const told = tellResult(output, runtime.limits.tool_result_characters);
  return { type: "cell.reported", data: { cell_id, state: output.state, printed }, internal: told };
}

/** A cell of an earlier turn, whose run was cancelled before the model was told how it ended. */
async function recall(run: AgentRun, cell_id: string, key: string): Promise<Told> {
  const { context, runtime } = run;
  const { internal } = await context.step(`${key}/report`, async () => {
    const reader = runtime.store.in(context.run.workspace_id);
    const cell = await reader.run(cell_id);
    const parent = cell?.kind === "code" && cell.parent_id !== null && (await reader.run(cell.parent_id));
    const isOurs = parent && parent.thread_id !== null && parent.thread_id === context.run.thread_id;
    if (isOurs && hasEnded(cell)) return report(run, cell_id, 0);
    const text = "There is no such cell. Give the cell_id that exec returned.";
    return { type: "cell.reported", data: {}, internal: failure(text) };
  });
  return internal;
}

const MOST_ARGUMENT_CHARACTERS = 200;
const CHARACTERS_FOR_A_CALL = 250;
const LEAST_ROOM = 40;

/** A result for a model. It is made to fit, since one that was cut at the end would lose its shape and its last words. */
function tellResult(output: CellResult, mostCharacters: number): Told {
  let text = stringifyJson(output);
  for (let room = mostCharacters; text.length > mostCharacters && room > LEAST_ROOM; room = Math.floor(room * 0.8)) {
    text = stringifyJson(shorten(output, room));
  }
  return { text, isError: output.result?.ok === false };
}

function shorten({ cell_id, state, result, calls = [], content }: CellResult, room: number) {
  const cut = (text: string) => cutMiddle([text], room).join("\n");
  const kept = mostTelling(calls, Math.floor(room / CHARACTERS_FOR_A_CALL));
  return {
    cell_id,
    state,
    result: result && shortOutcome(result, cut),
    ...(kept.length > 0 && { calls: kept.map(withShortArguments) }),
    ...(kept.length < calls.length && { calls_left_out: calls.length - kept.length }),
    content: content.length > 0 ? [{ kind: "text", text: cut(content.map(({ text }) => text).join("\n")) }] : [],
  };
}

function shortOutcome(outcome: CellOutcome, cut: (text: string) => string): CellOutcome {
  if (!outcome.ok) return { ok: false, error: { ...outcome.error, message: cut(outcome.error.message) } };
  const text = toText(outcome.value ?? null);
  return cut(text) === text ? outcome : { ok: true, value: cut(text) };
}

/** Those that were sent and went wrong, then the latest that were made, which say how far a loop had come. */
function mostTelling(calls: readonly CellCall[], most: number): CellCall[] {
  const rank = ({ status, note }: CellCall) => (status === "cancelled" ? 2 : note === undefined ? 1 : 0);
  const ranked = calls.toReversed().sort((a, b) => rank(a) - rank(b));
  const kept = new Set(ranked.slice(0, most));
  return calls.filter((call) => kept.has(call));
}

function withShortArguments(call: CellCall): CellCall {
  const text = toText(call.args);
  if (text.length <= MOST_ARGUMENT_CHARACTERS) return call;
  return { ...call, args: cutMiddle([text], MOST_ARGUMENT_CHARACTERS).join(" ") };
}
