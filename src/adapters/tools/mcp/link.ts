import type { Ambient } from "../../../core/model/ambient.js";
import { OnceoverError } from "../../../lib/errors.js";
import type { McpServerConfig } from "../tool-config.js";
import type { Session } from "./session.js";
import type { Keeper } from "./sign-ins.js";

const FREE_STARTS = 3;
const LONGEST_BACKOFF_MS = 30_000;
/** A process that was started this long ago, and only now needs a successor, is in no crash loop. */
const STEADY_MS = 60_000;

export interface SourceOptions {
  ambient: Ambient;
  /** What a relative `cwd` starts from. */
  baseDir: string;
  /** In place of the global one. */
  fetch?: typeof fetch;
  /** Shown to approvers with each call. */
  preview?: string;
  /** Given to each tool. */
  destination?: string;
  /** For a server that uses OAuth. Without it, nobody is signed in. */
  keeper?: Keeper;
}

/** Keeps one usable session with a server, and opens the next only when it is asked for. */
export class Link {
  private current?: Session;
  private opening?: Promise<Session>;
  private readonly unclosed = new Set<Session>();
  private isClosed = false;
  private startsInARow = 0;
  private startedAtMs = 0;
  private lastCause = "";

  constructor(
    private readonly name: string,
    private readonly config: McpServerConfig,
    private readonly options: SourceOptions,
  ) {}

  /** Rejects with `tool_unavailable`. */
  async session(): Promise<Session> {
    if (this.current?.isUsable) return this.current;
    this.opening ??= this.open().finally(() => {
      this.opening = undefined;
    });
    return this.opening;
  }

  /** The server has answered a call, so its next death starts no crash loop. */
  markHealthy(): void {
    this.startsInARow = 0;
  }

  unavailable(cause: string): OnceoverError {
    const message = `The MCP server "${this.name}" is unavailable: ${this.isClosed ? "Onceover has closed it" : cause}`;
    return new OnceoverError("tool_unavailable", message, { server: this.name });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.unclosed].map((session) => session.close()));
  }

  private async open(): Promise<Session> {
    const { ambient, baseDir, fetch } = this.options;
    const { Session } = await import("./session.js");
    if (this.current && !this.isClosed) {
      this.lastCause = this.current.explain(new Error("its session ended"));
      ambient.log.warn({ server: this.name, cause: this.lastCause }, "Lost the session with an MCP server");
      // A process that hangs may hold a lock or a port that its successor needs.
      if (this.config.command) await this.current.closing;
      this.current = undefined;
    }
    if (this.isClosed) throw this.unavailable("");
    if (this.config.command) this.countStart();

    const session = new Session(this.name, this.config, ambient, baseDir, fetch);
    this.unclosed.add(session);
    void session.closed.then(() => this.unclosed.delete(session));
    try {
      await session.open();
    } catch (error) {
      this.lastCause = session.explain(error);
      throw this.unavailable(this.lastCause);
    }
    this.current = session;
    return session;
  }

  /** Throws if it is too soon to start the process again. */
  private countStart(): void {
    const nowMs = this.options.ambient.clock.now();
    const sinceMs = nowMs - this.startedAtMs;
    if (sinceMs > STEADY_MS) this.markHealthy();
    const excess = this.startsInARow - FREE_STARTS;
    const waitMs = excess < 0 ? 0 : Math.min(1000 * 2 ** excess, LONGEST_BACKOFF_MS) - sinceMs;
    if (waitMs > 0) {
      throw this.unavailable(
        `it keeps failing, and can start again in ${Math.ceil(waitMs / 1000)} s. Last time, ${this.lastCause}`,
      );
    }
    this.startsInARow++;
    this.startedAtMs = nowMs;
  }
}
