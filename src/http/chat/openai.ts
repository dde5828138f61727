import { z } from "zod";
import { OnceoverError } from "../../domain/errors.js";
import { quote, suggest } from "../../domain/problems.js";
import { complete, completionById } from "../../services/chat/completions.js";
import { json } from "../app.js";
import { chunkResponse, type Exchange, read, textOf } from "./exchange.js";
import { errorReply, streamedReply, wholeReply } from "./openai-reply.js";

const ownTools = z.array(z.unknown()).max(0, "an agent uses its own tools, so send none").nullish();

// Sampling settings pass, since chat apps always send them. What would change the reply's shape is refused.
const requestSchema = z.looseObject({
  model: z.string(),
  messages: z.array(z.looseObject({ role: z.string(), content: z.unknown().optional() })).min(1),
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().nullish() }).nullish(),
  user: z.string().nullish(),
  safety_identifier: z.string().nullish(),
  n: z.literal(1, "an agent gives one answer, so expected 1").nullish(),
  tools: ownTools,
  functions: ownTools,
  response_format: z.looseObject({ type: z.literal("text", "give the agent an output_schema instead") }).nullish(),
  audio: z.null("an agent answers only in text").optional(),
});

/** Gives a handler's refusals the shape that OpenAI's clients read. */
export function withOpenAiErrors(serve: (exchange: Exchange) => Promise<Response>) {
  return (exchange: Exchange) =>
    serve(exchange).catch((error: unknown) => {
      if (error instanceof OnceoverError && error.code !== "internal_error") return errorReply(error);
      throw error;
    });
}

export async function createCompletion(exchange: Exchange): Promise<Response> {
  const { call, request, body } = exchange;
  if (body.model === undefined && body.trigger !== undefined) {
    const fix = 'For useChat with an agent named "completions", use /v1/chat/@completions.';
    throw new OnceoverError("invalid_request", `This path speaks OpenAI's protocol. ${fix}`);
  }
  const { model, messages, stream, stream_options, user, safety_identifier } = read(requestSchema, body);
  const spoken = messages.filter(({ role }) => role !== "system" && role !== "developer");
  if (spoken.at(-1)?.role !== "user") {
    throw new OnceoverError("invalid_request", "messages: expected the last one to be the user's.");
  }
  const texts = spoken.filter(({ role }) => role === "user").map(({ content }) => textOf(content));
  const unanswered = spoken.length - 1 - spoken.findLastIndex(({ role }) => role !== "user");
  const completion = await complete(call, {
    agent: model,
    user: safety_identifier ?? user ?? null,
    texts,
    answered: texts.length - unanswered,
    is_retry: Number(request.header("x-stainless-retry-count")) > 0,
    idempotency_key: request.header("idempotency-key"),
  });
  if (!stream) return wholeReply(call, completion);
  return chunkResponse(exchange, streamedReply(call, completion, stream_options?.include_usage === true));
}

export async function getCompletion({ call, request }: Exchange): Promise<Response> {
  return wholeReply(call, await completionById(call, request.param("id") ?? ""));
}

const modelOf = (id: string) => ({ id, object: "model", created: 0, owned_by: "onceover" });

async function agentNames({ call }: Exchange): Promise<string[]> {
  const names: string[] = [];
  for (let input = {}; ; ) {
    const page = await call.perform(call.caller, { name: "agents.list", input });
    const { agents, next_cursor } = page as { agents: { name: string }[]; next_cursor: string | null };
    names.push(...agents.map(({ name }) => name));
    if (next_cursor === null) return names;
    input = { cursor: next_cursor };
  }
}

export async function listModels(exchange: Exchange): Promise<Response> {
  return json({ object: "list", data: (await agentNames(exchange)).map(modelOf) });
}

export async function getModel(exchange: Exchange): Promise<Response> {
  const [name, names] = [exchange.request.param("id") ?? "", await agentNames(exchange)];
  if (names.includes(name)) return json(modelOf(name));
  throw new OnceoverError("not_found", `There is no agent ${quote(name)}. ${suggest(name, names)}`);
}
