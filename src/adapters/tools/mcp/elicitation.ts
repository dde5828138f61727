// Puts what an MCP server asks in mid-call to people, as a question.

import { type ElicitResult, INVALID_PARAMS, ProtocolError } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { AskingContext, ToolQuestion } from "../../../core/model/asking.js";
import { isJsonObject, type Json, type JsonObject } from "../../../lib/json.js";
import { jsonObjectSchema } from "../../../lib/schemas.js";
import { inOurDialect } from "./dialects.js";
import { KEY_META } from "./send.js";

const DONE = "done";
const CANCEL: ElicitResult = { action: "cancel" };
const TASK_META = "io.modelcontextprotocol/related-task";

const requestSchema = z.union([
  z.object({ mode: z.literal("url"), message: z.string(), url: z.url({ protocol: /^https?$/ }).max(8000) }),
  z.object({ mode: z.literal("form").nullish(), message: z.string(), requestedSchema: jsonObjectSchema }),
]);

/** A question that expires or is withdrawn is a `cancel`, and one that a person rejects is a `decline`. */
export async function elicit(
  server: string,
  params: unknown,
  { asker }: Pick<AskingContext, "asker">,
  signal: AbortSignal,
  { note, isGuess = false }: { note?: string; isGuess?: boolean } = {},
): Promise<ElicitResult> {
  const { data: request } = requestSchema.safeParse(params);
  if (!request) throw new ProtocolError(INVALID_PARAMS, "A question needs a form, or an http or https URL.");
  const about = { asker: `The MCP server "${server}"`, text: request.message, note, is_guess: isGuess };
  // `href` spells a look-alike host in Punycode.
  const question: ToolQuestion =
    request.mode === "url"
      ? { ...about, url: new URL(request.url).href, answer_schema: { enum: [DONE] } }
      : { ...about, answer_schema: formOf(request.requestedSchema) };
  const answer = await asker?.ask(question, signal);
  if (answer?.status !== "answered") return answer?.status === "rejected" ? { action: "decline" } : CANCEL;
  if (request.mode === "url") return { action: "accept" };
  const content = { ...defaultsOf(request.requestedSchema), ...(answer.value as JsonObject) };
  return { action: "accept", content: content as ElicitResult["content"] };
}

const fieldsOf = ({ properties }: JsonObject) => Object.entries(isJsonObject(properties) ? properties : {});

/** Its formats are checked, since a server fails the whole call for an answer that misfits. */
function formOf(requested: JsonObject): JsonObject {
  const { $schema: _dialect, ...form } = inOurDialect(requested);
  const properties = Object.fromEntries(fieldsOf(form).map(([name, field]) => [name, withPlainChoices(field)]));
  return { ...form, type: "object", properties, additionalProperties: false };
}

/** The protocol has two ways to give each choice a title. Each becomes an `enum`, with the titles in words. */
function withPlainChoices(field: Json): Json {
  if (!isJsonObject(field)) return field;
  if (field.items) return { ...field, items: withPlainChoices(field.items) };
  const { oneOf, anyOf, enumNames, ...rest } = field;
  const titled = [oneOf ?? anyOf ?? []].flat().filter(isJsonObject);
  const values = titled.length > 0 ? titled.map((one) => one.const) : field.enum;
  const titles = titled.length > 0 ? titled.map((one) => one.title ?? one.const) : enumNames;
  if (!Array.isArray(values) || !Array.isArray(titles) || values.includes(undefined)) return field;
  const legend = values.map((value, index) => `${value}: ${titles[index] ?? value}`).join("; ");
  return { ...rest, enum: values as Json[], description: [field.description ?? [], `(${legend})`].flat().join(" ") };
}

function defaultsOf(form: JsonObject): JsonObject {
  const given = fieldsOf(form).map(([name, field]) => [name, isJsonObject(field) ? (field.default ?? null) : null]);
  return Object.fromEntries(given.filter(([, value]) => value !== null));
}

interface OpenCall {
  context: AskingContext;
  taskId: string | undefined;
}

/**
 * Before 2026 a question is a request of the server's own. It says which call it is for only by the HTTP stream that it
 * comes on, or by its task. Over stdio and HTTP+SSE, it may be for any call that is open.
 */
export class OpenCalls {
  /** Each with the number of its questions that wait. */
  private readonly calls = new Map<OpenCall, number>();

  constructor(private readonly server: string) {}

  get size(): number {
    return this.calls.size;
  }

  async during<T>(call: OpenCall, work: () => Promise<T>): Promise<T> {
    this.calls.set(call, 0);
    try {
      return await work();
    } finally {
      this.calls.delete(call);
    }
  }

  async answer(params: { _meta?: Record<string, unknown> | undefined }, signal: AbortSignal): Promise<ElicitResult> {
    const owners = this.possibleOwners(params._meta ?? {});
    if (new Set(owners.map(({ context }) => context.actor.id)).size > 1) {
      const cause = "Calls for several people are open, and the question does not say whose it is. Call again.";
      throw new ProtocolError(INVALID_PARAMS, cause);
    }
    const resumes = owners.map(({ context }) => context.asker?.pauseTimeout());
    try {
      // A call that ends takes its question with it, which was then another's.
      for (const owner of owners.filter((one) => this.calls.has(one))) {
        this.count(owner, 1);
        const asking = elicit(this.server, params, owner.context, signal, { isGuess: owners.length > 1 });
        const result = await asking.finally(() => this.count(owner, -1));
        if (result !== CANCEL || signal.aborted || this.calls.has(owner)) return result;
      }
      return CANCEL;
    } finally {
      for (const resume of resumes) resume?.();
    }
  }

  /** The likeliest is first. */
  private possibleOwners({ [KEY_META]: key, [TASK_META]: task }: Record<string, unknown>): OpenCall[] {
    const all = [...this.calls.keys()];
    if (key !== undefined) return all.filter(({ context }) => context.idempotency_key === key);
    const ofTask = all.filter(({ taskId }) => isJsonObject(task) && taskId === task.taskId);
    const unasked = all.filter((call) => this.calls.get(call) === 0);
    return [ofTask, unasked].find((some) => some.length > 0) ?? all;
  }

  private count(call: OpenCall, change: number): void {
    const waiting = this.calls.get(call);
    if (waiting !== undefined) this.calls.set(call, waiting + change);
  }
}
