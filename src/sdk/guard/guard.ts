import { appNameSchema } from "../../features/guard/contract.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";
import { callGuarded } from "./call.js";
import { connect, type GuardOptions } from "./connect.js";
import type { GuardToolsOptions } from "./frameworks/framed.js";
import { guardTools, type Overrides } from "./frameworks/tools.js";
import { type GuardedFunction, type GuardedTool, PreparedTool, type Untyped } from "./tool.js";
import { watchForUndos } from "./undos.js";

export interface Guard {
  /** Gives a function that asks Onceover first, and then runs `execute` here, once, with the approved arguments. */
  tool<Input extends object, Args, Result>(
    tool: GuardedTool<Args, Result> & { input_schema: { "~standard": { types?: { input: Input } | undefined } } },
  ): GuardedFunction<Input, Result>;
  tool<Args = Untyped, Result = unknown>(tool: GuardedTool<Args, Result>): GuardedFunction<Args, Result>;
  /** Gives guarded copies of the tools of the AI SDK, LangChain or the OpenAI Agents SDK, in the same shape. */
  tools<Tools extends object>(tools: Tools, overrides?: NoInfer<Overrides<Tools>>, options?: GuardToolsOptions): Tools;
}

/** Long enough to join an equal read that is under way. Nobody waits for an approval of one. */
const READ_SECONDS = 5;

/** Guards tools whose code stays in this process. */
export function createGuard(options: GuardOptions): Guard {
  const problem = appNameSchema.safeParse(options?.app ?? "").error?.issues[0]?.message;
  if (problem) throw new OnceoverError("invalid_config", `createGuard needs the app's name in app: ${problem}.`);
  const connection = connect(options);
  const tools = new Map<string, PreparedTool>();
  /** A read is a guarded call like any other, so policy judges it. */
  async function read(name: string, args: unknown, signal: AbortSignal): Promise<unknown> {
    const tool = tools.get(name) ?? tools.get(name.replace(`${options.app}.`, ""));
    if (tool?.definition.side_effect !== "read")
      throw new Error(`${quote(name)} is not a tool of this guard with the side_effect "read".`);
    return callGuarded(connection, options.app, tool, args, { signal, wait_seconds: READ_SECONDS });
  }
  let isWatching = false;
  function prepare(definition: GuardedTool): PreparedTool {
    const tool = new PreparedTool(definition, read);
    if (definition.undo && !isWatching) watchForUndos(connection, options.app, tools);
    isWatching ||= definition.undo !== undefined;
    return tool;
  }
  return {
    tool(definition: GuardedTool) {
      const tool = prepare(definition);
      tools.set(definition.name, tool);
      return (args: unknown = {}, given = {}) => callGuarded(connection, options.app, tool, args, given);
    },
    tools: (given, overrides, settings) =>
      guardTools(given, overrides, settings, {
        prepare,
        call: (...call) => callGuarded(connection, options.app, ...call),
      }),
  };
}
