import type { Attributes } from "@opentelemetry/api";
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Ambient, ModelCall, Observer, TelemetryConfig } from "../core/model/ambient.js";
import type { RunRecord } from "../core/model/run.js";
import { stringifyJson } from "../lib/json.js";
import type { ErrorInfo } from "../lib/schemas.js";
import { openExporter } from "./exporter.js";
import { conventionalMessage, providerName, splitModel } from "./gen-ai.js";

/** Spans on OpenTelemetry's conventions for generative AI. Each is sent once it is over. */
export function createSpans(
  exporter: SpanExporter,
  config: TelemetryConfig,
  ambient: Ambient,
): { observer: Observer; close(): Promise<void> } {
  const { send, close } = openExporter(exporter, ambient);
  const { clock, redact } = ambient;
  const content = (value: () => unknown) => (config.content ? redact(stringifyJson(value())) : undefined);
  const errorOf = (error: ErrorInfo | null | undefined) =>
    error ? { type: error.code, message: config.content ? redact(error.message) : undefined } : undefined;
  const under = ({ run_id, root_run_id }: { run_id: string; root_run_id: string }) => ({
    root_run_id,
    parent_run_id: run_id,
  });

  function onModelCall({ model: name, request, startedAtMs, reply, failure }: ModelCall): void {
    const { run, messages, params } = request;
    const [provider, model] = splitModel(name);
    const finish_reason = reply?.message.tool_calls?.length ? "tool_call" : "stop";
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": providerName(provider),
      "gen_ai.conversation.id": run.thread_id ?? undefined,
      "gen_ai.request.model": model,
      "gen_ai.request.temperature": params.temperature,
      "gen_ai.request.top_p": params.top_p,
      "gen_ai.request.max_tokens": params.max_output_tokens,
      "gen_ai.usage.input_tokens": reply?.input_tokens,
      "gen_ai.usage.output_tokens": reply?.output_tokens,
      "gen_ai.input.messages": content(() => messages.map(conventionalMessage)),
      "gen_ai.output.messages": reply && content(() => [{ finish_reason, ...conventionalMessage(reply.message) }]),
      "onceover.run.id": run.id,
    };
    const error = errorOf(failure && { code: String(failure.status ?? "model_error"), message: failure.cause });
    const place = { root_run_id: run.root_run_id, parent_run_id: run.id };
    send(`chat ${model}`, { isClient: true, startMs: startedAtMs, endMs: clock.now(), attributes, error, ...place });
  }

  const observer: Observer = {
    onModelCall,
    onAttempt(action, outcome) {
      const attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": action.tool,
        "gen_ai.tool.call.id": action.tool_call_id ?? undefined,
        "gen_ai.tool.call.arguments": content(() => action.args),
        "gen_ai.tool.call.result": outcome === "succeeded" ? content(() => action.result) : undefined,
        "onceover.run.id": action.run_id,
        "onceover.action.id": action.id,
        "onceover.action.side_effect": action.side_effect,
        "onceover.action.attempt": action.attempt_count,
        "onceover.action.outcome": outcome,
        "onceover.rule.id": action.authorized_by?.rule_id,
        "onceover.approval.id": action.authorized_by?.approval_id ?? undefined,
      };
      const times = { startMs: Date.parse(action.sent_at ?? ""), endMs: clock.now() };
      send(`execute_tool ${action.tool}`, { attributes, error: errorOf(action.error), ...times, ...under(action) });
    },
    onSettled(approval) {
      const attributes = {
        "onceover.run.id": approval.run_id,
        "onceover.action.id": approval.action_id ?? undefined,
        "onceover.approval.id": approval.id,
        "onceover.approval.status": approval.status,
      };
      const times = { startMs: Date.parse(approval.created_at), endMs: Date.parse(approval.settled_at ?? "") };
      send(approval.tool ? `approval ${approval.tool}` : "question", { attributes, ...times, ...under(approval) });
    },
    onRunEnded(run) {
      const [name, conventional] = operationOf(run);
      send(name, {
        run_id: run.id,
        root_run_id: run.root_run_id,
        parent_run_id: run.parent_id,
        startMs: Date.parse(run.created_at),
        endMs: Date.parse(run.updated_at),
        error: run.status === "failed" ? errorOf(run.error) : undefined,
        attributes: {
          "gen_ai.conversation.id": run.thread_id ?? undefined,
          "onceover.workspace.id": run.workspace_id,
          "onceover.run.id": run.id,
          "onceover.run.kind": run.kind,
          "onceover.run.status": run.status,
          ...conventional,
        },
      });
    },
  };
  return { observer, close };
}

function operationOf({ kind, agent, tool, workflow_id, roundtable_id }: RunRecord): [name: string, Attributes] {
  if (kind === "agent") {
    const names = { "gen_ai.provider.name": "onceover", "gen_ai.agent.name": agent ?? undefined };
    return [`invoke_agent ${agent}`, { "gen_ai.operation.name": "invoke_agent", ...names }];
  }
  const workflow = workflow_id ?? roundtable_id;
  if (!workflow) return [`run ${tool ?? kind}`, {}];
  return [
    `invoke_workflow ${workflow}`,
    { "gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": workflow },
  ];
}
