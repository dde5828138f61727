import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import spawn from "cross-spawn";

/** Room for an 8 MiB result that is escaped, and sent both as text and as structured content. */
const LONGEST_MESSAGE_MIB = 64;
const STDERR_KEPT = 32_768;
const GRACE_MS = 1000;
const HAS_PROCESS_GROUPS = process.platform !== "win32";

interface Program {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

/**
 * The SDK's own transport signals only the process it started, which is often a launcher such as npx. This one gives
 * the server a process group: all of it can be ended, and Ctrl-C at our terminal does not cut its writes short.
 */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  onErrorOutput?: (text: string) => void;
  /** Why the process is gone, once it is. */
  ending?: string;
  /** The end of what it wrote to stderr. */
  errorOutput = "";

  private child?: ChildProcessWithoutNullStreams;
  private gone: Promise<void> = Promise.resolve();
  private readonly buffer = new ReadBuffer({ maxBufferSize: LONGEST_MESSAGE_MIB * 1024 * 1024 });

  constructor(private readonly program: Program) {}

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.program;
    if (!existsSync(cwd)) throw new Error(`its folder ${cwd} does not exist`);
    const options = {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
      detached: HAS_PROCESS_GROUPS,
      windowsHide: true,
    };
    const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
    this.child = child;
    this.gone = new Promise<void>((resolve) => child.once("close", () => resolve())).then(() => this.onclose?.());

    child.on("error", (error: NodeJS.ErrnoException) => {
      const hint = /\s/.test(command) ? '. Put only the program in "command", and its arguments in "args"' : "";
      this.ending ??= error.code === "ENOENT" ? `the command "${command}" was not found${hint}` : error.message;
    });
    child.once("exit", (code, signal) => {
      this.ending ??= signal ? `it was ended by ${signal}` : `it exited with code ${code}`;
      this.signal("SIGKILL");
      // A process that left the group may hold the pipes open for ever.
      this.unlessGone(GRACE_MS, () => child.stdio.map((stream) => stream?.destroy()));
    });
    child.stdin.on("error", () => void this.close());
    child.stdout.once("end", () => void this.close());
    child.stdout.on("data", (chunk: Buffer) => this.receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.onErrorOutput?.(text);
      this.errorOutput = (this.errorOutput + text).slice(-STDERR_KEPT);
    });
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message));
  }

  /** Resolves once the process is gone. */
  close(): Promise<void> {
    this.child?.stdin.end();
    this.unlessGone(GRACE_MS, () => this.signal("SIGTERM"));
    this.unlessGone(2 * GRACE_MS, () => this.signal("SIGKILL"));
    return this.gone;
  }

  private receive(chunk: Buffer): void {
    try {
      this.buffer.append(chunk);
    } catch {
      this.ending ??= `it sent a message longer than ${LONGEST_MESSAGE_MIB} MiB`;
      void this.close();
    }
    for (;;) {
      try {
        const message = this.buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(error as Error); // Such as a JSON log line on stdout.
      }
    }
  }

  // Real time, not the ambient clock: a frozen clock must not keep a process alive.
  private unlessGone(ms: number, act: () => void): void {
    const timer = setTimeout(act, ms);
    void this.gone.then(() => clearTimeout(timer));
  }

  signal(name: NodeJS.Signals): void {
    const pid = this.child?.pid;
    try {
      if (pid) process.kill(HAS_PROCESS_GROUPS ? -pid : pid, name);
    } catch {
      // Nothing is left to signal.
    }
  }
}
