import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { JSValueHandle } from "quickjs-wasi";
import { type Channel, type Files, type Interpreter, rehearsalChannel, sendFailure, World } from "../channel.js";
import { withEntry } from "./entry.js";
import { installConsole } from "./guest-console.js";
import { installIntl } from "./guest-intl.js";
import { installAbortController, installBuffer } from "./guest-node.js";
import { createRunner } from "./guest-runner.js";
import { installSearchParams } from "./guest-url.js";
import { callIntl } from "./intl.js";

const EXTENSIONS = ["url", "encoding", "headers", "crypto", "structured-clone"];

const REHEARSAL = `const [a]: { n: number }[] = await Promise.all([tools.echo({ n: 7, s: "é" })]);
for (const key of Object.keys(a)) console.log(\`\${key}\`, [a].map((x) => x), 1.5);
await new Promise((resolve) => setTimeout(resolve, 1));
store("a", a); text(load("a")); return a.n + 1;`;

export async function open(files: Files): Promise<Interpreter> {
  const path = (name: string) => String(files[name]);
  const { QuickJS, MAX_STACK_SIZE }: typeof import("quickjs-wasi") = await import(pathToFileURL(path("quickjs")).href);
  const { transform }: typeof import("sucrase") = createRequire(import.meta.url)(path("sucrase"));
  const parser = (): typeof import("acorn").parse => createRequire(import.meta.url)(path("acorn")).parse;
  let world = new World({ seed: "", now_ms: 0 }, rehearsalChannel());
  let noteRejection: JSValueHandle | undefined;

  const vm = await QuickJS.create({
    wasm: readFileSync(path("wasm")),
    extensions: EXTENSIONS.map((name) => ({
      name,
      wasm: readFileSync(path(name)),
      initFn: `qjs_ext_${name.replace("-", "_")}_init`,
    })),
    maxStackSize: MAX_STACK_SIZE,
    timezoneOffset: 0,
    onUnhandledRejection(promise, reason, isHandled) {
      if (!noteRejection) return;
      vm.callFunction(noteRejection, vm.undefined, promise, reason, isHandled ? vm.true : vm.false).dispose();
    },
    wasi: (memory) => ({
      clock_time_get(_clock: number, _precision: bigint, pointer: number) {
        new DataView(memory.buffer).setBigUint64(pointer, BigInt(Math.floor(world.nowMs)) * 1_000_000n, true);
        return 0;
      },
      random_get(pointer: number, size: number) {
        new Uint8Array(memory.buffer, pointer, size).set(world.randomBytes(size));
        return 0;
      },
    }),
  });

  let hasEnded = false;
  const host = vm.newFunction("host", (operationHandle, textHandle) => {
    const [operation, text] = [String(operationHandle?.toString()), String(textHandle?.toString())];
    if (operation === "end") hasEnded = true;
    if (operation === "intl") return vm.newString(callIntl(text, world.nowMs));
    if (operation === "recode") return vm.newString(recode(text));
    return vm.newString(world.perform(operation === "end" ? "send" : operation, text));
  });

  // The library reads `Atomics` as it loads, and QuickJS has none.
  const inspection = `globalThis.Atomics = {}; const module = { exports: {} }, exports = module.exports;
${readFileSync(path("inspect"), "utf8")}\n; delete globalThis.Atomics; return module.exports;`;
  const prelude = `(host) => {
  (${installIntl})(host);
  (${installSearchParams})();
  (${installBuffer})(host);
  (${installAbortController})();
  const util = (function () { ${inspection} })();
  return (${createRunner})(host, (${installConsole})(host, util));
}`;
  const runner = vm.callFunction(vm.evalCode(prelude, "prelude"), vm.undefined, host);
  const [begin, advance] = [runner.getProp("begin"), runner.getProp("advance")];
  noteRejection = runner.getProp("noteRejection");

  function compile(source: string): JSValueHandle {
    const { code } = transform(source, { transforms: ["typescript", "imports"], disableESTransforms: true });
    // On the cell's first line, so that line numbers are its own. The semicolon disarms an added "use strict".
    return vm.evalCode(`(async function () {;${withEntry(code, parser)}\n})`, "cell");
  }

  return {
    rehearsal: REHEARSAL,
    run(start, channel) {
      world = new World(start, channel);
      hasEnded = false;
      const engine = vm._getExports();
      engine.qjs_set_memory_limit(vm.getAllocatedSize() + start.memory_bytes);
      let cell: JSValueHandle | undefined;
      try {
        cell = compile(start.source.replace(/^#!/, "//"));
        vm.callFunction(begin, vm.undefined, cell, vm.newString(JSON.stringify(start.tools))).dispose();
        while (!hasEnded) {
          vm.executePendingJobs();
          vm.callFunction(advance, vm.undefined).dispose();
        }
      } catch (error) {
        reportEscaped(channel, error as Error, cell !== undefined);
      }
    },
  };
}

/** Answers a request from `guest-node.ts`. */
function recode(request: string): string {
  const [text, from, to] = JSON.parse(request);
  const isKnown = Buffer.isEncoding(from) && Buffer.isEncoding(to);
  return JSON.stringify(isKnown ? Buffer.from(String(text), from).toString(to) : null);
}

/** Reports what the cell could not catch. */
function reportEscaped(channel: Channel, error: Error & { loc?: { line: number } }, hasParsed: boolean): void {
  if (/out of memory|string too long/.test(error.message)) sendFailure(channel, "limit_exceeded", "memory");
  else if (hasParsed && /call stack/.test(error.message)) {
    sendFailure(channel, "limit_exceeded", "The cell's calls or data are nested too deeply.");
  } else if (hasParsed) sendFailure(channel, "execution_error", `The interpreter crashed: ${error.message}`);
  else {
    const line = error.loc?.line ?? /\bcell:(\d+)/.exec(error.stack ?? "")?.[1];
    const message = `SyntaxError: ${error.message.replace(/ \(\d+:\d+\)$/, "")}`;
    sendFailure(channel, "parse_error", line ? `${message} (line ${line})` : message);
  }
}
