import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { fileURLToPath } from "node:url";
import spawn from "cross-spawn";
import type { Plugin } from "../domain/plugin.js";
import { writeTogether } from "./wire.js";

const STDERR_KEPT = 32_768;
const GRACE_MS = 1000;
const MOST_UNREAD_BYTES = 256 * 2 ** 20;
const HAS_PROCESS_GROUPS = process.platform !== "win32";

/** What a program needs to find its interpreter, its home and its language. The server's keys are not among them. */
const INHERITED = /^(PATH|HOME|USER|LANG|LC_ALL|TZ|TMPDIR|TEMP|TMP|PATHEXT|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA)$/i;

const LAUNCHER = fileURLToPath(new URL("../../dist/plugin/launch.js", import.meta.url));

// Its input is a pipe from the server, which closes however the server ends, SIGKILL included.
const WATCHDOG = 'read _; kill -s KILL -- "-$0"';

/** A plugin's process group, and the lines that it writes. */
export class PluginProcess {
  /** The end of what it wrote to stderr. */
  errorOutput = "";
  /** Resolves when the process has ended and all its output has been read. */
  readonly gone: Promise<void>;

  private readonly child: ChildProcessWithoutNullStreams;
  /** Why we ended it. Nothing that it writes after that is read. */
  private fault: string | undefined;
  /** How it ended. What it wrote just before still counts. */
  private exit: string | undefined;
  private partial: Buffer[] = [];
  private partialBytes = 0;

  constructor(
    { command, folder }: Plugin,
    private readonly mostLineBytes: number,
    private readonly onLine: (line: string) => void,
  ) {
    const isScript = /\.m?[jt]s$/i.test(command[0] ?? "");
    const [program = "", ...args] = isScript ? [process.execPath, LAUNCHER, ...command] : command;
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
    const options = { cwd: folder, env, detached: HAS_PROCESS_GROUPS, windowsHide: true };
    const child = spawn(program, args, options) as ChildProcessWithoutNullStreams;
    this.child = child;
    this.gone = new Promise((resolve) => child.once("close", () => resolve()));
    this.watchOver();

    child.on("error", (error: NodeJS.ErrnoException) => {
      this.exit ??= error.code === "ENOENT" ? `its command "${program}" was not found` : error.message;
    });
    child.once("exit", (code, signal) => {
      this.killGroup();
      this.exit = signal ? `it was ended by ${signal}` : `it exited with code ${code}`;
      // A process that left the group may hold the pipes open for ever.
      this.unlessGone(() => child.stdio.map((stream) => stream?.destroy()));
    });
    // Both come first when it exits, and the exit is the better cause to name.
    child.stdin.on("error", () => this.unlessGone(() => this.exit ?? this.kill("it closed its input")));
    child.stdout.once("end", () => this.unlessGone(() => this.exit ?? this.kill("it closed its output")));
    child.stdout.on("data", (chunk: Buffer) => this.receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.errorOutput = (this.errorOutput + text).slice(-STDERR_KEPT);
    });
  }

  write(line: string): void {
    const { stdin } = this.child;
    if (stdin.writableLength > MOST_UNREAD_BYTES) this.kill("it does not read its input");
    else if (stdin.writable) writeTogether(stdin, line);
  }

  /** Why it is gone or going. */
  get ending(): string | undefined {
    return this.fault ?? this.exit;
  }

  kill(why: string): void {
    this.fault ??= why;
    this.killGroup();
  }

  /** The end of its input asks it to exit. */
  stop(): Promise<void> {
    this.fault ??= "it was stopped";
    this.child.stdin.end();
    this.unlessGone(() => this.killGroup());
    return this.gone;
  }

  // Not `readline`, which has no limit on a line's length.
  private receive(chunk: Buffer): void {
    for (let start = 0; start < chunk.length && this.fault === undefined; ) {
      const end = chunk.indexOf("\n", start);
      const piece = chunk.subarray(start, end < 0 ? undefined : end);
      this.partial.push(piece);
      this.partialBytes += piece.length;
      start += piece.length + 1;
      if (this.partialBytes > this.mostLineBytes) {
        this.kill(`it wrote a line of more than ${this.mostLineBytes} bytes (limits.request_bytes)`);
      } else if (end >= 0) {
        const line = Buffer.concat(this.partial).toString().trim();
        [this.partial, this.partialBytes] = [[], 0];
        this.onLine(line);
      }
    }
  }

  private killGroup(): void {
    const { pid } = this.child;
    try {
      if (pid && this.exit === undefined) process.kill(HAS_PROCESS_GROUPS ? -pid : pid, "SIGKILL");
    } catch {
      // Nothing is left of it.
    }
  }

  private watchOver(): void {
    const { pid } = this.child;
    if (!pid || !HAS_PROCESS_GROUPS) return;
    const options = { env: {}, detached: true };
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, String(pid)], {
      ...options,
      stdio: ["pipe", "ignore", "ignore"],
    });
    // On a system with no shell, the plugin still sees the end of its input.
    watchdog.on("error", () => {});
    this.child.once("exit", () => watchdog.kill("SIGKILL"));
  }

  // Real time, not the ambient clock: a frozen clock must not keep a process alive.
  private unlessGone(act: () => void): void {
    const timer = setTimeout(act, GRACE_MS);
    void this.gone.then(() => clearTimeout(timer));
  }
}
