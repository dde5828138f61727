export { type Client, type ClientOptions, createClient } from "./client/client.js";
export type { Action } from "./domain/action.js";
export type { Approval } from "./domain/approval.js";
export { OnceoverError } from "./domain/errors.js";
export type { RunEvent, WorkspaceEvent } from "./domain/event.js";
export type { Run } from "./domain/run.js";
