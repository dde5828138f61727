import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import type { Json } from "../../domain/json.js";
import type { ToolContext } from "../../domain/tool.js";
import type { Reply } from "../mcp/session.js";

/** What a wrapper is sent. No order names a program: the wrapper chose its own. */
export type Order =
  | { type: "ready"; data: object }
  | { type: "call"; data: { id: string; params: { name: string; arguments: Json; _meta: Json } } }
  | { type: "cancel"; data: { id: string } };

/** One connection from a wrapper. It never sends a call twice. */
export class Lender {
  private readonly outbox = new PassThrough({ objectMode: true });
  readonly orders: AsyncIterable<Order> = this.outbox;
  private readonly unanswered = new Map<string, (reply: Reply) => void>();

  constructor(
    readonly name: string,
    readonly id: string,
    readonly about: string,
  ) {}

  order(order: Order): void {
    if (this.outbox.writable) this.outbox.write(order);
  }

  async call(name: string, args: Json, { idempotency_key, signal }: ToolContext): Promise<Reply> {
    if (!this.outbox.writable) return { kind: "forgotten", cause: "its wrapper has gone" };
    const id = randomUUID();
    const cancel = () => {
      this.order({ type: "cancel", data: { id } });
      this.answer(id, { kind: "lost", cause: "the call was cancelled" });
    };
    const reply = new Promise<Reply>((resolve) => this.unanswered.set(id, resolve));
    const params = { name, arguments: args, _meta: { "onceover/idempotency_key": idempotency_key } };
    this.order({ type: "call", data: { id, params } });
    signal.addEventListener("abort", cancel);
    return reply.finally(() => signal.removeEventListener("abort", cancel));
  }

  answer(id: string, reply: Reply): void {
    this.unanswered.get(id)?.(reply);
    this.unanswered.delete(id);
  }

  close(): void {
    if (this.outbox.writable) this.outbox.end();
    for (const id of this.unanswered.keys()) {
      this.answer(id, { kind: "lost", cause: "its wrapper went away before the reply" });
    }
  }
}
