import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { startChild } from "../child.mjs";
import { figure, median, medianAndRange, rotated, table, verdict } from "../report.mjs";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const NOTE = "A line of a note.\n".repeat(57);
const MOST_RATIO = 3;

export async function gateway({ folder, quick }) {
  const [rounds, calls] = quick ? [2, 100] : [7, 500];
  const path = join(folder, "note.txt");
  writeFileSync(path, NOTE);
  const upstream = startChild(new URL("gateway-upstream.mjs", import.meta.url));
  const url = await upstream.call("listen");
  const config = join(folder, "gateway.json");
  const mcp_servers = { notes: { url, trust_annotations: true } };
  writeFileSync(config, JSON.stringify({ mcp_servers, gateway: { tools: ["notes.*"] } }));
  const key = randomUUID();
  const args = [CLI, "serve", "--port", "0", "--json", "--config", config, "--data", join(folder, "gateway")];
  const server = spawn(process.execPath, args, { env: { ONCEOVER_API_KEY: key }, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(server, "exit");
  const sides = [];
  try {
    const [started] = await Promise.race([once(server.stdout, "data"), exited]);
    sides.push({ name: "Direct", url, tool: "read", times: [] });
    sides.push({
      name: "Through the gateway",
      url: `${JSON.parse(started).url}/mcp`,
      tool: "notes__read",
      key,
      times: [],
    });
    for (const side of [...sides, ...sides]) await meanMs(side, path, calls);
    for (let round = 0; round < rounds; round++) {
      for (const side of rotated(sides, round)) side.times.push(await meanMs(side, path, calls));
    }
  } finally {
    server.kill();
    await Promise.all([exited, upstream.stop()]);
  }
  const ratio = median(sides[1].times) / median(sides[0].times);
  return [
    "### A read through the MCP gateway",
    `Milliseconds to read a 1 KB file, one call at a time: the median of ${rounds} rounds of ${calls} (lowest–highest).`,
    table(
      ["Side", "Time"],
      sides.map(({ name, times }) => [name, medianAndRange(times, 2)]),
    ),
    table(
      ["Time", "Ratio", "Target", "Result"],
      [["Gateway ÷ direct", `${figure(ratio, 2)}×`, `at most ${MOST_RATIO}×`, verdict(ratio <= MOST_RATIO)]],
    ),
    "Both sides use the official client and one MCP server, over HTTP. The gateway's journal is on disk before it answers.",
  ].join("\n\n");
}

/** A new client each time, because each call leaves a listener on it. */
async function meanMs({ url, tool, key }, path, calls) {
  const client = new Client({ name: "bench", version: "1" });
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  const start = performance.now();
  for (let call = 0; call < calls; call++) {
    const { content } = await client.callTool({ name: tool, arguments: { path } });
    assert.equal(content[0].text, NOTE);
  }
  const elapsedMs = performance.now() - start;
  await client.close();
  return elapsedMs / calls;
}
