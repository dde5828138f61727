import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "../../dist/bundle/client.js";
import { serveOnceover } from "../servers/start.mjs";

const ROUNDS = 4;
/** Long enough for the pool to fill again, so that only the spinning cell is at work. */
const SETTLE_MS = 1500;

/** The time that a real server takes to give a run over HTTP, in alternate rounds with and without a spinning cell. */
export async function repliesWhileSpinning(folder, count) {
  mkdirSync(folder);
  const config = join(folder, "onceover.config.json");
  writeFileSync(config, '{"limits": {"cell_compute_seconds": 600}}');
  const server = await serveOnceover(config, join(folder, "data"));
  try {
    const api = createClient({ url: server.url, api_key: server.key });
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
    await server.stop();
  }
}
