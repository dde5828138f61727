// Where spans go and in which of OTLP's three encodings, as the config and the OTEL_ variables say.
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Ambient, Environment } from "../core/model/ambient.js";

const EXPORT_MS = 5000;

const PACKAGES = {
  "http/json": () => import("@opentelemetry/exporter-trace-otlp-http"),
  "http/protobuf": () => import("@opentelemetry/exporter-trace-otlp-proto"),
  grpc: () => import("@opentelemetry/exporter-trace-otlp-grpc"),
};
type Protocol = keyof typeof PACKAGES;

/** Gives nothing if spans are off. */
export async function otlpExporter(
  configured: string | undefined,
  env: Environment,
  { log }: Ambient,
): Promise<SpanExporter | undefined> {
  const read = (name: string) => env[`OTEL_${name}`]?.trim() || undefined;
  const whole = configured ?? read("EXPORTER_OTLP_TRACES_ENDPOINT");
  const endpoint = whole ?? read("EXPORTER_OTLP_ENDPOINT");
  const isOff = read("SDK_DISABLED")?.toLowerCase() === "true" || read("TRACES_EXPORTER")?.toLowerCase() === "none";
  if (!endpoint || isOff) return undefined;

  const isUsable = (name: string | undefined): name is Protocol => {
    // An address with a path is not gRPC's, so that variable is meant for some other exporter of the app's.
    if (!name || (name === "grpc" && configured && new URL(configured).pathname !== "/")) return false;
    if (Object.hasOwn(PACKAGES, name)) return true;
    log.warn({ protocol: name }, "An OTEL_ variable names an unknown protocol. Use http/protobuf, http/json or grpc");
    return false;
  };
  const named = [read("EXPORTER_OTLP_TRACES_PROTOCOL"), read("EXPORTER_OTLP_PROTOCOL")];
  const protocol = named.map((name) => name?.toLowerCase()).find(isUsable) ?? "http/json";
  const url = whole || protocol === "grpc" ? endpoint : `${endpoint.replace(/\/$/, "")}/v1/traces`;
  return new (await PACKAGES[protocol]()).OTLPTraceExporter({ url, timeoutMillis: EXPORT_MS });
}
