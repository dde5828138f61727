import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { METHOD_NOT_FOUND } from "@modelcontextprotocol/client";
import { outcomeOf } from "../../adapters/tools/mcp/result.js";
import { KEY_META } from "../../adapters/tools/mcp/send.js";
import type { Reply } from "../../adapters/tools/mcp/session.js";
import type { WrapperRecord } from "../../adapters/tools/wrappers.js";
import { ORIGINS } from "../../core/model/action.js";
import { NOTICE_KEY, WAIT_TOOL, WRAPPER_HEADER } from "../../features/gateway/contract.js";
import type { GuardedCall } from "../../features/guard/contract.js";
import { digest } from "../../lib/digest.js";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, mapLeaves, toJson } from "../../lib/json.js";
import { createClient } from "../../sdk/client/client.js";
import { attempt, type Outcome, persist } from "../../sdk/guard/attempt.js";
import type { Connection } from "../../sdk/guard/connect.js";
import { EXIT, note, stopSignal } from "../output.js";
import { Forwarder, paramsOf, readClient, sendError, sendToClient } from "./forwarder.js";
import type { Address } from "./locate.js";
import { eventsOf, type Remote } from "./remote.js";
import { aboutOf, type Command, defaultName, destinationFor, redactorFor, WrappedServer } from "./wrapped-server.js";

const RECONNECT_MS = 1000;
/** Well within the time after which an unused server stops. */
const REMIND_MS = 5 * 60_000;

// The official clients kill a server 4 s after they close its input. Ours must be gone by then, or it would outlive us.
const LAST_CALLS_MS = 2500;
const GONE_MS = 3000;

const JUDGING_ALL_KEYS = [
  ...["$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "dependentSchemas", "dependencies"],
  ...["const", "enum", "maxProperties", "patternProperties", "propertyNames"],
];
const NO_STRUCTURE =
  "The call succeeded, so do not make it again. This is marked as an error only because it is not in the tool's output schema.";

interface WrapOptions {
  name: string | undefined;
  askReads: boolean;
  /** It can approve, and is in the client's settings, where a tool may read it. */
  key: string | undefined;
  /** Tells a person how to get into the inbox. It holds no secret. */
  signInHint: string | undefined;
}

/** Stands between a client and its server. Tool calls go by way of the gate, and all else passes straight through. */
class Wrapper {
  readonly server: WrappedServer;
  link: ToolLink | undefined;
  readonly forwarder: Forwarder;
  /** The client's requests whose answers we amend, by id. */
  private readonly watched = new Map<Json | undefined, Json>();
  private serverName: string | undefined;

  constructor(
    private readonly program: Command,
    private readonly remote: Remote,
    private readonly options: WrapOptions,
  ) {
    this.server = new WrappedServer(program, (message) => this.fromServer(message));
    this.forwarder = new Forwarder(remote);
  }

  fromClient(message: JsonObject): void {
    if (message.method === "tools/call") {
      if ("id" in message) this.call(message);
    } else if (message.method === "server/discover") {
      // A client that can speak the 2026 protocol then falls back to the handshake, which our own requests rely on.
      sendError(message.id ?? null, METHOD_NOT_FOUND, "Method not found");
    } else this.passOn(message);
  }

  private passOn(message: JsonObject): void {
    const { id, method } = message;
    if (method === "initialize" || method === "tools/list") this.watched.set(id, method);
    if (method === "notifications/cancelled") this.forwarder.cancel(message);
    this.server.send(message);
    // Now, and not at the first call: approved calls may be waiting.
    if (method === "notifications/initialized" && this.serverName !== undefined) {
      this.offerTools().catch((error) => note(`Onceover: ${messageOf(error)}`));
    }
  }

  private fromServer(message: JsonObject): void {
    const { id, method, result } = message;
    if (method === "notifications/tools/list_changed") this.link?.offerAgain();
    const asked = method === undefined ? this.watched.get(id) : undefined;
    if (asked) this.watched.delete(id);
    if (asked === "initialize" && isJsonObject(result) && isJsonObject(result.capabilities)) {
      const name = isJsonObject(result.serverInfo) ? result.serverInfo.name : "";
      if (result.capabilities.tools) this.serverName = String(name ?? "");
      // A task would be a second way to start a call.
      delete result.capabilities.tasks;
    }
    if (asked === "tools/list" && isJsonObject(result) && Array.isArray(result.tools)) {
      result.tools = [
        ...result.tools.filter(runsWithoutTask).map(withRoomForNotice),
        ...(result.nextCursor ? [] : [WAIT_TOOL]),
      ];
    }
    sendToClient(message);
  }

  private async offerTools(): Promise<void> {
    const { program, options, serverName } = this;
    if (serverName === undefined) throw new Error("The server offers no tools, or has not been initialized.");
    if (!this.link) {
      const name = options.name ?? defaultName(serverName, program);
      this.link = new ToolLink(this.remote, this.server, {
        name,
        about: aboutOf(program, options.name !== undefined),
        destination: destinationFor(program),
        trust_annotations: !options.askReads,
        redact: redactorFor(program, options.key),
      });
      note(`Onceover gates this server's tools as "${name}". ${options.signInHint ?? ""}`);
    }
    await this.link.ready();
  }

  private call(message: JsonObject): void {
    const { name = null, arguments: args = {} } = paramsOf(message);
    const request = { ...message, params: { name, arguments: args } };
    const amend = (result: JsonObject) => this.amend(name, result);
    void this.forwarder.request(request, { prepare: () => this.offerTools(), amend });
  }

  private amend(name: Json, result: JsonObject): JsonObject {
    const { signInHint } = this.options;
    const facts = isJsonObject(result._meta) ? result._meta["onceover/call"] : undefined;
    if (signInHint && isJsonObject(facts) && facts.url && Array.isArray(result.content)) {
      return { ...result, content: [...result.content, { type: "text", text: signInHint }] };
    }
    // A client throws away a success that lacks the promised structure, as one that a person confirmed does.
    const isPromised = this.link?.tools.some((tool) => tool.name === name && tool.outputSchema);
    if (!isPromised || result.structuredContent || result.isError) return result;
    const content = [{ type: "text", text: NO_STRUCTURE }, ...[result.content ?? []].flat()];
    return { ...result, content, isError: true };
  }
}

/** Onceover leaves the others out, so a call of one could only fail. */
function runsWithoutTask(tool: Json): boolean {
  return !(isJsonObject(tool) && isJsonObject(tool.execution) && tool.execution.taskSupport === "required");
}

/** A client may check a result against the tool's output schema, which must therefore allow our notice. */
function withRoomForNotice(tool: Json): Json {
  if (!isJsonObject(tool) || !isJsonObject(tool.outputSchema)) return tool;
  const { outputSchema, ...rest } = tool;
  const properties = isJsonObject(outputSchema.properties) ? outputSchema.properties : {};
  // These could refuse the key however it is declared, and a tool need not have a schema.
  if (JUDGING_ALL_KEYS.some((keyword) => keyword in outputSchema)) return rest;
  const notice = {
    type: "string",
    description: "What you must know about this call, such as that a person changed it.",
  };
  return { ...tool, outputSchema: { ...outputSchema, properties: { ...properties, [NOTICE_KEY]: notice } } };
}

/** Runs until the client or the wrapped server goes. */
export async function wrap(program: Command, remote: Remote, options: WrapOptions): Promise<number> {
  const stop = Promise.race([once(stopSignal(), "abort"), once(process, "SIGHUP")]);
  const wrapper = new Wrapper(program, remote, options);
  const { server } = wrapper;
  await server.start().catch((error) => {
    throw new OnceoverError("tool_unavailable", `Cannot start "${program.command}": ${messageOf(error)}.`);
  });
  const leaving = Promise.race([readClient((message) => wrapper.fromClient(message)), stop]);
  const ending = await Promise.race([leaving.then(() => undefined), server.ended]);
  const deadline = sleep(GONE_MS);
  wrapper.forwarder.hangUp();
  if (ending === undefined) await Promise.race([wrapper.link?.idle(), sleep(LAST_CALLS_MS)]);
  wrapper.link?.close();
  await server.close(deadline);
  if (ending === undefined) return EXIT.done;
  throw new OnceoverError("tool_unavailable", `The wrapped server has gone: ${ending}.`);
}

interface Terms extends Omit<WrapperRecord, "tools"> {
  name: string;
  redact(text: string): string;
}

/** Offers the wrapped server's tools to Onceover, and runs the calls that come back through the gate. */
class ToolLink {
  tools: JsonObject[] = [];
  private isListed = false;
  /** A call got no answer, so the server must show that it is well before it is sent another. */
  private isDoubted = false;
  private connection: Promise<void> | undefined;
  private offering: Promise<void> = Promise.resolve();
  private readonly running = new Set<Promise<void>>();
  private readonly closing = new AbortController();
  /** A report is no reason to start a server that someone has stopped. */
  private readonly guard: Connection = {
    isEmbedded: false,
    api: async () => {
      const { url, key } = await this.remote.locate(false);
      return createClient({ url, api_key: key, fetch: (to, init) => fetch(to, { ...init, redirect: "error" }) }).guard;
    },
  };

  constructor(
    private readonly remote: Remote,
    private readonly server: WrappedServer,
    private readonly terms: Terms,
  ) {
    remote.headers[WRAPPER_HEADER] = `${terms.name}/${randomUUID()}`;
    // Looking for the server is no reason to start one that someone has stopped. The next call is.
    setInterval(() => this.connect(false).catch(() => {}), RECONNECT_MS).unref();
    setInterval(() => this.offerAgain(), REMIND_MS).unref();
  }

  /** Resolves once Onceover knows the tools as they are now, and can send calls. */
  async ready(): Promise<void> {
    // An attempt that was under way may be one that would not start the server.
    await this.connect(true).catch(() => this.connect(true));
    await this.offering;
  }

  offerAgain(): void {
    const again = async () => {
      // An offer that is under way may hold the list from before the change.
      const isConnected = await this.connection?.then(
        () => true,
        () => false,
      );
      this.isListed = false;
      if (isConnected) await this.offer(await this.remote.locate(false));
    };
    this.offering = this.offering.then(again).catch((error) => note(`Onceover: ${messageOf(error)}`));
  }

  /** Resolves once the calls in flight have been answered. */
  async idle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  close(): void {
    this.closing.abort();
  }

  private connect(mayStart: boolean): Promise<void> {
    this.connection ??= new Promise<void>((resolve, reject) => {
      void this.takeOrders(mayStart, resolve)
        .finally(() => {
          this.connection = undefined;
        })
        .catch(reject);
    });
    return this.connection;
  }

  private async offer(at: Address): Promise<void> {
    const { about, destination, trust_annotations } = this.terms;
    if (!this.isListed) this.tools = await this.server.listTools();
    this.isListed = true;
    await this.remote.post(at, "/loan", { about, destination, trust_annotations, tools: this.hidden(this.tools) });
  }

  private async takeOrders(mayStart: boolean, onReady: () => void): Promise<never> {
    const at = await this.remote.locate(mayStart);
    await this.offer(at);
    const terms = { about_digest: digest(this.terms.about), destination: this.terms.destination };
    const response = await this.remote.post(at, "/orders", terms, { signal: this.closing.signal });
    for await (const { type, data } of eventsOf(response)) {
      if (type === "ready") onReady();
      else if (type === "cancel") this.server.cancel(String(data.id));
      else if (type === "look") void this.look(at, data);
      else if (type === "claim") {
        const running = this.run(String(data.id), data.was_approved === true)
          .catch((error) => note(`Onceover: ${messageOf(error)}`))
          .finally(() => this.running.delete(running));
        this.running.add(running);
      }
    }
    throw new Error("Onceover closed the connection.");
  }

  private hidden(value: unknown): unknown {
    return mapLeaves(toJson(value), (leaf) => (typeof leaf === "string" ? this.terms.redact(leaf) : leaf));
  }

  private async look(at: Address, { id, params = {} }: JsonObject): Promise<void> {
    const reply = await this.server.call(String(id), params);
    await this.remote.post(at, "/replies", { id, reply: this.hidden(reply) }).catch(() => {});
  }

  /** Claims a call, and makes it if the claim wins. */
  private async run(id: string, wasApproved: boolean): Promise<void> {
    const claim_id = randomUUID();
    const call = await this.claim(id, claim_id, wasApproved);
    if (call.next === "execute") await attempt(this.guard, call, claim_id, (signal) => this.make(call, signal));
  }

  private async claim(id: string, claim_id: string, wasApproved: boolean): Promise<GuardedCall> {
    // A server may change a tool without notice, and an approval covers the tool as it was.
    if (wasApproved || this.isDoubted) {
      this.isListed = false;
      await this.offer(await this.remote.locate(false));
      this.isDoubted = false;
    }
    for (;;) {
      const patience = { untilMs: 0, isClaim: true, signal: this.closing.signal } as const;
      const call = await persist(this.guard, patience, (api, options) => api.claim(id, { claim_id }, options));
      if (call.next !== "claim") return call;
    }
  }

  private async make({ id, tool, args, origin, idempotency_key }: GuardedCall, signal: AbortSignal): Promise<Outcome> {
    const params = { name: tool.slice(tool.indexOf(".") + 1), arguments: args, _meta: { [KEY_META]: idempotency_key } };
    signal.addEventListener("abort", () => this.server.cancel(id));
    const reply = this.hidden(await this.server.call(id, params)) as Reply;
    this.isDoubted ||= reply.kind !== "answered";
    if (reply.kind !== "answered") return { outcome: "lost", error: `The MCP server gave no result: ${reply.cause}` };
    const outcome = outcomeOf(reply.result, false);
    if (outcome.kind !== "succeeded") return { outcome: outcome.kind, error: outcome.error.message };
    return { outcome: "succeeded", result: toJson(ORIGINS[origin].isRelayed ? outcome.whole : outcome.result) };
  }
}
