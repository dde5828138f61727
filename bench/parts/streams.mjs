import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { SYSTEMS, withStores } from "../field.mjs";
import { figure, megabytes, table } from "../report.mjs";
import { withServers } from "../servers/start.mjs";
import { ANSWER, newJob, repeat } from "../work.mjs";

const PATIENCE_MS = 120_000;

async function holdStreams({ name, client, ledger, signal, residentBytes }, count) {
  await client.greet();
  const bytesBefore = residentBytes();
  const replies = [];
  const startedAt = performance.now();
  await repeat({ count, concurrency: 64 }, async () => replies.push((await client.stream(newJob(0))).text()));
  const giveUpAt = performance.now() + PATIENCE_MS;
  while (ledger.subjectsOf("held").length < count) {
    assert.ok(performance.now() < giveUpAt, `not every run of ${name} reached the model`);
    await setTimeout(20);
  }
  const openAt = performance.now();
  const bytesOpen = residentBytes();
  signal("SIGUSR2");
  for (const text of await Promise.all(replies))
    assert.ok(text.includes(ANSWER), `${name} streamed no answer: ${text}`);
  const seconds = [openAt - startedAt, performance.now() - openAt].map((ms) => figure(ms / 1000, 2));
  assert.equal(ledger.subjectsOf("held").length, count, `${name} called the model again`);
  return [name, ...seconds, megabytes(bytesOpen - bytesBefore), megabytes(bytesOpen)];
}

export async function streams({ folder, quick }) {
  const count = quick ? 50 : 1000;
  const rows = [];
  const entrants = SYSTEMS.map((side) => ({ ...side, holdsModel: true }));
  await withStores(entrants, folder, async (sides) => {
    for (const side of sides) rows.push(await withServers([side], ([server]) => holdStreams(server, count)));
  });
  return [
    `### ${figure(count)} open streams`,
    "Each stream is a run whose model waits until all are open, and then answers. Measured once, on a new server.",
    table(["Side", "Seconds to open all", "Seconds to answer all", "Resident MB added", "Resident MB in all"], rows),
  ].join("\n\n");
}
