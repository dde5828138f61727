import type { Ambient, Environment, Observer, TelemetryConfig } from "../core/model/ambient.js";
import type { ApprovalRecord, ApprovalStatus } from "../core/model/approval.js";
import { type FactType, isAbout } from "../core/model/fact.js";
import type { Notice } from "../core/model/reader.js";
import { isCarried } from "../core/policy/votes.js";
import type { Store } from "../core/store/store.js";
import { messageOf } from "../lib/errors.js";
import type { Metrics } from "./metrics.js";
import { otlpExporter } from "./otlp.js";

interface Options {
  config: TelemetryConfig;
  env: Environment;
  ambient: Ambient;
  store: Store;
  isServer: boolean;
}

/** Adds to `ambient.observers` whatever is switched on. Nothing else is loaded. */
export async function startTelemetry({ config, env, ambient, store, isServer }: Options) {
  const { observers } = ambient;
  const add = (observer: Observer) => observers.push(shielded(observer, ambient));
  store.watch((notice) => {
    if (notice.source === "own") for (const observer of observers) report(notice, observer);
  });
  if (config.log_runs ?? isServer) add(runLog(ambient));

  const exporter = await otlpExporter(config.traces_url, env, ambient);
  const spans = exporter && (await import("./spans.js")).createSpans(exporter, config, ambient);
  if (spans) add(spans.observer);

  let loading: Promise<Metrics> | undefined;
  /** A server counts from its start, and the library from the first call of this. */
  function metrics(): Promise<Metrics> {
    loading ??= import("./metrics.js").then(({ createMetrics }) => {
      const { observer, ...reader } = createMetrics(ambient.clock, store);
      add(observer);
      return reader;
    });
    return loading;
  }
  if (isServer) await metrics();
  // Closing sends the spans that are left.
  return { metrics, close: async () => spans?.close() };
}

/** Observers are called in the midst of commits and calls, where a throw would lose an outcome. */
function shielded(observer: Observer, { log, redact }: Ambient): Observer {
  const hooks = Object.entries(observer).map(([hook, hear]) => [
    hook,
    (...given: unknown[]) => {
      try {
        hear(...given);
      } catch (error) {
        // The log may be what threw.
        Promise.resolve({ hook, cause: redact(messageOf(error)) })
          .then((fields) => log.warn(fields, "Telemetry missed an event"))
          .catch(() => {});
      }
    },
  ]);
  return Object.fromEntries(hooks);
}

const ENDINGS: FactType[] = ["run.done", "run.failed", "run.cancelled"];

/** Each node reports its own commits, so that a thing is reported once. */
function report({ entries, runs, written }: Notice, observer: Observer): void {
  const ended = new Set<string>();
  for (const entry of entries) {
    if (!("seq" in entry)) continue;
    const { type, run_id, data } = entry;
    if (ENDINGS.includes(type)) ended.add(run_id);
    const action = type === "action.uncertain" && written?.action(data.id);
    if (action) observer.onUncertain?.(action);
    if (!isAbout(entry, "approval")) continue;
    const { id, status } = entry.data;
    const approval = written?.approval(id);
    if (approval && type === "approval.requested") observer.onAsked?.(approval);
    else if (approval && status && !wasApprovedBefore(approval, status)) observer.onSettled?.(approval);
  }
  for (const run of runs) if (ended.has(run.id)) observer.onRunEnded?.(run);
}

/** An approval that was given, and then found to be out of date, settles a second time. */
function wasApprovedBefore({ ballots }: ApprovalRecord, status: ApprovalStatus): boolean {
  return status === "superseded" && isCarried(ballots);
}

/** A line for what an operator may need to find again. It holds ids and names, and nothing that was said. */
function runLog({ log }: Ambient): Observer {
  return {
    onAsked({ id: approval_id, workspace_id, run_id, root_run_id, action_id, tool }) {
      log.info({ workspace_id, run_id, root_run_id, approval_id, action_id, tool }, "An approval was requested");
    },
    onSettled({ id: approval_id, workspace_id, run_id, root_run_id, status }) {
      log.info({ workspace_id, run_id, root_run_id, approval_id, status }, "An approval was settled");
    },
    onUncertain({ id: action_id, workspace_id, run_id, root_run_id, tool }) {
      log.warn({ workspace_id, run_id, root_run_id, action_id, tool }, "An action is uncertain");
    },
    onRunEnded({ id: run_id, workspace_id, root_run_id, kind, agent, status, error }) {
      const fields = { workspace_id, run_id, root_run_id, kind, agent, status, code: error?.code };
      log[status === "failed" ? "warn" : "info"](fields, "A run ended");
    },
  };
}
