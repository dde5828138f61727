import type { Caller } from "../domain/caller.js";
import { messageOf, OnceoverError } from "../domain/errors.js";
import { copyJson, type Json, parseJson, stringifyJson } from "../domain/json.js";
import type { Limits } from "../domain/limits.js";
import { isStream, type Transport } from "./api.js";
import { checkDepth, tooLarge } from "./input-limits.js";
import type { Perform } from "./perform.js";

/** The library's door. Values are copied both ways, so it behaves as HTTP does, and no caller can alter a run's memory. */
export function inProcess(perform: Perform, callerOf: () => Promise<Caller>, limits: Limits): Transport {
  return async (name, params, given, options) => {
    const input = copyInput(given, limits);
    const result = await perform(await callerOf(), { name, params, input, ...options });
    return isStream(result) ? copies(result) : copyJson(result);
  };
}

function copyInput(given: unknown, limits: Limits): Json {
  checkDepth(given, limits);
  const text = stringifyJson(given);
  if (Buffer.byteLength(text) > limits.request_bytes) throw tooLarge(limits);
  try {
    return parseJson(text);
  } catch (error) {
    throw new OnceoverError("invalid_request", messageOf(error));
  }
}

async function* copies(events: AsyncIterable<unknown>): AsyncGenerator<unknown> {
  for await (const event of events) yield copyJson(event);
}
