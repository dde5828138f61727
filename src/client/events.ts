import { EventSourceParserStream } from "eventsource-parser/stream";
import { OnceoverError } from "../domain/errors.js";
import { closesStream } from "../domain/event.js";
import { type JsonObject, parseJson } from "../domain/json.js";

/** About half a minute in all: long enough for a server to restart. */
const RECONNECT_PAUSES_MS = [100, 400, 1000, 2000, 4000, 8000, 15_000];

interface Place {
  runId?: string;
  /** The id of the last durable event. */
  after?: string;
}

interface StreamEvent {
  id?: string;
  type: string;
  data: JsonObject;
}

/** A stream's events. If the connection drops before the closing one, it resumes where it left off. */
export async function* followEvents(
  first: Response,
  signal: AbortSignal | undefined,
  reconnect: (place: Place) => Promise<Response>,
): AsyncGenerator<StreamEvent> {
  const place: Place = {};
  for (let response: Response | undefined = first; response; response = await retry(() => reconnect(place), signal)) {
    for await (const event of eventsOf(response)) {
      const isRepeat = event.type === "ready" && place.runId !== undefined;
      if (event.type === "ready") place.runId = event.data.run_id as string;
      place.after = event.id ?? place.after;
      if (!isRepeat) yield event;
      if (closesStream(event)) return;
    }
  }
}

/** Ends quietly when the connection does, however that happens. */
async function* eventsOf({ body }: Response): AsyncGenerator<StreamEvent> {
  // A reader, because not every browser can iterate over a stream.
  const reader = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  try {
    for (;;) {
      const next = await reader?.read().catch(() => undefined);
      if (!next || next.done) return;
      const { id, event = "message", data } = next.value;
      yield { ...(id !== undefined && { id }), type: event, data: parseJson(data) as JsonObject };
    }
  } finally {
    await reader?.cancel().catch(() => {});
  }
}

/** Undefined if the caller gave up. */
async function retry(connect: () => Promise<Response>, signal: AbortSignal | undefined): Promise<Response | undefined> {
  let failure: unknown;
  for (const pauseMs of RECONNECT_PAUSES_MS) {
    await pause(pauseMs, signal);
    if (signal?.aborted) return undefined;
    try {
      return await connect();
    } catch (error) {
      if (error instanceof OnceoverError && error.status < 500) throw error;
      failure = error;
    }
  }
  throw failure;
}

function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", finish);
  });
}
