import type { Ambient } from "../domain/ambient.js";
import { messageOf } from "../domain/errors.js";
import { stringifyJson } from "../domain/json.js";

export interface StreamEvent {
  id?: string;
  type: string;
  data: unknown;
}

/** Proxies close a stream that stays quiet. */
const HEARTBEAT_MS = 15_000;

const encoder = new TextEncoder();

/** Events are read only as fast as the client takes them. `hangUp` must make a pending read of them return. */
export function sseResponse(events: AsyncIterable<StreamEvent>, hangUp: () => void, { clock, log }: Ambient): Response {
  const iterator = events[Symbol.asyncIterator]();
  let isCancelled = false;
  let cancelHeartbeat = () => {};

  function beatLater(send: (text: string) => void): void {
    cancelHeartbeat = clock.schedule(clock.now() + HEARTBEAT_MS, () => {
      beatLater(send);
      send(": keep-alive\n\n");
    });
  }

  const body = new ReadableStream<Uint8Array>({
    // Sent at once, so that the headers are too, even if no event follows for a while.
    start: (controller) => controller.enqueue(encoder.encode(": open\n\n")),
    async pull(controller) {
      const send = (text: string) => controller.enqueue(encoder.encode(text));
      beatLater(send);
      const next = await iterator
        .next()
        .catch((error) => log.warn({ cause: messageOf(error) }, "A stream ended early"));
      cancelHeartbeat();
      if (isCancelled) return;
      if (!next || next.done) return controller.close();
      const { id, type, data } = next.value;
      // JSON text has no line break, so a payload cannot forge a field or an event.
      send(`${id === undefined ? "" : `id: ${id}\n`}event: ${type}\ndata: ${stringifyJson(data)}\n\n`);
    },
    async cancel() {
      isCancelled = true;
      cancelHeartbeat();
      hangUp();
      await iterator.return?.();
    },
  });
  const headers = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
  };
  return new Response(body, { headers });
}
