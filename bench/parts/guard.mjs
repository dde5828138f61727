import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createGuard } from "../../dist/bundle/guard.js";
import { takeTurns } from "../race.mjs";
import { medianAndRange, table } from "../report.mjs";
import { serveOnceover } from "../servers/start.mjs";

export async function guard({ folder, quick }) {
  const [rounds, calls] = quick ? [2, 50] : [5, 200];
  const config = join(folder, "guard.json");
  writeFileSync(config, JSON.stringify({ policy: { write_policy: "allow_all" } }));
  const server = await serveOnceover(config, join(folder, "guard"));
  const sides = [
    { name: "With a key", options: (key) => ({ key }) },
    { name: "With a key, in a session", options: (key, session) => ({ key, session }) },
  ];
  try {
    for (const side of sides) await meanMs(server, side, calls);
    await takeTurns(sides, [calls], rounds, (side) => meanMs(server, side, calls));
  } finally {
    await server.stop();
  }
  return [
    "### An allowed guarded write",
    `Milliseconds that the guard adds to a write, one call at a time: the median of ${rounds} rounds of ${calls} (lowest–highest).`,
    table(
      ["Call", "Time"],
      sides.map(({ name, samples }) => [name, medianAndRange(samples[0], 2)]),
    ),
    "Each call is two requests over HTTP, to a server on SQLite. Its dispatch is on disk before it runs, and its result before it returns.",
  ].join("\n\n");
}

async function meanMs({ url, key }, { options }, calls) {
  let [requests, effects] = [0, 0];
  const counted = (...given) => {
    requests += 1;
    return fetch(...given);
  };
  const { tool } = createGuard({ url, api_key: key, app: "billing", fetch: counted });
  const refund = tool({ name: "refund", execute: () => ++effects });
  const session = crypto.randomUUID();
  const start = performance.now();
  for (let call = 0; call < calls; call++)
    await refund({ order: `${session}/${call}` }, options(`${session}/${call}`, session));
  const elapsedMs = performance.now() - start;
  assert.deepEqual([effects, requests], [calls, 2 * calls]);
  return elapsedMs / calls;
}
