import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Ambient } from "../../domain/ambient.js";
import type { Json } from "../../domain/json.js";
import { jsonSchema } from "../../domain/schemas.js";
import type { ToolContext } from "../../domain/tool.js";
import type { McpServerConfig } from "../../domain/tool-config.js";
import { VERSION } from "../../domain/version.js";
import { couldNotConnect } from "../http/failure.js";
import { causeOf, httpStatusOf, isRefusal } from "./failure.js";
import { HttpTransport } from "./http-transport.js";
import { type CallResult, callResultSchema } from "./result.js";
import { StdioTransport } from "./stdio-transport.js";

/** Long enough for npx to fetch a server. */
const PATIENCE_SECONDS = 60;
const GOODBYE_MS = 1000;
/** The SDK always sets a timer, of 60 s unless told. This is the longest that Node takes. */
const NO_TIMEOUT = 2 ** 31 - 1;
const MOST_PAGES = 1000;

// Each tool is checked later and alone, so that a bad one does not hide the rest.
const pageSchema = z.object({ tools: z.array(jsonSchema), nextCursor: z.string().nullish() });

const resourceSchema = z.object({ contents: z.array(jsonSchema) });

export type Reply =
  | { kind: "answered"; result: CallResult }
  /** `forgotten`: the call did not run, because the session was over. */
  | { kind: "refused" | "forgotten" | "lost"; cause: string };

/** One process, or one HTTP session. It is never reopened, and it never sends a call twice. */
export class Session {
  /** False once it should take no more requests. Those in flight go on. */
  isUsable = true;
  /** Counts the server's notices that its tools have changed. */
  listVersion = 0;
  /** Resolves when nothing of the session is left. */
  readonly closed: Promise<void>;

  private readonly client = new Client({ name: "onceover", version: VERSION });
  private readonly transport: StdioTransport | HttpTransport;
  private inFlight = 0;
  private closing?: Promise<void>;
  private onClosed = () => {};

  constructor(
    private readonly config: McpServerConfig,
    private readonly ambient: Ambient,
    baseDir: string,
    send?: typeof fetch,
  ) {
    const { url, headers = {}, command = "", args = [], env = {}, cwd = "." } = config;
    this.transport = url
      ? new HttpTransport(url, headers, send)
      : new StdioTransport({ command, args, env, cwd: resolve(baseDir, cwd) });
    this.closed = new Promise((resolve) => {
      this.onClosed = resolve;
    });
    this.client.onclose = () => this.retire();
    this.client.onerror = (error) => {
      // The SDK has given up on a stream, so notices would no longer reach us.
      if (error.message.startsWith("Maximum reconnection attempts")) this.retire();
    };
    this.client.setNotificationHandler("notifications/tools/list_changed", () => void this.listVersion++);
  }

  open(): Promise<void> {
    return this.patiently(() => this.client.connect(this.transport, { timeout: NO_TIMEOUT }));
  }

  listTools(): Promise<Json[]> {
    return this.patiently(async () => {
      if (!this.client.getServerCapabilities()?.tools) return [];
      const pages: Json[][] = [];
      let cursor: string | null | undefined;
      do {
        if (pages.length === MOST_PAGES) throw new Error(`its list of tools goes on past ${MOST_PAGES} pages`);
        const request = { method: "tools/list", params: cursor ? { cursor } : {} };
        const page = await this.client.request(request, pageSchema, { timeout: NO_TIMEOUT });
        pages.push(page.tools);
        cursor = page.nextCursor;
      } while (cursor);
      return pages.flat();
    });
  }

  async readResource(uri: string, signal: AbortSignal): Promise<Json[]> {
    const request = { method: "resources/read", params: { uri } };
    return (await this.tracked(() => this.client.request(request, resourceSchema, { signal }))).contents;
  }

  async call(name: string, args: Json, { idempotency_key, signal }: ToolContext): Promise<Reply> {
    if (!this.isUsable) return { kind: "forgotten", cause: this.explain(new Error("its session ended")) };
    const params = { name, arguments: args, _meta: { "onceover/idempotency_key": idempotency_key } };
    try {
      // Not `callTool`: it can send twice, and it reports an output that misfits its schema as invalid params.
      const send = () =>
        this.client.request({ method: "tools/call", params }, callResultSchema, { signal, timeout: NO_TIMEOUT });
      return { kind: "answered", result: await this.tracked(send) };
    } catch (error) {
      const status = httpStatusOf(error);
      // Many servers answer 400, where the protocol says 404, to a session that they do not know.
      if (status === 400 || status === 404 || couldNotConnect(error)) this.retire();
      const cause = this.explain(error);
      if (status === 404 && "sessionId" in this.transport && this.transport.sessionId)
        return { kind: "forgotten", cause };
      return { kind: isRefusal(error) ? "refused" : "lost", cause };
    }
  }

  /** Why something failed, with no secret in it. Texts are cut after they are redacted, lest half a secret remain. */
  explain(error: unknown): string {
    const clean = (text: string) => this.ambient.redact(stripVTControlCharacters(text)).trim();
    if (this.transport instanceof HttpTransport)
      return clean(causeOf(error).replaceAll(`${this.config.url}`, "its URL")).slice(0, 2000);
    const { ending, errorOutput } = this.transport;
    const cause = clean(ending ?? causeOf(error)).slice(0, 2000);
    const isHealthy = this.isUsable && ending === undefined;
    const lastLines = isHealthy ? "" : clean(errorOutput).split(/\r?\n/).slice(-10).join("\n").slice(-2000);
    return lastLines ? `${cause}. Its last output on stderr:\n${lastLines}` : cause;
  }

  /** Ends the session now: calls in flight are lost. */
  close(): Promise<void> {
    this.isUsable = false;
    this.closing ??= Promise.resolve().then(async () => {
      const { transport } = this;
      if (transport instanceof HttpTransport) {
        const timer = setTimeout(() => transport.close(), GOODBYE_MS);
        await transport.terminateSession().catch(() => {});
        clearTimeout(timer);
      }
      await transport.close();
      this.onClosed();
    });
    return this.closing;
  }

  private retire(): void {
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
  private async patiently<T>(work: () => Promise<T>): Promise<T> {
    const { clock } = this.ambient;
    let cancel = () => {};
    const late = new Promise<never>((_, reject) => {
      const giveUp = () => reject(new Error(`it did not answer within ${PATIENCE_SECONDS} s`));
      cancel = clock.schedule(clock.now() + PATIENCE_SECONDS * 1000, giveUp);
    });
    try {
      return await this.tracked(() => Promise.race([work(), late]));
    } catch (error) {
      this.retire();
      throw error;
    } finally {
      cancel();
    }
  }
}
