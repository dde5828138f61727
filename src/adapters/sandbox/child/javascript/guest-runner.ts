import type { Host } from "../channel.js";
import type { Printer } from "./guest-console.js";

interface Answer {
  id: number;
  result?: unknown;
  error?: { code: string; message: string };
}

/** Runs inside QuickJS, from its source text, so it can use nothing outside itself. */
export function createRunner(host: Host, { format, toJson }: Printer) {
  const { parse, stringify } = JSON;
  const send = (message: object) => host("send", stringify(message));

  function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
    const isUnsafe = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
    return isUnsafe ? BigInt(String(context?.source)) : value;
  }
  const fromJson = (text: string) => parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
  const ask = (message: object) => fromJson(host("ask", stringify(message)));

  class ToolError extends Error {
    code = "";
  }
  ToolError.prototype.name = "ToolError";

  const waiting = new Map<number, (answer: Answer) => void>();
  const timers = new Map<number, number>();
  const unhandled = new Map<unknown, unknown>();
  const stored = new Map<string, string>();
  let lastId = 0;
  let outcome: { value: unknown } | { error: unknown } | undefined;

  const lineOf = (error: unknown) => Number(/\bcell:(\d+)/.exec(String((error as Error)?.stack))?.[1]) || null;

  function call(name: string, isKnown: boolean, args: unknown = {}): Promise<unknown> {
    // Made now, while the calling line is on the stack.
    const error = new ToolError();
    return new Promise((resolve, reject) => {
      function settle({ result = null, error: failure }: Omit<Answer, "id">) {
        if (!failure) return resolve(result);
        const stack = String(error.stack).replace(/.*/, () => `ToolError: ${failure.message}`);
        reject(Object.assign(Object.defineProperty(error, "stack", { value: stack }), failure));
      }
      const message = `There is no tool named ${name}. Find one with search_tools.`;
      if (!isKnown) return settle({ error: { code: "unknown_tool", message } });
      const members = `"name":${stringify(name)},"line":${lineOf(error)},"args":${toJson(args)}`;
      host("send", `{"kind":"call","id":${++lastId},${members}}`);
      waiting.set(lastId, settle);
    });
  }

  function setTimer(repeats: boolean, callback: (...args: unknown[]) => void, delay: unknown, args: unknown[]): number {
    if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
    const timer = lastId + 1;
    const ms = Number.isFinite(Number(delay)) ? Math.max(Math.ceil(Number(delay)), 0) : 0;
    (function arm() {
      send({ kind: "sleep", id: ++lastId, ms });
      timers.set(timer, lastId);
      waiting.set(lastId, () => {
        callback(...args);
        if (repeats && timers.has(timer)) arm();
        else timers.delete(timer);
      });
    })();
    return timer;
  }

  function clearTimer(timer: number): void {
    const id = timers.get(timer);
    timers.delete(timer);
    if (id !== undefined && waiting.delete(id)) send({ kind: "cancel_sleep", id });
  }

  function checkKey(key: unknown): void {
    if (typeof key !== "string") throw new TypeError("The key must be a string.");
  }

  const unavailable = (name: string) => {
    throw new Error(`${name} is not available: a cell has no modules, files or network. Use the tools.`);
  };

  Object.assign(globalThis, {
    ToolError,
    exports: {},
    require: (name: string) => unavailable(`The module "${name}"`),
    setTimeout: (callback: () => void, ms: unknown, ...args: unknown[]) => setTimer(false, callback, ms, args),
    setInterval: (callback: () => void, ms: unknown, ...args: unknown[]) => setTimer(true, callback, ms, args),
    setImmediate: (callback: () => void, ...args: unknown[]) => setTimer(false, callback, 0, args),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    clearImmediate: clearTimer,
    search_tools: (query: unknown = "") => ask({ kind: "search", query: String(query) }).value,
    store(key: string, value: unknown) {
      checkKey(key);
      stored.set(key, toJson(value));
      host("send", `{"kind":"store","key":${stringify(key)},"value":${stored.get(key)}}`);
    },
    load(key: string) {
      checkKey(key);
      const own = stored.get(key);
      return own === undefined ? ask({ kind: "load", key }).value : fromJson(own);
    },
  });

  function describe(error: unknown): { kind: string; message: string } {
    if (!(error instanceof Error)) return { kind: "execution_error", message: `Uncaught ${format(error)}` };
    const line = lineOf(error);
    const message = `${error.name}: ${error.message}${line ? ` (line ${line})` : ""}`;
    if (error instanceof ToolError) {
      return { kind: error.code === "unknown_tool" ? "unknown_tool" : "tool_failure", message };
    }
    const isLimit = /^(Maximum call stack size exceeded|out of memory|(invalid )?string (too long|length))/;
    return { kind: isLimit.test(error.message) ? "limit_exceeded" : "execution_error", message };
  }

  function proceed(): void {
    if (outcome && "error" in outcome) throw outcome.error;
    if (waiting.size > 0) {
      const answer: Answer = ask({ kind: "idle" });
      const settle = waiting.get(answer.id);
      waiting.delete(answer.id);
      settle?.(answer);
      return;
    }
    // Only now, unlike in Node: a call may well fail before the cell gets round to awaiting it.
    for (const reason of unhandled.values()) throw reason;
    if (!outcome) throw new Error("The cell awaits a promise that nothing can settle.");
    host("end", outcome.value === undefined ? '{"kind":"end"}' : `{"kind":"end","value":${toJson(outcome.value)}}`);
  }

  return {
    begin(cell: () => Promise<unknown>, toolNames: string) {
      [lastId, outcome] = [0, undefined];
      stored.clear();
      const startedMs = Date.now();
      const words = new Uint32Array(512);
      let used = words.length;
      Math.random = () => {
        if (used === words.length) used = crypto.getRandomValues(words).length - words.length;
        return (Number(words[used++]) * 2 ** 21 + (Number(words[used++]) >>> 11)) / 2 ** 53;
      };
      const known = Object.create(null);
      for (const name of parse(toolNames)) known[name] = (args: unknown) => call(name, true, args);
      // It is no tool, so a cell that goes through all its tools must not meet it.
      if (known.submit_plan) Object.defineProperty(known, "submit_plan", { enumerable: false });
      const tools = new Proxy(known, {
        get(_known, name) {
          if (name in known || typeof name !== "string" || name === "then" || name === "toJSON") return known[name];
          return () => call(name, false);
        },
      });
      Object.assign(globalThis, { tools, performance: { timeOrigin: startedMs, now: () => Date.now() - startedMs } });
      cell().then(
        (value) => (outcome ??= { value }),
        (error) => (outcome = { error }),
      );
    },
    /** Called whenever no job is left: takes one delivery, or ends the cell. */
    advance() {
      try {
        proceed();
      } catch (error) {
        host("end", stringify({ kind: "end", error: describe(error) }));
      }
    },
    noteRejection(promise: unknown, reason: unknown, isHandled: boolean) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },
  };
}
