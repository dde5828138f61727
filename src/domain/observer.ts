import { z } from "zod";
import type { ActionRecord } from "./action.js";
import type { ApprovalRecord } from "./approval.js";
import type { ModelReply, ModelRequest } from "./model.js";
import type { RunRecord } from "./run.js";
import type { Outcome } from "./tool.js";

export const telemetrySchema = z.strictObject({
  /** Default: from OTEL_EXPORTER_OTLP_TRACES_ENDPOINT or OTEL_EXPORTER_OTLP_ENDPOINT. With none, there are no spans. */
  traces_url: z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" }).optional(),
  /** Spans also carry messages, arguments, results and the text of errors. */
  content: z.boolean().default(false),
  /** Default: true for a server, and false for the library. */
  log_runs: z.boolean().optional(),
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

/** Is told what happened on this node, for traces, metrics and logs. It changes nothing, and never throws. */
export interface Observer {
  onModelCall?(call: ModelCall): void;
  /** `action` is as the attempt leaves it. */
  onAttempt?(action: ActionRecord, outcome: Outcome["kind"]): void;
  onAsked?(approval: ApprovalRecord): void;
  onSettled?(approval: ApprovalRecord): void;
  onUncertain?(action: ActionRecord): void;
  onRunEnded?(run: RunRecord): void;
}
