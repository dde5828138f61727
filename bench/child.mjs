import { fork } from "node:child_process";
import { fileURLToPath } from "node:url";

// A shell that has tracing turned on would slow LangGraph, and send its runs away.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^LANG(SMITH|CHAIN)_/.test(name)));

/** Loads a module in a process of its own. `call` runs one of its exports there, one call at a time. */
export function startChild(moduleUrl, execArgv = []) {
  const child = fork(fileURLToPath(new URL("child-main.mjs", import.meta.url)), [moduleUrl.href], { env, execArgv });
  const exited = new Promise((resolve) => child.once("exit", (code, signal) => resolve(signal ?? code)));
  return {
    call: (name, input) =>
      new Promise((resolve, reject) => {
        child.once("message", ({ result }) => resolve(result));
        exited.then((cause) => reject(new Error(`The measurement "${name}" failed (${cause}). See the error above.`)));
        child.send({ name, input }, (error) => error && reject(error));
      }),
    stop() {
      child.kill();
      return exited;
    },
  };
}

export async function callInChild(moduleUrl, name, input, execArgv) {
  const child = startChild(moduleUrl, execArgv);
  try {
    return await child.call(name, input);
  } finally {
    await child.stop();
  }
}
