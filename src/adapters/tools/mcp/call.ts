// One call of a tool, which may take several requests: the server may ask for input first, or run the call as a task.

import { setTimeout as delay } from "node:timers/promises";
import { type Client, ProtocolError, UrlElicitationRequiredError } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { AskingContext } from "../../../core/model/asking.js";
import { isJsonObject, type Json, type JsonObject } from "../../../lib/json.js";
import { jsonObjectSchema, jsonSchema } from "../../../lib/schemas.js";
import { elicit } from "./elicitation.js";
import { type CallResult, callResultSchema, errorResult } from "./result.js";
import { ANSWER_MS, type Callee, KEY_META, NO_TIMEOUT } from "./send.js";

const MOST_ROUNDS = 10;
/** A server that wants to be called again, and asks nothing, is given this long. */
const ROUND_PAUSE_MS = 250;
const POLL_MS = { least: 50, usual: 1000, most: 30_000 };
const SENT_AGAIN = "The server turned the call away until this is done. Your answer sends the call again.";
const ASKS_NOTHING = "The server wanted more input, and did not say what. The call was not sent again.";

const inputRequestsSchema = z.record(z.string(), z.object({ method: z.string(), params: jsonSchema.optional() }));
type InputRequests = z.output<typeof inputRequestsSchema>;

const replySchema = callResultSchema.extend({
  resultType: z.string().nullish(),
  inputRequests: inputRequestsSchema.nullish(),
  requestState: z.string().nullish(),
  /** Where the revision 2025-11-25 has a new task's id, and where the next one has it. */
  task: z.object({ taskId: z.string() }).optional().catch(undefined),
  taskId: z.string().optional().catch(undefined),
});

const taskSchema = z.object({
  status: z.string(),
  statusMessage: z.string().nullish(),
  pollIntervalMs: z.number().nullish(),
  inputRequests: inputRequestsSchema.nullish(),
  result: callResultSchema.nullish(),
  error: jsonObjectSchema.nullish(),
});

/** Has an MCP client answer a server's request, in place of people. */
export type Relay = (request: InputRequests[string]) => Promise<unknown>;

type CallContext = Pick<AskingContext, "signal" | "asker"> & { idempotency_key?: string };

export class Call<Context extends CallContext = AskingContext> {
  /** True once the server has answered a request of this call, so that no later failure shows that it did not run. */
  hasBegun = false;
  taskId: string | undefined;
  private readonly options: { signal: AbortSignal; timeout: number };
  private readonly meta: JsonObject;

  constructor(
    private readonly client: Client,
    private readonly server: string,
    private readonly callee: Callee,
    private readonly args: Json,
    readonly context: Context,
    private readonly relay?: Relay,
  ) {
    this.options = { signal: context.signal, timeout: NO_TIMEOUT };
    this.meta = context.idempotency_key === undefined ? {} : { [KEY_META]: context.idempotency_key };
  }

  async run(): Promise<CallResult> {
    const { client, callee, args } = this;
    const isModern = client.getProtocolEra() === "modern";
    const first = { name: callee.name, arguments: args, _meta: this.meta };
    const options = { ...this.options, ...(isModern && { headers: mirroredHeaders(callee.inputSchema, args) }) };
    let more: object = callee.needsTask && !isModern ? { task: {} } : {};
    for (let round = 0; round < MOST_ROUNDS; round++) {
      // Not `callTool`: it can send twice, and it reports an output that misfits its schema as invalid params.
      const reply = await client
        .request({ method: "tools/call", params: { ...first, ...more } }, replySchema, options)
        .catch((error) =>
          error instanceof UrlElicitationRequiredError && !this.relay ? error : Promise.reject(error),
        );
      this.hasBegun = true;
      if (reply instanceof UrlElicitationRequiredError) {
        if (await this.visitAll(reply.elicitations)) continue;
        return errorResult(`${reply.message} A person was asked to open the server's page, and did not.`);
      }
      const { resultType, inputRequests, requestState, task, taskId, ...result } = reply;
      if (resultType === "task" && taskId) return this.asTask(taskId, () => this.pollTask(taskId));
      if (task && "task" in more) return this.asTask(task.taskId, () => this.awaitTask(task.taskId));
      if (resultType !== "input_required") return result;
      const isAsking = Object.keys(inputRequests ?? {}).length > 0;
      // With no answer and no state to add, the next request would only repeat this one.
      if (!isAsking && typeof requestState !== "string") return errorResult(ASKS_NOTHING);
      if (!isAsking) await delay(ROUND_PAUSE_MS, undefined, this.options);
      more = {
        ...(inputRequests && { inputResponses: await this.answerAll(inputRequests) }),
        ...(typeof requestState === "string" && { requestState }),
      };
    }
    return errorResult(`The server still asked for input after ${MOST_ROUNDS} rounds.`);
  }

  private async visitAll(pages: readonly unknown[]): Promise<boolean> {
    for (const page of pages) {
      const { action } = await elicit(this.server, page, this.context, this.context.signal, { note: SENT_AGAIN });
      if (action !== "accept") return false;
    }
    return pages.length > 0;
  }

  private async answerAll(requests: InputRequests): Promise<object> {
    const answers: [string, unknown][] = [];
    for (const [key, { method, params }] of Object.entries(requests)) {
      if (this.relay) {
        answers.push([key, await this.relay({ method, params })]);
        continue;
      }
      if (method !== "elicitation/create") {
        throw new ProtocolError(-32_601, `The server asked for ${method}, which Onceover does not offer.`);
      }
      answers.push([key, await elicit(this.server, params, this.context, this.context.signal)]);
    }
    return Object.fromEntries(answers);
  }

  private async asTask(taskId: string, follow: () => Promise<CallResult>): Promise<CallResult> {
    this.taskId = taskId;
    try {
      return await follow();
    } catch (error) {
      const request = { method: "tasks/cancel", params: { taskId } };
      if (this.context.signal.aborted)
        this.client.request(request, z.unknown(), { timeout: ANSWER_MS }).catch(() => {});
      throw error;
    }
  }

  private awaitTask(taskId: string): Promise<CallResult> {
    const request = { method: "tasks/result", params: { taskId, _meta: this.meta } };
    return this.client.request(request, callResultSchema, this.options);
  }

  private async pollTask(taskId: string): Promise<CallResult> {
    const { client, options } = this;
    const answered = new Set<string>();
    for (;;) {
      const task = await client.request({ method: "tasks/get", params: { taskId } }, taskSchema, options);
      if (task.status === "completed") return task.result ?? {};
      if (task.status === "failed" || task.status === "cancelled") {
        throw new Error(
          `its task ended as ${task.status}: ${task.error?.message ?? task.statusMessage ?? "no reason"}`,
        );
      }
      // A request may still be listed just after its answer.
      const open = Object.entries(task.inputRequests ?? {}).filter(([key]) => !answered.has(key));
      if (open.length > 0) {
        const inputResponses = await this.answerAll(Object.fromEntries(open));
        await client.request({ method: "tasks/update", params: { taskId, inputResponses } }, z.unknown(), options);
        for (const [key] of open) answered.add(key);
      }
      const pauseMs = Math.min(Math.max(task.pollIntervalMs ?? POLL_MS.usual, POLL_MS.least), POLL_MS.most);
      await delay(pauseMs, undefined, options);
    }
  }
}

/** Since 2026, an argument that is marked `x-mcp-header` must be repeated in a header. Only `callTool` does that. */
function mirroredHeaders(schema: Json | undefined, value: Json | undefined): Record<string, string> {
  if (!isJsonObject(schema) || value === undefined || value === null) return {};
  if (isJsonObject(value)) {
    const members = Object.entries(isJsonObject(schema.properties) ? schema.properties : {});
    return Object.assign({}, ...members.map(([key, inner]) => mirroredHeaders(inner, value[key])));
  }
  const name = schema["x-mcp-header"];
  if (typeof name !== "string" || !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || typeof value === "object") return {};
  const text = String(value);
  const isPlain = /^[ -~]+$/.test(text) && text === text.trim() && !text.startsWith("=?base64?");
  return { [`Mcp-Param-${name}`]: isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=` };
}
