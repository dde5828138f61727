// The interface that every tool has, whatever its source, and the outcomes that a send can have.

import { z } from "zod";
import { OnceoverError, ToolError } from "../../lib/errors.js";
import type { Json, JsonObject } from "../../lib/json.js";
import type { Validation } from "../../lib/problems.js";
import { type ErrorInfo, jsonObjectSchema, secondsSchema } from "../../lib/schemas.js";
import type { ActionRecord } from "./action.js";
import type { Actor } from "./caller.js";
import type { Preview } from "./evidence.js";
import type { Examination } from "./examination.js";
import type { RunRecord } from "./run.js";

export const sideEffectSchema = z.enum(["read", "write"]);
export const riskLevelSchema = z.enum(["R0", "R1", "R2", "R3"]);

/** A tool's data, with defaults filled in. A run pins the specs of its tool set. */
export const toolSpecSchema = z.object({
  name: z.string(),
  description: z.string(),
  input_schema: jsonObjectSchema,
  side_effect: sideEffectSchema,
  risk_level: riskLevelSchema,
  target_key_namespace: z.string(),
  target_key_fields: z.array(z.string()),
  repeatable: z.boolean(),
  timeout_seconds: secondsSchema,
  idempotent_for_seconds: secondsSchema.nullable(),
  settles_within_seconds: z.number().nonnegative().nullable(),
});
export type ToolSpec = z.output<typeof toolSpecSchema>;

/** What a tool's functions are told about the call. */
export interface ToolContext {
  /** The same for every attempt of one action. Pass it to a receiver that honours such keys. */
  idempotency_key: string;
  /** Fires on timeout, cancel and stop. */
  signal: AbortSignal;
  run_id: string;
  action_id: string;
  /** 1 for the first send. */
  attempt: number;
  actor: Actor;
}

/** What the functions that tell of a call, such as `check` and `preview`, are given besides. */
export interface HookContext extends ToolContext {
  /**
   * Calls a read tool that policy allows, and gives its result. Throws a `ToolError` if that tool refuses. With
   * `whole`, an MCP server's result comes with all its parts.
   */
  // biome-ignore lint/suspicious/noExplicitAny: users must be able to read a field of it
  read(tool: string, args?: unknown, options?: { whole: boolean }): Promise<any>;
  /** The result of the tool's `before`. Undefined if it has none, or if the read failed. */
  // biome-ignore lint/suspicious/noExplicitAny: as above
  before: any;
}

/** What `ctx.read` throws if the receiver refused the read. `status` is that of an HTTP answer. */
export class ReadRefused extends ToolError {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export type ToolCall = { tool: string; args: Json };

declare const DISPATCHED: unique symbol;

/** The context of a call that the gate has cleared and recorded. Only `startAttempt` in the gate's sender makes one. */
export type SendContext = ToolContext & { readonly [DISPATCHED]: true };

/** What one send proved. */
export type Outcome =
  /** `whole` is an MCP server's result with all its parts, which an MCP client gets in place of `result`. Only a remote caller gives `undo`. */
  | { kind: "succeeded"; result: unknown; whole?: unknown; undo?: ToolCall | null | undefined }
  /** The receiver refused it, or it provably never left. With `retry_after_ms`, it asked for a later attempt. */
  | { kind: "refused"; error: ErrorInfo; retry_after_ms?: number }
  /** The receiver answered with an error that does not prove that nothing changed: an MCP error result. */
  | { kind: "unconfirmed"; error: ErrorInfo }
  /** The tool's code threw something that proves nothing. */
  | { kind: "threw"; error: ErrorInfo; retry_after_ms?: number }
  /** No answer came. */
  | { kind: "lost"; error: ErrorInfo };

export type Reconciled = { happened: true; result?: unknown } | { happened: false };

export type Send = (args: Json, context: SendContext, parsedDigest?: string | null) => Promise<Outcome>;

/** One of a tool's functions besides `send`. */
export type Hook<Result> = (
  args: Json,
  context: HookContext,
  parsedDigest: string | null,
  action: ActionRecord,
) => Promise<Result>;

/** A tool of any source, as the gate sees it. `parsedDigest` is the action's `parsed_digest`. */
export interface Tool {
  spec: ToolSpec;
  /** A digest of where calls go, such as an MCP server's address. An approval covers one destination. */
  destination?: string;
  /** Its receiver may have a question in mid-call (see asking.ts). */
  asks?: boolean;
  /** Never rejects. */
  validate(args: Json): Promise<Validation>;
  /**
   * Sends once, with no retry and no timeout but `context.signal`. Never rejects. It is null for a remote tool, whose
   * calls are claimed and made by another process.
   */
  send: Send | null;
  /** Gives the reason if the call must fail, and otherwise null. A rejection means "cannot tell". */
  check?: Hook<string | null>;
  /** Reads the call's target as it is now. */
  before?: Hook<Json>;
  preview?: Hook<string | Preview>;
  context?: Hook<JsonObject>;
  needsApproval?: Hook<boolean>;
  /** A rejection means "cannot tell". */
  reconcile?: Hook<Reconciled>;
  /** Gives the call that reverses one which succeeded, or null if none does. */
  undo?(result: Json, ...call: Parameters<Hook<unknown>>): Promise<ToolCall | null>;
  /** Says why, if it is known before the call that `undo` cannot reverse it. */
  whyNoUndo?(args: Json, before: Json | undefined): string | undefined;
  /** What `before` will read once the call has been made, if that can be told. A plan shows its later steps with it. */
  after?(args: Json, before: Json): Json | undefined;
  /** Tools of its own server that its hooks may read with, although the server's annotations are not trusted. */
  known_reads?: readonly string[];
  /** Names what a write locks, if the tool declares no target. Unlike a target, it makes no write another's repeat. */
  lockOf?(args: Json): string;
  /** True while the tool's wrapper is not connected. Allowed calls wait, and are woken when it returns. */
  isAway?(): boolean;
  /**
   * Makes the source list its server's tools again, so that the next look-up is current. Rejects with
   * `tool_unavailable`.
   */
  refresh?(): Promise<void>;
}

/** A tool as features see it. They can describe it and check arguments, but must ask the gate to call it. */
export type ToolView = Omit<Tool, "send">;

/** What a source has just now. One that has stopped answering may have both tools and a fault. */
export interface Glance {
  tools: ReadonlyMap<string, Tool>;
  fault?: { message: string; is_starting?: boolean };
}

/** A named group of tools that lives elsewhere, such as an MCP server. Its tools are named `source.tool`. */
export interface ToolSource {
  /**
   * Connects if need be, and lists again if it lacks one of the `wanted` names. Rejects with `tool_unavailable` while
   * the source is down.
   */
  tools(wanted?: readonly string[]): Promise<ReadonlyMap<string, Tool>>;
  /** Asks the source itself, now, whatever is known of it. Rejects with `tool_unavailable`. */
  examine?(): Promise<Examination>;
  /** Gives the tools to a caller that can do without them. It waits only briefly for a start, and never rejects. */
  glance(): Promise<Glance>;
  /** The contents of a resource, as this run may see it. Rejects with `tool_unavailable` or `resource_unavailable`. */
  readResource(uri: string, signal: AbortSignal, run: RunRecord): Promise<Json[]>;
  close(): Promise<void>;
  /** Lets the calls in flight finish first. */
  closeWhenIdle(): Promise<void>;
}

/**
 * Whether the error means that a server is down, which may pass. A tool that does not exist gives the same code,
 * without `server`.
 */
export function isOutage(error: unknown): error is OnceoverError {
  return error instanceof OnceoverError && error.code === "tool_unavailable" && "server" in error.details;
}

/** The globs that choose a run's tools. */
export interface ToolChoice {
  globs: readonly string[];
  excluded: readonly string[];
}
