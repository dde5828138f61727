import { randomUUID } from "node:crypto";
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { destinationOf } from "../../adapters/tools/mcp/destination.js";
import { blamesRequest } from "../../adapters/tools/mcp/failure.js";
import { callResultSchema, errorResult } from "../../adapters/tools/mcp/result.js";
import type { Reply } from "../../adapters/tools/mcp/session.js";
import { StdioTransport } from "../../adapters/tools/mcp/stdio-transport.js";
import { findSecrets, type NamedText, redactor } from "../../catalogue/secrets.js";
import { digest } from "../../lib/digest.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../lib/json.js";
import type { Translator } from "./translator.js";

const MOST_PAGES = 1000;

/** The wrapped process. Our own requests share its pipe with the client's, under ids that no client would choose. */
export class WrappedServer {
  /** Gives the reason, once the process is gone. */
  readonly ended: Promise<string>;
  private readonly transport: StdioTransport;
  private readonly prefix = `onceover-${randomUUID()}-`;
  private readonly unanswered = new Map<string, (response: JsonObject) => void>();
  /** The client's, until the server has answered it. */
  private initialize: JsonObject | undefined;
  private translator: Translator | undefined;

  constructor(
    program: Command,
    private readonly forClient: (message: JsonObject) => void,
  ) {
    this.transport = new StdioTransport(program);
    this.transport.onErrorOutput = (text) => process.stderr.write(text);
    this.transport.onmessage = (received) => {
      const message = received as JsonObject;
      if (this.translator?.takes(message)) return;
      const { initialize } = this;
      if (initialize && !("method" in message) && message.id === initialize.id) {
        this.initialize = undefined;
        if ("error" in message) return void this.translate(initialize, message);
      }
      this.receive(message);
    };
    this.ended = new Promise((resolve) => {
      this.transport.onclose = () => resolve(this.transport.ending ?? "it closed its output");
    });
  }

  start(): Promise<void> {
    return this.transport.start();
  }

  /** Asks it to end, and kills it at the deadline. */
  close(deadline: Promise<void>): Promise<void> {
    void deadline.then(() => this.transport.signal("SIGKILL"));
    return this.transport.close();
  }

  send(message: JsonObject): void {
    // The SDK cannot write a huge integer. No tool's arguments come this way with one.
    const plain = JSON.parse(stringifyJson(message)) as JsonObject;
    if (plain.method === "initialize") this.initialize = plain;
    if (this.translator?.isOpen) this.translator.fromClient(plain);
    else this.write(plain);
  }

  async listTools(): Promise<JsonObject[]> {
    const pages: JsonObject[][] = [];
    let cursor: Json | undefined;
    do {
      const { result, error } = await this.request(randomUUID(), "tools/list", cursor ? { cursor } : {});
      if (!isJsonObject(result) || !Array.isArray(result.tools) || pages.length === MOST_PAGES) {
        throw new Error(`The wrapped server did not list its tools. ${isJsonObject(error) ? error.message : ""}`);
      }
      pages.push(result.tools.filter(isJsonObject));
      cursor = result.nextCursor;
    } while (cursor);
    return pages.flat();
  }

  /** Only for a call that has passed the gate. */
  async call(id: string, params: Json): Promise<Reply> {
    const { result, error } = await this.request(id, "tools/call", params);
    if (isJsonObject(error)) {
      const cause = String(error.message);
      return blamesRequest(error.code) ? { kind: "answered", result: errorResult(cause) } : { kind: "lost", cause };
    }
    const { data } = callResultSchema.safeParse(result);
    return data ? { kind: "answered", result: data } : { kind: "lost", cause: "its answer was not a tool's result" };
  }

  cancel(id: string): void {
    const requestId = this.prefix + id;
    this.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });
    this.unanswered.get(requestId)?.({});
    this.unanswered.delete(requestId);
  }

  private write(message: JsonObject): void {
    void this.transport.send(message as JSONRPCMessage);
  }

  private receive(message: JsonObject): void {
    const { id } = message;
    if ("method" in message || typeof id !== "string" || !id.startsWith(this.prefix)) this.forClient(message);
    else {
      this.unanswered.get(id)?.(message);
      this.unanswered.delete(id);
    }
  }

  /** A server that refuses `initialize` may speak only the revision 2026-07-28. If not, its refusal stands. */
  private async translate(initialize: JsonObject, refusal: JsonObject): Promise<void> {
    const { Translator } = await import("./translator.js");
    this.translator = new Translator(
      (message) => this.write(message),
      (message) => this.receive(message),
    );
    if (await this.translator.open(initialize).catch(() => false)) return;
    this.translator = undefined;
    this.receive(refusal);
  }

  private request(id: string, method: string, params: Json): Promise<JsonObject> {
    return new Promise((resolve) => {
      this.unanswered.set(this.prefix + id, resolve);
      this.send({ jsonrpc: "2.0", id: this.prefix + id, method, params });
    });
  }
}

export interface Command {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

/** These differ from one sitting to the next, and say nothing of what a server acts on. */
const PASSING_VARIABLE =
  /^(_|PATH|SHLVL|(OLD)?PWD|TMPDIR|DISPLAY|COLUMNS|LINES|INVOCATION_ID|JOURNAL_STREAM)$|^(npm_|TERM|TMUX|SSH_|XDG_|XPC_|WT_|VSCODE_|ITERM_|KITTY_|GNOME_|CLAUDE|CODEX_|CURSOR_)|SESSION_?ID$|WINDOWID$|_PID$/i;

const lasting = (env: Command["env"]) =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !PASSING_VARIABLE.test(name)));

/**
 * Wrappers of one name may run one another's approved calls. So the name that we choose differs wherever the
 * command, its folder or its environment does: the same program may be aimed at another database.
 */
export function defaultName(serverName: string, { env, ...rest }: Command): string {
  const stem = serverName.replaceAll(/\W+/g, "-").replaceAll(/^-|-$/g, "").slice(0, 48) || "server";
  return `${stem}-${digest({ ...rest, env: lasting(env) }).slice(0, 8)}`;
}

/** A name that was chosen says nothing of where calls go, so approvals are bound to this. */
export function destinationFor(program: Command): string {
  return destinationOf({ ...program, env: lasting(program.env) }, redactorFor(program));
}

/** The server cannot hide secrets that only this process knows. */
export function redactorFor({ args, env }: Command, key?: string): (text: string) => string {
  const flagged = args.map(
    (arg, index): NamedText => [args[index - 1]?.startsWith("-") ? `${args[index - 1]}` : "", arg],
  );
  return redactor(findSecrets([...flagged, ...Object.entries(env)], { ONCEOVER_API_KEY: key }));
}

/** What approvers are shown. A chosen name may be shared by wrappers in several folders. */
export function aboutOf(program: Command, isNamed: boolean): string {
  const about = `A call to: ${[program.command, ...program.args].join(" ")}${isNamed ? "" : `\nRun in: ${program.cwd}`}`;
  return redactorFor(program)(about).slice(0, 4000);
}
