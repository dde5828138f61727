import { fork } from "node:child_process";
import { fileURLToPath } from "node:url";

/**
 * All that a measured process inherits. A shell's variables could turn a peer's tracing on, and
 * NODE_EXTRA_CA_CERTS alone doubles Node's start. Mastra reports its use unless it is told not to.
 */
export const BARE_ENV = { PATH: process.env.PATH, MASTRA_TELEMETRY_DISABLED: "1" };

export const exitOf = (child) =>
  new Promise((resolve) => child.once("exit", (code, signal) => resolve(signal ?? code)));

/** Loads a module in a process of its own. `call` runs one of its exports there, one call at a time. */
export function startChild(moduleUrl, execArgv = [], env = BARE_ENV) {
  const child = fork(fileURLToPath(new URL("child-main.mjs", import.meta.url)), [moduleUrl.href], { env, execArgv });
  const exited = exitOf(child);
  return {
    exited,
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

export async function callInChild(moduleUrl, name, input, execArgv, env) {
  const child = startChild(moduleUrl, execArgv, env);
  try {
    return await child.call(name, input);
  } finally {
    await child.stop();
  }
}
