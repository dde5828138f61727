import { createHash } from "node:crypto";
import { type Attributes, ROOT_CONTEXT, SpanKind, SpanStatusCode, TraceFlags, trace } from "@opentelemetry/api";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  RandomIdGenerator,
  type SpanExporter,
} from "@opentelemetry/sdk-trace-base";
import type { Ambient } from "../core/model/ambient.js";
import { messageOf } from "../lib/errors.js";
import { VERSION } from "../lib/package.js";

/** A span that is already over. */
interface Finished {
  /** Names the trace. */
  root_run_id: string;
  parent_run_id: string | null;
  /** For a run's own span. */
  run_id?: string;
  isClient?: boolean;
  startMs: number;
  endMs: number;
  attributes: Attributes;
  error?: { type: string; message?: string } | undefined;
}

/** Ids come from run ids, so a trace holds together across pauses, restarts and nodes with nothing stored. */
const idOf = (runId: string, digits: number) => createHash("sha256").update(runId).digest("hex").slice(0, digits);

/** A provider of our own, since only its id generator can choose a span's id. The app's global one is left alone. */
export function openExporter(exporter: SpanExporter, { log, redact }: Ambient) {
  const random = new RandomIdGenerator();
  let next: Finished | undefined;
  const warn = (error: unknown) => log.warn({ cause: redact(messageOf(error)) }, "Spans could not be exported");
  const reporting: SpanExporter = {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error) warn(result.error);
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "onceover", "service.version": VERSION }))
      .merge(detectResources({ detectors: [envDetector] })),
    idGenerator: {
      generateTraceId: () => idOf(next?.root_run_id ?? "", 32),
      generateSpanId: () => (next?.run_id ? idOf(`span ${next.run_id}`, 16) : random.generateSpanId()),
    },
    spanProcessors: [new BatchSpanProcessor(reporting)],
  });
  const tracer = provider.getTracer("onceover", VERSION);

  function send(name: string, span: Finished): void {
    const { root_run_id, parent_run_id, startMs, endMs, attributes, error } = span;
    next = span;
    const parent =
      parent_run_id === null
        ? ROOT_CONTEXT
        : trace.setSpanContext(ROOT_CONTEXT, {
            traceId: idOf(root_run_id, 32),
            spanId: idOf(`span ${parent_run_id}`, 16),
            traceFlags: TraceFlags.SAMPLED,
          });
    const kind = span.isClient ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const started = tracer.startSpan(name, { kind, attributes, startTime: new Date(startMs) }, parent);
    if (error)
      started.setAttribute("error.type", error.type).setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    started.end(new Date(endMs));
  }

  // A failure has already been logged.
  return { send, close: () => provider.shutdown().catch(() => {}) };
}
