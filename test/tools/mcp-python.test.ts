import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { ALLOW_ALL } from "../gate/fixtures.js";
import { startOnceover } from "../support/onceover.js";
import { PYTHON } from "../support/python.js";
import { tempFolder } from "../support/temp.js";

const SCRIPT = fileURLToPath(new URL("../support/mcp_shop.py", import.meta.url));

async function shopOver(way: string, ledger: string) {
  const [command, args] = [String(PYTHON), [SCRIPT, ledger, way]];
  if (way === "stdio") return { command, args };
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { url: String(await once(child.stdout, "data")).trim() };
}

test.skipIf(!PYTHON).each([
  ["stdio", "stdio", "2025-11-25"],
  ["http", "http", "2025-11-25"],
  ["stateless", "http", "2026-07-28"],
  ["sse", "sse", "2025-11-25"],
])("a server of the Python SDK, over %s, lists, answers and asks", async (way, transport, protocol_version) => {
  const ledger = join(tempFolder(), "ledger");
  const app = await startOnceover({ mcp_servers: { shop: await shopOver(way, ledger) }, policy: ALLOW_ALL });
  expect(await app.mcpServers.test("shop")).toMatchObject({ ok: true, left_out: [], transport, protocol_version });

  const booking = { code: "B12", at: "2026-03-01T09:30:00", note: null };
  expect((await app.call("shop.book", booking)).output).toBe("Booked B12 at 09:30.");
  expect((await app.call("shop.sizes")).output).toEqual({ result: [38, 40] });

  const run = await app.call("shop.ship", { order: "o-1" });
  expect(await app.pending(run)).toMatchObject([{ kind: "question", answer_schema: { required: ["city"] } }]);
  const done = await app.decide(run, { decision: "respond", value: { city: "Oslo" } });
  expect([done.output, readFileSync(ledger, "utf8")]).toEqual([{ city: "Oslo", express: false }, "o-1\n"]);
});
