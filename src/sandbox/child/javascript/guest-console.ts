import type * as Util from "node:util";
import type { Host } from "../channel.js";

export interface Printer {
  format(...values: unknown[]): string;
  toJson(value: unknown): string;
}

/** Runs inside QuickJS, from its source text, so it can use nothing outside itself. */
export function installConsole(host: Host, util: Pick<typeof Util, "format" | "inspect">): Printer {
  const { stringify, rawJSON } = JSON as JSON & { rawJSON(text: string): unknown };
  const print = (text: string) => void host("send", stringify({ kind: "text", text }));

  // A tool's result may hold one, and then JSON.stringify must not throw.
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value(this: bigint) {
      return rawJSON(String(this));
    },
    writable: true,
    configurable: true,
  });

  /** JSON.stringify would turn each of these into `{}`, and lose the data without a word. */
  function keepContents(_key: string, value: unknown): unknown {
    if (typeof value !== "object") return value;
    if (value instanceof Promise) throw new TypeError("A promise is not data. Put await before it.");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
  }
  const toJson = (value: unknown) => stringify(value, keepContents) ?? "null";

  // As in V8, a stack opens with the error's name and message. It lists only the cell's own frames.
  Error.stackTraceLimit = 30;
  Error.prepareStackTrace = (error, frames) => {
    const own = frames.filter((frame) => frame.getFileName() === "cell");
    const lines = own.map(
      (frame) => `    at ${frame.getFunctionName() || "<anonymous>"} (cell:${frame.getLineNumber()})`,
    );
    return [`${error.name}: ${error.message}`, ...lines].join("\n");
  };

  let indent = "";
  const counts = new Map<string, number>();
  const timings = new Map<string, number>();
  const log = (...values: unknown[]) => {
    const text = util.format(...values);
    print(indent ? text.replace(/^/gm, indent) : text);
  };
  function group(...label: unknown[]) {
    if (label.length > 0) log(...label);
    indent += "  ";
  }

  Object.assign(globalThis, {
    text: (...values: unknown[]) =>
      print(values.map((value) => (typeof value === "object" ? toJson(value) : String(value))).join(" ")),
    console: {
      ...Object.fromEntries(["log", "info", "warn", "error", "debug", "trace", "table"].map((name) => [name, log])),
      dir: (value: unknown, options?: Util.InspectOptions) => log(util.inspect(value, options)),
      assert(holds: unknown, ...values: unknown[]) {
        if (!holds) log(values.length > 0 ? `Assertion failed: ${util.format(...values)}` : "Assertion failed");
      },
      count(label = "default") {
        counts.set(label, (counts.get(label) ?? 0) + 1);
        log(`${label}: ${counts.get(label)}`);
      },
      time: (label = "default") => void timings.set(label, Date.now()),
      timeEnd: (label = "default") => log(`${label}: ${Date.now() - (timings.get(label) ?? Date.now())}ms`),
      group,
      groupCollapsed: group,
      groupEnd() {
        indent = indent.slice(2);
      },
    },
  });
  return { format: util.format, toJson };
}
