import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import {
  type Client,
  ProtocolError,
  type Transport,
  UnsupportedProtocolVersionError,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Ambient } from "../../../core/model/ambient.js";
import type { AskingContext } from "../../../core/model/asking.js";
import type { Examination } from "../../../core/model/examination.js";
import type { Json } from "../../../lib/json.js";
import { jsonSchema } from "../../../lib/schemas.js";
import { couldNotConnect, isRefusingStatus } from "../http/failure.js";
import type { McpServerConfig } from "../tool-config.js";
import { Call } from "./call.js";
import { OpenCalls } from "./elicitation.js";
import { blamesRequest, causeOf, httpStatusOf } from "./failure.js";
import { type Connection, clientFor, type Dialect, shakeHands } from "./handshake.js";
import { httpTransport, StreamableTransport } from "./http-transports.js";
import { listAllPages } from "./pages.js";
import { type CallResult, errorResult } from "./result.js";
import { ANSWER_MS, type Callee } from "./send.js";
import { StdioTransport } from "./stdio-transport.js";

/** Long enough for npx to fetch a server. */
const PATIENCE_MS = 60_000;
/** A server may go on listing its tools while every call hangs, as on a lock that is never freed. */
const MOST_TIMEOUTS_IN_A_ROW = 2;
const GOODBYE_MS = 1000;

const resourceSchema = z.object({ contents: z.array(jsonSchema) });

export type Reply =
  | { kind: "answered"; result: CallResult }
  /** `forgotten`: the call did not run, because the session was over or the server was out of reach. */
  | { kind: "refused" | "forgotten" | "lost"; cause: string };

/** One process, or one HTTP session. It is never reopened, and it never sends a call twice. */
export class Session {
  /** False once it should take no more requests. Those in flight go on. */
  isUsable = true;
  /** Counts the server's notices that its tools have changed. */
  listVersion = 0;
  /** When the server last answered. */
  heardAtMs = 0;
  /** Present once it has begun to close. */
  closing?: Promise<void>;
  /** Resolves when nothing of the session is left. */
  readonly closed: Promise<void>;

  /** The latest that was tried, until one is open. */
  private connection?: Connection;
  private readonly transports = new Set<Transport>();
  private readonly calls: OpenCalls;
  private inFlight = 0;
  private timeoutsInARow = 0;
  /** Until then, the server may still be finishing a call that was cancelled. */
  private excusedUntilMs = 0;
  /** Why we gave the session up. */
  private verdict?: string;
  private onClosed = () => {};

  constructor(
    private readonly name: string,
    private readonly config: McpServerConfig,
    private readonly ambient: Ambient,
    private readonly baseDir: string,
    private readonly send?: typeof fetch,
  ) {
    this.calls = new OpenCalls(name);
    this.closed = new Promise((resolve) => {
      this.onClosed = resolve;
    });
  }

  /** A busy server is never ended for its silence, which would cut a healthy call off. */
  get isBusy(): boolean {
    return this.calls.size > 0 || this.ambient.clock.now() < this.excusedUntilMs;
  }

  /** How the server turned out to speak. */
  get terms(): Pick<Examination, "transport" | "protocol_version"> {
    const isStreamable = this.connection?.transport instanceof StreamableTransport;
    return {
      transport: this.config.url ? (isStreamable ? "http" : "sse") : "stdio",
      protocol_version: this.client.getNegotiatedProtocolVersion() ?? null,
    };
  }

  get runsTasks(): boolean {
    return this.isModern || this.client.getServerCapabilities()?.tasks?.requests?.tools?.call !== undefined;
  }

  open(): Promise<void> {
    return this.patiently(PATIENCE_MS, async () => {
      this.connection = await shakeHands(this.config, (dialect) => this.prepare(dialect));
      const { client } = this;
      client.onclose = () => this.retire();
      client.onerror = (error) => {
        // The SDK has given up on a stream, so notices would no longer reach us.
        if (error.message.startsWith("Maximum reconnection attempts")) this.retire();
      };
      if (!client.transport) throw new Error("it closed the connection");
      // Since 2026 notices must be asked for. Without them, a list is still read again as it ages.
      if (this.isModern && client.getServerCapabilities()?.tools?.listChanged) {
        client.listen({ toolsListChanged: true }).catch(() => {});
      }
    });
  }

  listTools(patienceMs = PATIENCE_MS): Promise<Json[]> {
    return this.patiently(patienceMs, () => listAllPages(this.client));
  }

  async readResource(uri: string, signal: AbortSignal): Promise<Json[]> {
    const request = { method: "resources/read", params: { uri } };
    return (await this.tracked(() => this.client.request(request, resourceSchema, { signal }))).contents;
  }

  async call(name: string, args: Json, context: AskingContext, callee: Callee = { name }): Promise<Reply> {
    if (!this.isUsable) return { kind: "forgotten", cause: this.explain(new Error("its session ended")) };
    const call = new Call(this.client, this.name, callee, args, context);
    const { signal } = context;
    const send = async (): Promise<Reply> => {
      try {
        return this.answered(await call.run());
      } catch (error) {
        if (signal.aborted) return this.abandoned(signal.reason);
        const reply = await this.replyAfter(error);
        // A task goes on, whatever becomes of our asking after it.
        if (call.taskId !== undefined) return { kind: "lost", cause: this.explain(error) };
        const isUnsent = reply.kind === "refused" || reply.kind === "forgotten";
        return call.hasBegun && isUnsent ? { kind: "answered", result: errorResult(reply.cause) } : reply;
      }
    };
    return this.tracked(() => this.calls.during(call, send));
  }

  /** Why something failed, with no secret in it. Texts are cut after they are redacted, lest half a secret remain. */
  explain(error: unknown): string {
    const clean = (text: string) => this.ambient.redact(stripVTControlCharacters(text)).trim();
    const transport = this.connection?.transport;
    if (!(transport instanceof StdioTransport)) {
      const { url } = this.config;
      const cause = this.verdict ?? causeOf(error);
      // Any part of it but the origin may be a credential.
      return clean(!url || url === new URL(url).origin ? cause : cause.replaceAll(url, "its URL")).slice(0, 2000);
    }
    const { ending, errorOutput } = transport;
    // A process that refuses the handshake is ended by us, which is not the cause.
    const cause = clean(this.verdict ?? (error instanceof ProtocolError ? undefined : ending) ?? causeOf(error)).slice(
      0,
      2000,
    );
    const isHealthy = this.isUsable && ending === undefined;
    const lastLines = isHealthy ? "" : clean(errorOutput).split(/\r?\n/).slice(-10).join("\n").slice(-2000);
    return lastLines ? `${cause}. Its last output on stderr:\n${lastLines}` : cause;
  }

  /** Ends the session now: calls in flight are lost. */
  close(): Promise<void> {
    this.isUsable = false;
    this.closing ??= Promise.resolve().then(async () => {
      const transport = this.connection?.transport;
      if (transport instanceof StreamableTransport) {
        const timer = setTimeout(() => transport.close(), GOODBYE_MS);
        await transport.terminateSession().catch(() => {});
        clearTimeout(timer);
      }
      await Promise.all([...this.transports].map((one) => one.close()));
      this.onClosed();
    });
    return this.closing;
  }

  private get client(): Client {
    return (this.connection as Connection).client;
  }

  private get isModern(): boolean {
    return this.client.getProtocolEra() === "modern";
  }

  private prepare(dialect: Dialect): Connection {
    if (!this.isUsable) throw new Error("its session ended");
    const { url, headers = {}, command = "", args = [], env = {}, cwd = "." } = this.config;
    const transport = url
      ? httpTransport(dialect === "sse" ? "sse" : "http", url, headers, this.send)
      : new StdioTransport({ command, args, env, cwd: resolve(this.baseDir, cwd) });
    const client = clientFor(dialect);
    client.setNotificationHandler("notifications/tools/list_changed", () => void this.listVersion++);
    client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) =>
      this.calls.answer(params, mcpReq.signal),
    );
    this.transports.add(transport);
    this.connection = { client, transport };
    return this.connection;
  }

  private hear(): void {
    this.heardAtMs = this.ambient.clock.now();
    this.excusedUntilMs = 0;
  }

  private answered(result: CallResult): Reply {
    this.hear();
    this.timeoutsInARow = 0;
    return { kind: "answered", result };
  }

  private abandoned(reason: unknown): Reply {
    const cause = this.explain(reason);
    const isTimeout = reason instanceof DOMException && reason.name === "TimeoutError";
    if (!isTimeout) this.excusedUntilMs = this.ambient.clock.now() + PATIENCE_MS;
    else if (++this.timeoutsInARow >= MOST_TIMEOUTS_IN_A_ROW) this.retire("its calls keep timing out");
    return { kind: "lost", cause };
  }

  private async replyAfter(error: unknown): Promise<Reply> {
    const cause = this.explain(error);
    // A server that has been replaced by one of another revision turns a request away unread.
    if (couldNotConnect(error) || (this.isModern && error instanceof UnsupportedProtocolVersionError)) {
      this.retire();
      return { kind: "forgotten", cause };
    }
    if (error instanceof ProtocolError && blamesRequest(error.code)) return this.answered(errorResult(cause));
    const status = httpStatusOf(error);
    if (status === undefined || !isRefusingStatus(status)) return { kind: "lost", cause };
    if (!(await this.answersAllWith(status))) return this.answered(errorResult(cause));
    // Many servers answer 400, where the protocol says 404, to a session that they do not know.
    if (status === 400 || status === 404) this.retire();
    const isForgotten = status === 404 && (this.connection?.transport.sessionId || this.terms.transport === "sse");
    return { kind: isForgotten ? "forgotten" : "refused", cause };
  }

  /** A tool can act and then answer with any status. Only one that a ping gets too comes from in front of the tool. */
  private answersAllWith(status: number): Promise<boolean> {
    const method = this.isModern ? "server/discover" : "ping";
    return this.client.request({ method }, z.unknown(), { timeout: ANSWER_MS }).then(
      () => false,
      (error) => httpStatusOf(error) === status,
    );
  }

  private retire(verdict?: string): void {
    this.verdict ??= verdict;
    this.isUsable = false;
    if (this.inFlight === 0) void this.close();
  }

  private async tracked<T>(work: () => Promise<T>): Promise<T> {
    this.inFlight++;
    try {
      return await work();
    } finally {
      this.inFlight--;
      if (!this.isUsable) this.retire();
    }
  }

  /** For requests without which the session is of no use. */
  private async patiently<T>(patienceMs: number, work: () => Promise<T>): Promise<T> {
    const { clock } = this.ambient;
    let cancel = () => {};
    const late = new Promise<never>((_, reject) => {
      const look = () => {
        if (this.isBusy || Math.abs(clock.now() - this.heardAtMs) < ANSWER_MS) {
          cancel = clock.schedule(clock.now() + 1000, look);
          return;
        }
        this.retire(`it did not answer within ${Math.round(patienceMs / 1000)} s`);
        reject(new Error(this.verdict));
      };
      cancel = clock.schedule(clock.now() + patienceMs, look);
    });
    try {
      const answer = await this.tracked(() => Promise.race([work(), late]));
      this.hear();
      return answer;
    } catch (error) {
      this.retire();
      throw error;
    } finally {
      cancel();
    }
  }
}
