import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createClient } from "../../dist/client.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const ROUNDS = 4;
/** Long enough for the pool to fill again, so that only the spinning cell is at work. */
const SETTLE_MS = 1500;

/** The time that a real server takes to give a run over HTTP, in alternate rounds with and without a spinning cell. */
export async function repliesWhileSpinning(cwd, count) {
  mkdirSync(cwd);
  writeFileSync(join(cwd, "onceover.config.json"), '{"limits": {"cell_compute_seconds": 600}}');
  const server = spawn(process.execPath, [CLI, "serve", "--port", "0", "--json"], { cwd, stdio: "pipe" });
  try {
    const { url, key_file } = JSON.parse((await once(server.stdout, "data"))[0]);
    const api = createClient({ url, api_key: process.env.ONCEOVER_API_KEY ?? readFileSync(key_file, "utf8").trim() });
    const { id } = await api.runs.create({ code: "text(1)", wait: 60 });
    async function sample() {
      await sleep(SETTLE_MS);
      const times = [];
      while (times.length < count / ROUNDS) {
        const start = performance.now();
        await api.runs.get(id);
        times.push(performance.now() - start);
      }
      return times;
    }
    await sample();
    const [idle, spinning] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      idle.push(...(await sample()));
      const cell = await api.runs.create({ code: "for (;;);" });
      spinning.push(...(await sample()));
      assert.equal((await api.runs.get(cell.id)).status, "running");
      await api.runs.cancel(cell.id);
    }
    return { idle, spinning };
  } finally {
    server.kill();
  }
}
