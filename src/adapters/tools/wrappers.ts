import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import { z } from "zod";
import type { Ambient } from "../../core/model/ambient.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import { doorNotesOf } from "../../core/model/run.js";
import type { Glance, ToolContext, ToolSource } from "../../core/model/tool.js";
import type { Clock } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import { jsonObjectSchema } from "../../lib/schemas.js";
import { listingReader } from "./mcp/listing.js";
import { ANSWER_MS, sender } from "./mcp/send.js";
import type { Reply } from "./mcp/session.js";
import { within } from "./mcp/within.js";

/** The stored kind of a wrapper's record. */
export const WRAPPER_KIND = "loan";

/** What a wrapper says of the server that it runs. It is kept, so that the tools are known while the wrapper is away. */
export const wrapperRecordSchema = z.strictObject({
  /** Tells approvers where calls go. It is only ever shown. */
  about: z.string().max(4000),
  /** A digest of the command, its folder and its environment. A wrapper that gives it also takes orders to list. */
  destination: z.string().max(64).optional(),
  trust_annotations: z.boolean(),
  /** As the server listed them. */
  tools: z.array(jsonObjectSchema).max(10_000),
});
export type WrapperRecord = z.output<typeof wrapperRecordSchema>;

/** The wrappers that are connected to one workspace. */
export class Wrappers {
  private readonly present = new Set<Wrapper>();

  constructor(
    private readonly reader: WorkspaceReader,
    private readonly ambient: Ambient,
  ) {}

  named(name: string): Wrapper[] {
    return [...this.present].filter((wrapper) => wrapper.name === name);
  }

  add(wrapper: Wrapper): void {
    this.present.add(wrapper);
  }

  remove(wrapper: Wrapper): void {
    this.present.delete(wrapper);
    wrapper.close();
  }

  close(): void {
    for (const wrapper of this.present) this.remove(wrapper);
  }

  /** The tools of a record, whether or not a wrapper is there to run them. */
  sourceOf(name: string, { about, destination, trust_annotations, tools: listed }: WrapperRecord): ToolSource {
    const able = () => this.named(name).filter((wrapper) => wrapper.about === about);
    // Several clients may run one command, and each process has its own roots and state.
    const session = async ({ run_id }: ToolContext) => {
      const run = await this.reader.run(run_id);
      const caller = run && doorNotesOf(run).wrapper;
      const wrapper = able().find(({ id }) => id === caller) ?? able().at(-1);
      if (!wrapper) throw new Error(`The wrapper "${name}" is away. Start its MCP client again.`);
      await wrapper.listing;
      return wrapper;
    };
    const silence = `The MCP server that the wrapper "${name}" runs is not answering. Start its MCP client again.`;
    async function refresh(): Promise<void> {
      const asked = able().flatMap((wrapper) => wrapper.list() ?? []);
      const replies = await Promise.all(asked.map((reply) => within(ANSWER_MS, reply)));
      if (replies.length === 0 || replies.some((reply) => reply?.kind === "answered")) return;
      throw new OnceoverError("tool_unavailable", silence);
    }
    // Any of them may end up with a call, so an approval covers those that were there when it was asked for.
    function destinations(): string {
      const wrappers = able().length > 0 ? able() : [{ destination }];
      return digest([about, [...new Set(wrappers.map((one) => one.destination ?? ""))].sort()]).slice(0, 32);
    }
    const config = { trust_annotations, definite_errors: false, tools: {} };
    const options = { ambient: this.ambient, baseDir: ".", preview: about };
    const send = sender(name, { session }, false, this.ambient.clock);
    const { tools } = listingReader(name, config, options, { send, refresh })(listed);
    for (const tool of tools.values()) {
      tool.isAway = () => able().length === 0;
      Object.defineProperty(tool, "destination", { get: destinations });
    }
    async function glance(): Promise<Glance> {
      const isSilent = able().length > 0 && able().every((wrapper) => wrapper.isSilent);
      return { tools, ...(isSilent && { fault: { message: silence } }) };
    }
    const readResource = async () => {
      throw new OnceoverError("resource_unavailable", `The wrapper "${name}" offers only tools.`);
    };
    return { tools: async () => tools, glance, readResource, close: async () => {}, closeWhenIdle: async () => {} };
  }
}

/** What a wrapper is sent. No order names a program: the wrapper chose its own. */
export type Order =
  | { type: "ready"; data: object }
  | { type: "call"; data: { id: string; params: { name: string; arguments: Json; _meta: Json } } }
  | { type: "list"; data: { id: string } }
  | { type: "cancel"; data: { id: string } };

/** One connection from a wrapper. It never sends a call twice. */
export class Wrapper {
  private readonly outbox = new PassThrough({ objectMode: true });
  readonly orders: AsyncIterable<Order> = this.outbox;
  listing: Promise<Reply> | undefined;
  private askedAtMs = 0;
  private readonly unanswered = new Map<string, (reply: Reply) => void>();

  constructor(
    readonly name: string,
    readonly id: string,
    readonly about: string,
    readonly destination: string | undefined,
    private readonly clock: Clock,
  ) {}

  get isSilent(): boolean {
    return this.listing !== undefined && this.clock.now() - this.askedAtMs > ANSWER_MS;
  }

  /** Has the wrapper list its server's tools afresh. Until it has, `listing` is set, and it is sent no call. */
  list(): Promise<Reply> | undefined {
    if (this.destination === undefined || !this.outbox.writable) return undefined;
    const id = randomUUID();
    const listing = new Promise<Reply>((resolve) => this.unanswered.set(id, resolve)).finally(() => {
      if (this.listing === listing) this.listing = undefined;
    });
    if (!this.listing) this.askedAtMs = this.clock.now();
    this.listing = listing;
    this.order({ type: "list", data: { id } });
    return listing;
  }

  order(order: Order): void {
    if (this.outbox.writable) this.outbox.write(order);
  }

  async call(name: string, args: Json, { idempotency_key, signal }: ToolContext): Promise<Reply> {
    if (!this.outbox.writable) return { kind: "forgotten", cause: "its wrapper has gone" };
    const id = randomUUID();
    const cancel = () => {
      this.order({ type: "cancel", data: { id } });
      this.answer(id, { kind: "lost", cause: "the call was cancelled" });
      // Its server may hang, and each call that followed would then be uncertain too.
      void this.list();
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
