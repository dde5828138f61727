import { appNameSchema } from "../../features/guard/contract.js";
import { OnceoverError } from "../../lib/errors.js";
import { callGuarded } from "./call.js";
import { connect, type GuardOptions } from "./connect.js";
import { type GuardedFunction, type GuardedTool, PreparedTool, type Untyped } from "./tool.js";

export interface Guard {
  /** Gives a function that asks Onceover first, and then runs `execute` here, once, with the approved arguments. */
  tool<Input extends object, Args, Result>(
    tool: GuardedTool<Args, Result> & { input_schema: { "~standard": { types?: { input: Input } | undefined } } },
  ): GuardedFunction<Input, Result>;
  tool<Args = Untyped, Result = unknown>(tool: GuardedTool<Args, Result>): GuardedFunction<Args, Result>;
}

/** Guards tools whose code stays in this process. */
export function createGuard(options: GuardOptions): Guard {
  const problem = appNameSchema.safeParse(options?.app ?? "").error?.issues[0]?.message;
  if (problem) throw new OnceoverError("invalid_config", `createGuard needs the app's name in app: ${problem}.`);
  const connection = connect(options);
  return {
    tool(definition: GuardedTool) {
      const tool = new PreparedTool(definition);
      return (args: unknown = {}, given = {}) => callGuarded(connection, options.app, tool, args, given);
    },
  };
}
