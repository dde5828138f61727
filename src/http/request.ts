import type { HonoRequest } from "hono";
import { messageOf, OnceoverError } from "../domain/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../domain/json.js";
import type { Limits } from "../domain/limits.js";
import { quote } from "../domain/problems.js";
import { checkDepth, tooDeep } from "../services/input-limits.js";
import type { Operation } from "../services/operation.js";
import type { Route } from "../services/routes.js";

const invalid = (message: string) => new OnceoverError("invalid_request", message);

/** An operation's input, from the query, the body and `Last-Event-ID`. */
export async function readInput(
  request: HonoRequest,
  route: Route,
  operation: Operation,
  limits: Limits,
): Promise<Json> {
  const query = readQuery(request, operation);
  const after = route.streams && request.header("last-event-id");
  if (route.method !== "POST") return after ? { ...query, after } : query;
  const misplaced = Object.keys(query).find((key) => key !== "wait");
  if (misplaced !== undefined)
    throw invalid(`Unknown query parameter ${quote(misplaced)}. Only "wait" goes there; the rest is the JSON body.`);
  return { ...(await readBody(request, limits)), ...query };
}

function readQuery(request: HonoRequest, { input }: Operation): JsonObject {
  const entries = Object.entries(request.queries()).map(([key, [text = "", ...more]]): [string, Json] => {
    if (more.length > 0) throw invalid(`The query gives ${quote(key)} more than once. Give it once.`);
    // A query has only text, so digits are a number wherever the field does not take them as they are.
    const isNumber =
      /^-?\d+(\.\d+)?$/.test(text) && Object.hasOwn(input.shape, key) && !input.shape[key].safeParse(text).success;
    return [key, isNumber ? Number(text) : text];
  });
  return Object.fromEntries(entries);
}

async function readBody(request: HonoRequest, limits: Limits): Promise<JsonObject> {
  let body: Json;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await request.arrayBuffer());
    body = text.trim() === "" ? {} : parseJson(text);
  } catch (error) {
    throw error instanceof RangeError ? tooDeep(limits) : invalid(`The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (!isJsonObject(body)) throw invalid("The body must be a JSON object.");
  checkDepth(body, limits);
  return body;
}
