import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import { z } from "zod";
import type { Ambient } from "../../core/model/ambient.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import { doorNotesOf } from "../../core/model/run.js";
import type { ToolContext, ToolSource } from "../../core/model/tool.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import { jsonObjectSchema } from "../../lib/schemas.js";
import { listingReader } from "./mcp/listing.js";
import { sender } from "./mcp/send.js";
import type { Reply } from "./mcp/session.js";

/** The stored kind of a wrapper's record. */
export const WRAPPER_KIND = "loan";

/** What a wrapper says of the server that it runs. It is kept, so that the tools are known while the wrapper is away. */
export const wrapperRecordSchema = z.strictObject({
  /** Tells approvers where calls go. It is only ever shown. */
  about: z.string().max(4000),
  /** A digest of the command, its folder and its environment. */
  destination: z.string().max(64).optional(),
  trust_annotations: z.boolean(),
  /** As the server listed them. */
  tools: z.array(jsonObjectSchema).max(10_000),
});

/** A wrapper that is connected. */
export interface Link {
  id: string;
  about: string;
  destination?: string | undefined;
}

export interface WrapperRecord extends z.output<typeof wrapperRecordSchema> {
  /** Only where there are several nodes. The node that has a connection renews its link, and names itself by `token`. */
  links?: (Link & { token: string; until_ms: number })[];
}

/** The wrappers of one workspace. Their calls are claimed and made by the guard's protocol, through any node. */
export class Wrappers {
  /** The connections that this node has, oldest first. */
  private readonly present = new Set<Wrapper>();

  constructor(
    private readonly reader: WorkspaceReader,
    private readonly ambient: Ambient,
  ) {}

  here(name: string): Wrapper[] {
    return [...this.present].filter((wrapper) => wrapper.name === name);
  }

  /** Those that are connected to any node, oldest first. */
  connected(name: string, record: WrapperRecord | undefined): Link[] {
    return record?.links?.filter(({ until_ms }) => until_ms > this.ambient.clock.now()) ?? this.here(name);
  }

  /** Several clients may run one command, and each process has its own roots and state. So a call goes to its own. */
  async chosen<One extends Link>(able: One[], runId: string): Promise<One | undefined> {
    const run = await this.reader.run(runId);
    const caller = run && doorNotesOf(run).wrapper;
    return able.find(({ id }) => id === caller) ?? able.at(-1);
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
  sourceOf(name: string, record: WrapperRecord): ToolSource {
    const { about, destination, trust_annotations, tools: listed } = record;
    const isAble = (link: Link) => link.about === about;
    const able = () => this.connected(name, record).filter(isAble);
    const session = async ({ run_id }: ToolContext) => {
      // Only one node has the connection, and what approvers are shown must not depend on which node looks.
      if (record.links) throw new Error("A server with several nodes cannot read through a wrapper.");
      const wrapper = await this.chosen(this.here(name).filter(isAble), run_id);
      if (!wrapper) throw new Error(`The wrapper "${name}" is away. Start its MCP client again.`);
      return wrapper;
    };
    // Any of them may end up with a call, so an approval covers those that were there when it was asked for.
    function destinations(): string {
      const wrappers = able().length > 0 ? able() : [{ destination }];
      return digest([about, [...new Set(wrappers.map((one) => one.destination ?? ""))].sort()]).slice(0, 32);
    }
    const config = { trust_annotations, definite_errors: false, tools: {} };
    const options = { ambient: this.ambient, baseDir: ".", preview: about };
    const send = sender(name, { session }, false, this.ambient.clock);
    const { tools } = listingReader(name, config, options, { send })(listed);
    for (const tool of tools.values()) {
      Object.assign(tool, { send: null, look: tool.send, isAway: () => able().length === 0 });
      Object.defineProperty(tool, "destination", { get: destinations });
    }
    const readResource = async () => {
      throw new OnceoverError("resource_unavailable", `The wrapper "${name}" offers only tools.`);
    };
    const close = async () => {};
    return { tools: async () => tools, glance: async () => ({ tools }), readResource, close, closeWhenIdle: close };
  }
}

/** What a wrapper is sent. No order names a program: the wrapper chose its own. */
export type Order =
  | { type: "ready"; data: object }
  /** A call waits for its claim. With `was_approved`, the wrapper lists its tools afresh first. */
  | { type: "claim"; data: { id: string; was_approved: boolean } }
  /** A hook's read, which is no action. */
  | { type: "look"; data: { id: string; params: { name: string; arguments: Json } } }
  | { type: "cancel"; data: { id: string } };

/** One connection from a wrapper. No action depends on it: it only tells of calls, and carries hooks' reads. */
export class Wrapper implements Link {
  private readonly outbox = new PassThrough({ objectMode: true });
  readonly orders: AsyncIterable<Order> = this.outbox;
  private readonly closing = new AbortController();
  readonly closed = this.closing.signal;
  private readonly unanswered = new Map<string, (reply: Reply) => void>();

  constructor(
    readonly name: string,
    readonly id: string,
    readonly about: string,
    readonly destination: string | undefined,
  ) {}

  order(order: Order): void {
    if (this.outbox.writable) this.outbox.write(order);
  }

  async call(name: string, args: Json, { signal }: ToolContext): Promise<Reply> {
    if (!this.outbox.writable) return { kind: "forgotten", cause: "its wrapper has gone" };
    const id = randomUUID();
    const cancel = () => {
      this.order({ type: "cancel", data: { id } });
      this.answer(id, { kind: "lost", cause: "the read was cancelled" });
    };
    const reply = new Promise<Reply>((resolve) => this.unanswered.set(id, resolve));
    this.order({ type: "look", data: { id, params: { name, arguments: args } } });
    signal.addEventListener("abort", cancel);
    return reply.finally(() => signal.removeEventListener("abort", cancel));
  }

  answer(id: string, reply: Reply): void {
    this.unanswered.get(id)?.(reply);
    this.unanswered.delete(id);
  }

  close(): void {
    if (this.outbox.writable) this.outbox.end();
    this.closing.abort();
    for (const id of this.unanswered.keys()) {
      this.answer(id, { kind: "lost", cause: "its wrapper went away before the reply" });
    }
  }
}
