import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { rotated } from "../report.mjs";
import { open } from "../sides/onceover.mjs";
import { Receiver, repeat, runUnattended, runWithApprovals } from "../work.mjs";

/** Opens an instance for `use`, which gets a function that times a batch of runs, per run. */
async function withInstance(folder, tool, use) {
  const receiver = new Receiver();
  const side = await open({ folder, receiver, tool, maxSteps: 250 });
  const run = tool === "read" ? runUnattended : runWithApprovals;
  let effects = 0;
  await use(async ({ steps, count }) => {
    effects += steps * count;
    return (await repeat({ count }, () => run(side, receiver, steps))) / count;
  });
  await side.close();
  receiver.check(effects);
}

/** Closing has folded the write-ahead log into the database, so the files' size is what is stored. */
async function bytesAfter(batch, folder, tool) {
  await withInstance(folder, tool, (runBatch) => runBatch(batch));
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}

/** For each batch: the milliseconds a run took in each round, and the bytes a run added. */
export async function sample({ folder, tool, batches, rounds }) {
  const samples = batches.map((batch) => ({ ...batch, times: [] }));
  // This also warms the code up for the timed rounds.
  for (const batch of samples) {
    const own = join(folder, `bytes-${batch.steps}`);
    // The first runs pay for the schema, and fill the pages that empty tables already have.
    const before = await bytesAfter({ steps: 5, count: 20 }, own, tool);
    batch.bytes = ((await bytesAfter(batch, own, tool)) - before) / batch.count;
  }
  await withInstance(join(folder, "time"), tool, async (runBatch) => {
    await runBatch({ steps: 5, count: 20 });
    for (let round = 0; round < rounds; round++) {
      for (const batch of rotated(samples, round)) batch.times.push(await runBatch(batch));
    }
  });
  return samples;
}
