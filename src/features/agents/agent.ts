import { BYTES_A_TOKEN, usualContextTokens } from "../../adapters/models/profiles.js";
import { isRefusedForLength } from "../../adapters/models/providers.js";
import type { Services } from "../../api/operation.js";
import type { Runtime } from "../../api/runtime.js";
import type { Program } from "../../core/engine/context.js";
import { numberedFacts } from "../../core/engine/driver.js";
import type { Asking, ModelWork } from "../../core/gate/spending.js";
import type { ActionRecord } from "../../core/model/action.js";
import type { FactBody, FactKey, FactName } from "../../core/model/fact.js";
import {
  type Message,
  type MessageRecord,
  ModelOutage,
  type ModelReply,
  type ModelRequest,
  tokensOf,
} from "../../core/model/message.js";
import { invariant, messageOf, OnceoverError } from "../../lib/errors.js";
import { isNestedDeeperThan, type Json, type JsonObject, parseJson, stringifyJson } from "../../lib/json.js";
import type { CompiledSchema } from "../../lib/json-schema/schema.js";
import type { Validation } from "../../lib/problems.js";
import { clip } from "../../lib/text.js";
import { type AgentRun, makeCalls, objectionTo, type PinnedAgent } from "./calls.js";
import {
  briefingOf,
  type Earlier,
  type Entry,
  earlierOf,
  entryId,
  followUpKey,
  inputKey,
  messageFact,
  messageOfFact,
  replyKey,
  summaryKey,
} from "./history.js";
import { tellWrites, writesUnder } from "./results.js";
import { coveredBy, olderPart, type Summary, sizeOf, summaryMessage, summaryRequest } from "./summary.js";

const MOST_CORRECTIONS = 2;

/** Ask the model, send its calls through the gate, repeat. */
export function agentProgram(runtime: Runtime & Pick<Services, "offerOf">): Program {
  return async (context) => {
    const { limits } = runtime;
    const catalogue = runtime.catalogues(context.run.workspace_id);
    const definition = (await runtime.gate.definitionOf(context)) as PinnedAgent;
    const { agent, unavailable } = definition;
    if (unavailable) return { status: "failed", error: unavailable };
    invariant(agent, "the pinned definition has no agent");
    const maxSteps = agent.max_steps ?? limits.max_steps;
    const run = { runtime, context, definition, offer: runtime.offerOf(definition) };
    const conversation = new Conversation(run);
    let corrections = 0;

    for (let step = 1; step <= maxSteps; step++) {
      const key = replyKey(step);
      const { content: answer, tool_calls = [] } = await conversation.askModel(key);
      if (tool_calls.length > 0) {
        conversation.followUp(key, await makeCalls(run, key, tool_calls));
        continue;
      }
      const objection = await objectionTo(run);
      if (objection !== undefined) {
        conversation.followUp(key, [{ role: "user", content: objection }]);
        continue;
      }
      if (!agent.output_schema) return { answer };
      const output = await context.busyWith(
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

export function outputInstructions(schema: JsonObject): string {
  return `Your final answer must be one JSON value that fits this JSON Schema, and nothing else:\n${stringifyJson(schema)}`;
}

export function correction(problem: string): string {
  return `That answer does not fit the JSON Schema: ${problem}. Answer again, with the JSON alone.`;
}

export async function readOutput(answer: string, schema: CompiledSchema, mostDepth: number): Promise<Validation> {
  // Models often put JSON in a Markdown fence, whatever they are told.
  const text = answer.trim();
  const unfenced = text.startsWith("```") && text.endsWith("```") ? text.replace(/^```\w*/, "").slice(0, -3) : text;
  let value: Json;
  try {
    value = parseJson(unfenced);
  } catch (error) {
    return { ok: false, problem: `it is not JSON (${messageOf(error)})` };
  }
  if (isNestedDeeperThan(value, mostDepth)) return { ok: false, problem: `it is nested more than ${mostDepth} deep` };
  return schema.validate(value);
}

// Shares of the room for messages. A summary, the record of writes and the request may each take `LONGEST`.
const KEPT = 1 / 4;
const SUMMARISED_AT_ONCE = 3 / 4;
const LONGEST = 1 / 10;
const LONGEST_CHARACTERS = 20_000;
const LEAST_ROOM_BYTES = 2000;

/** A request was not sent, because the model's limit is near. */
class NearlyFull {
  constructor(readonly room: number) {}
}

/** One run's messages, and its line to the model. Each message and each summary is recorded once, as a fact. */
class Conversation {
  private readonly window: Window;
  private readonly models: string[];
  /** How many summaries the reply that is being asked for has needed. */
  private summaries = 0;

  constructor(private readonly run: AgentRun) {
    const { context, definition } = run;
    this.window = new Window(run);
    this.models = [definition.agent.model, ...definition.agent.fallback_models];
    for (const [index, fact] of numberedFacts(context, inputKey).entries()) {
      this.window.own.push(this.entryOf(inputKey(index), fact));
    }
  }

  async askModel(key: FactKey<"message">): Promise<MessageRecord> {
    const { context } = this.run;
    for (this.summaries = 0; ; this.summaries += 1) {
      const recorded = context.peek(summaryKey(key, this.summaries));
      if (!recorded) break;
      this.window.useSummary(recorded);
    }
    let canShorten = true;
    for (let mayPutOff = true; ; mayPutOff = false) {
      try {
        const fact = await this.step(key, canShorten, (asking) => this.reply(asking, mayPutOff));
        const entry = this.entryOf(key, fact);
        const { input_tokens = 0, output_tokens = 0 } = fact.data.usage ?? {};
        this.window.addReply(entry, input_tokens && input_tokens + output_tokens);
        return entry.message;
      } catch (error) {
        if (error instanceof NearlyFull) await this.shorten(key, error.room);
        else {
          if (!canShorten || !isRefusedForLength(error)) throw error;
          canShorten = await this.shorten(key);
          // With nothing left to take, only a model that is down may yet accept the request.
          if (!canShorten && !(error instanceof ModelOutage)) throw error;
        }
      }
    }
  }

  /** Adds what follows a reply. All of it is recorded or none, and a replay keeps the wording that the model saw. */
  followUp(reply: string, messages: readonly Message[]): void {
    const { context } = this.run;
    const facts = messages.map((message, index) => ({
      run_id: context.run.id,
      key: followUpKey(reply, index),
      ...messageFact(message),
    }));
    if (!this.hasFollowUp(reply)) void context.append({ facts });
    for (const fact of facts) this.window.own.push(this.entryOf(fact.key, context.peek(fact.key) ?? fact));
  }

  hasFollowUp(reply: string): boolean {
    return this.run.context.peek(followUpKey(reply, 0)) !== undefined;
  }

  private async reply(asking: Asking, mayPutOff: boolean): ReturnType<ModelWork<"message">> {
    const { context, definition } = this.run;
    const recent = await this.window.recent();
    const messages = await this.window.messages(recent);
    const room = mayPutOff ? this.window.roomIfFull(recent) : undefined;
    if (room !== undefined) throw new NearlyFull(room);
    const reply = await this.ask({
      messages,
      tools: this.run.offer.tools,
      shortlist: this.run.offer.search?.shortlistAfter(messages),
      params: definition.agent.model_params,
      output_schema: definition.agent.output_schema ?? null,
      ...asking,
      onDelta: (text) => context.emit({ type: "delta", text }),
      onReset: () => context.emit({ type: "reset" }),
    });
    const usage = tokensOf(reply);
    return { usage, ...messageFact(reply.message, { model: reply.model, usage }) };
  }

  /** Summarises the older messages, a part at a time, until the rest leave room. False if there was nothing to take. */
  private async shorten(reply: string, knownRoom?: number): Promise<boolean> {
    const before = this.summaries;
    const isRefused = knownRoom === undefined;
    let recent = await this.run.context.busyWith(this.window.recent());
    let room = Math.max(knownRoom ?? this.window.sizeWith(recent), LEAST_ROOM_BYTES);
    while (this.summaries === before || sizeOf(recent) > room * KEPT) {
      const older = olderPart(recent, room * KEPT, room * SUMMARISED_AT_ONCE);
      // Results that the model has yet to read go last of all. A person's latest message never goes.
      const isLastResort = isRefused && this.summaries === before && recent.at(-1)?.message.role === "tool";
      const part = older.length === 0 && isLastResort ? recent : older;
      if (part.length === 0) break;
      try {
        const key = summaryKey(reply, this.summaries);
        const canShorten = room > LEAST_ROOM_BYTES;
        this.window.useSummary(await this.step(key, canShorten, (asking) => this.summarise(part, room, asking)));
        this.summaries += 1;
        recent = recent.slice(part.length);
      } catch (error) {
        if (!isRefusedForLength(error) || room <= LEAST_ROOM_BYTES) throw error;
        room /= 2;
      }
    }
    return this.summaries > before;
  }

  private async summarise(part: Entry[], room: number, asking: Asking): ReturnType<ModelWork<"summary">> {
    const { context, definition } = this.run;
    // What bounds the agent's answers would cut a summary short.
    const { max_output_tokens: _most, stop_sequences: _stops, ...params } = definition.agent.model_params;
    const longest = Math.min(Math.ceil(room * LONGEST), LONGEST_CHARACTERS);
    const messages = summaryRequest(this.window.summary, part, room * SUMMARISED_AT_ONCE, longest);
    const quiet = { onDelta() {}, onReset() {} };
    const reply = await this.ask({ messages, tools: [], params, output_schema: null, ...asking, ...quiet });
    if (reply.message.content.trim() === "") {
      const cause = `The conversation is too long, and ${reply.model} gave an empty summary of it.`;
      throw new OnceoverError("model_error", `${cause} Nothing was dropped. Try again, or start a new thread.`);
    }
    const through = part.findLast(({ message }) => message.role !== "tool")?.id ?? "";
    const summary: Summary = { through, text: clip(reply.message.content, longest), longest };
    const owner = this.window.ownerOf(part);
    if (owner) await context.record({ facts: [{ run_id: owner, type: "summary", data: summary }] });
    const usage = tokensOf(reply);
    return { type: "summary", data: { ...summary, model: reply.model, usage }, usage };
  }

  private step<Name extends FactName>(key: FactKey<Name>, canShorten: boolean, work: ModelWork<NoInfer<Name>>) {
    return this.run.runtime.gate.modelStep(this.run.context, { key, models: this.models, canShorten }, work);
  }

  private ask(request: Omit<ModelRequest, "run">): Promise<ModelReply> {
    const { runtime, context } = this.run;
    return runtime.catalogues(context.run.workspace_id).models.ask({ run: context.run, ...request });
  }

  private entryOf(key: string, fact: FactBody<"message">): Entry {
    const { run } = this.run.context;
    return { message: messageOfFact(fact), id: entryId(run.id, key), run };
  }
}

/** The rest is for the answer, and for the estimate's error. */
const USABLE_SHARE = 0.8;

/** What the model sees of a conversation: instructions, a summary if there is one, and every message since. */
class Window {
  /** This run's messages. */
  readonly own: Entry[] = [];
  private earlier: Earlier | undefined;
  private ownSummary: Summary | undefined;
  private standIn: MessageRecord | undefined;
  /** The provider's own count of all before `own[at]`. */
  private measured: { tokens: number; at: number } | undefined;
  private fixedSize: number | undefined;

  constructor(private readonly run: AgentRun) {}

  get summary(): Summary | undefined {
    return this.ownSummary ?? this.earlier?.summary?.data;
  }

  /** The run that should keep a summary of these entries too, for the turns that come after this one. */
  ownerOf(entries: readonly Entry[]): string | undefined {
    return entries.some((entry) => this.own.includes(entry)) ? undefined : this.earlier?.owner_id;
  }

  useSummary({ data }: FactBody<"summary">): void {
    this.ownSummary = data;
    this.standIn = undefined;
    this.measured = undefined;
  }

  addReply(entry: Entry, tokens: number): void {
    this.own.push(entry);
    if (tokens > 0) this.measured = { tokens, at: this.own.length };
  }

  /** The entries that no summary stands for. The store is read only now, so a replay pays nothing for it. */
  async recent(): Promise<Entry[]> {
    const all = await this.all();
    return this.summary ? all.slice(coveredBy(this.summary, all)) : all;
  }

  async messages(recent: readonly Entry[]): Promise<MessageRecord[]> {
    const { summary } = this;
    if (summary) this.standIn ??= await this.readStandIn(summary);
    const content = this.instructions();
    const opening: MessageRecord[] = content ? [{ role: "system", content }] : [];
    return opening.concat(
      this.standIn ?? [],
      recent.map(({ message }) => message),
    );
  }

  sizeWith(recent: readonly Entry[]): number {
    return sizeOf(recent) + (this.standIn ? sizeOf([{ message: this.standIn }]) : 0);
  }

  /** If the model's limit is near, how many bytes of messages it has room for. */
  roomIfFull(recent: readonly Entry[]): number | undefined {
    const { agent } = this.run.definition;
    const limit = agent.context_tokens ?? usualContextTokens(agent.model);
    if (limit === undefined) return undefined;
    const tools = this.run.offer.tools.map((tool) => [tool.description, tool.input_schema]);
    this.fixedSize ??= Buffer.byteLength(this.instructions() + stringifyJson(tools));
    const size = this.sizeWith(recent);
    const { measured } = this;
    const tokens = measured
      ? measured.tokens + sizeOf(this.own.slice(measured.at)) / BYTES_A_TOKEN
      : (this.fixedSize + size) / BYTES_A_TOKEN;
    const usable = limit * USABLE_SHARE;
    if (tokens <= usable) return undefined;
    const room = ((this.fixedSize + size) * usable) / tokens - this.fixedSize;
    // Where instructions and tools fill the window, a summary at every step would gain nothing.
    return room > this.fixedSize / 10 ? room : undefined;
  }

  private instructions(): string {
    const { instructions, output_schema } = this.run.definition.agent;
    const given = briefingOf(this.run.context).instructions ?? instructions;
    return [given, output_schema && outputInstructions(output_schema)].filter(Boolean).join("\n\n");
  }

  private async all(): Promise<Entry[]> {
    const { runtime, context } = this.run;
    this.earlier ??= await earlierOf(runtime, context.run, briefingOf(context));
    return this.earlier.entries.concat(this.own);
  }

  /** The writes are read from their actions each time, so no summariser can drop one and a late outcome shows. */
  private async readStandIn(summary: Summary): Promise<MessageRecord> {
    const { runtime, context } = this.run;
    const all = await this.all();
    const covered = all.slice(0, coveredBy(summary, all));
    // This run's latest outcomes may still be riding along with a commit.
    await context.record({});
    const writes = new Map<string, ActionRecord>();
    for (const run of new Map(covered.map(({ run }) => [run?.id, run])).values()) {
      const found = run ? await writesUnder(runtime.store.in(context.run.workspace_id), run) : [];
      for (const write of found) writes.set(write.id, write);
    }
    const firstReply = this.own.findIndex(({ message }) => message.role === "assistant");
    const input = this.own.slice(0, Math.max(firstReply, 0)).findLast(({ message }) => message.role === "user");
    const asked = [...(this.earlier?.task ?? []), ...(input ? [input] : [])].filter((entry) => covered.includes(entry));
    const request = asked.map(({ message }) => message.content).join("\n\n");
    return summaryMessage(summary, tellWrites([...writes.values()], summary.longest), clip(request, summary.longest));
  }
}
