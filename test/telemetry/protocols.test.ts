import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { desk, startOnceover } from "../support/onceover.js";

const [JSON_TYPE, PROTOBUF, GRPC] = ["application/json", "application/x-protobuf", "application/grpc"];

test.each([
  [{}, JSON_TYPE],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" }, JSON_TYPE],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" }, PROTOBUF],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc", OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: " HTTP/Protobuf" }, PROTOBUF],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc", OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "" }, GRPC],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "thrift" }, JSON_TYPE],
])("with %j, spans go as %s", async (variables, type) => {
  const got = [];
  const server = (type === GRPC ? createHttp2Server : createServer)(async (request, response) => {
    got.push({ path: request.url, type: request.headers["content-type"], body: await buffer(request) });
    response.setHeader("content-type", type);
    if (type === GRPC) response.addTrailers({ "grpc-status": "0" });
    response.end({ [JSON_TYPE]: "{}", [PROTOBUF]: "", [GRPC]: Buffer.alloc(5) }[type]);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const env = { ...variables, OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}/` };
  const onceover = await startOnceover(desk([], ["Hello."]), { env });
  const run = await onceover.ask();
  await onceover.close();

  const path = type === GRPC ? "/opentelemetry.proto.collector.trace.v1.TraceService/Export" : "/v1/traces";
  expect(got).toMatchObject([{ path, type }]);
  // In protobuf, a span's first field is the 16 bytes of its trace's id.
  const id = createHash("sha256").update(run.id).digest("hex").slice(0, 32);
  expect(got[0].body.includes(type === JSON_TYPE ? id : Buffer.from(`0a10${id}`, "hex"))).toBe(true);
  const isUnknown = variables.OTEL_EXPORTER_OTLP_PROTOCOL === "thrift";
  expect(onceover.logged).toMatchObject(isUnknown ? [{ message: expect.stringContaining("unknown protocol") }] : []);
});
