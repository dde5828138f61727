// What the core takes from its surroundings: time, randomness, ids, a log, and observers for telemetry.

import { z } from "zod";
import type { Clock } from "../../lib/clock.js";
import type { Log } from "../../lib/log.js";
import type { Redact } from "../../lib/redaction.js";
import { httpUrlSchema } from "../../lib/schemas.js";
import type { ActionRecord } from "./action.js";
import type { ApprovalRecord } from "./approval.js";
import type { ModelReply, ModelRequest } from "./message.js";
import type { RunRecord } from "./run.js";
import type { Outcome } from "./tool.js";

/** What code would otherwise take from the process. It is handed in, so that a seed replays a failure. */
export interface Ambient {
  clock: Clock;
  /** In [0, 1). For jitter, never for secrets. */
  random(): number;
  /** The prefix is three lower-case letters, such as "run", "act", "apr" and "thr". */
  newId(prefix: string): string;
  log: Log;
  observers: Observer[];
  /** Hides the config's secrets. Every text that comes from a provider or a tool passes through it. */
  redact: Redact;
}

export type Environment = Record<string, string | undefined>;

/** Shorter values are placeholders such as "ollama" or "true", and hiding them would garble ordinary text. */
export const SHORTEST_SECRET = 8;

export const telemetrySchema = z.strictObject({
  traces_url: httpUrlSchema.optional().describe("Where spans go, as OTLP. Default: from the OTEL_ variables."),
  content: z
    .boolean()
    .default(false)
    .describe("Spans also carry messages, arguments, results and the text of errors. Known secrets stay hidden."),
  log_runs: z
    .boolean()
    .optional()
    .describe("Log each approval, uncertain action and end of a run. Default: true for a server."),
});
export type TelemetryConfig = z.output<typeof telemetrySchema>;

/** One try at one model. It has a reply, or else why there was none. */
export interface ModelCall {
  model: string;
  request: ModelRequest;
  startedAtMs: number;
  reply?: ModelReply;
  failure?: { status: number | null; cause: string };
}

/**
 * An observer is told what happened on this node, for traces, metrics and logs. It must change nothing, and never
 * throw.
 */
export interface Observer {
  onModelCall?(call: ModelCall): void;
  /** `action` is as the attempt leaves it. */
  onAttempt?(action: ActionRecord, outcome: Outcome["kind"]): void;
  onAsked?(approval: ApprovalRecord): void;
  onSettled?(approval: ApprovalRecord): void;
  onUncertain?(action: ActionRecord): void;
  onRunEnded?(run: RunRecord): void;
}
