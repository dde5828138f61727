import { SYSTEMS, withStores } from "../field.mjs";
import { takeTurns } from "../race.mjs";
import { figure, medianAndRange, table } from "../report.mjs";
import { withServers } from "../servers/start.mjs";
import { repeat, runWithApprovals } from "../work.mjs";

async function cyclesPerSecond(server, load) {
  let cycles = 0;
  const elapsedMs = await repeat(load, () => runWithApprovals(server.client, server.ledger, 1).then(() => cycles++));
  server.effects = (server.effects ?? 0) + cycles;
  server.ledger.check(server.effects);
  return (cycles / elapsedMs) * 1000;
}

export async function http({ folder, quick }) {
  const [rounds, seconds] = quick ? [1, 0.2] : [5, 1];
  const loads = [1, 64].map((concurrency) => ({ concurrency, seconds }));
  async function measure(servers) {
    await takeTurns(servers, loads, rounds, cyclesPerSecond);
    return servers.map(({ name, kind, samples, effects }) => [
      name,
      kind,
      ...samples.map((rates) => medianAndRange(rates)),
      figure(effects),
    ]);
  }
  return [
    "### Approval cycle over HTTP",
    `Cycles a second: the median of ${rounds} rounds (lowest–highest).`,
    table(
      ["Side", "Server", "1 at once", "64 at once", "Effects checked"],
      await withStores(SYSTEMS, folder, (sides) => withServers(sides, measure)),
    ),
  ].join("\n\n");
}
