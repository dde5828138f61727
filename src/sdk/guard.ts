export { OnceoverError, ToolError } from "../lib/errors.js";
export type { GuardOptions } from "./guard/connect.js";
export { GuardError, type GuardErrorCode } from "./guard/errors.js";
export type { GuardToolsOptions } from "./guard/frameworks/framed.js";
export { createGuard, type Guard } from "./guard/guard.js";
export type { GuardCallOptions, GuardedFunction, GuardedTool } from "./guard/tool.js";
