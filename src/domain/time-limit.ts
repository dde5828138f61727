import { type Context, createContext, Script } from "node:vm";

const MOST_SECONDS = 3;

let runner: { script: Script; context: Context } | undefined;

/**
 * Throws if pure, synchronous work takes too long. It is the last guard for work whose cost cannot be counted, such
 * as a regular expression's. Each call starts a thread, so keep it from work that is known to be quick.
 */
export function withinTime<Result>(work: () => Result): Result {
  runner ??= { script: new Script("work()"), context: createContext() };
  const { script, context } = runner;
  context.work = work;
  try {
    return script.runInContext(context, { timeout: MOST_SECONDS * 1000, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Error(`it takes more than ${MOST_SECONDS} seconds, which is the limit`);
  } finally {
    context.work = undefined;
  }
}
