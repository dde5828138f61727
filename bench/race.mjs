import { startChild } from "./child.mjs";
import { figure, median, medianAndRange, range, rotated, table, verdict } from "./report.mjs";

/** Gives each side its rates of approval cycles under each load. Each has a process, and they take turns. */
export async function race(given, loads, rounds) {
  const sides = given.map((side) => ({
    ...side,
    child: startChild(new URL("parts/cycle-side.mjs", import.meta.url)),
    rates: loads.map(() => []),
  }));
  try {
    for (const { child, options } of sides) {
      await child.call("open", options);
      for (const load of loads) await child.call("cyclesPerSecond", load);
    }
    for (let round = 0; round < rounds; round++) {
      for (const [index, load] of loads.entries()) {
        for (const side of rotated(sides, round))
          side.rates[index].push(await side.child.call("cyclesPerSecond", load));
      }
    }
    for (const side of sides) {
      if (side.options.folder) side.durability = await side.child.call("durability");
      side.cycles = await side.child.call("close");
    }
  } finally {
    await Promise.all(sides.map(({ child }) => child.stop()));
  }
  return sides;
}

export function ratesTable(sides, loads) {
  return table(
    ["Side", ...loads.map(({ concurrency }) => `${concurrency} at once`), "Effects checked"],
    sides.map(({ name, rates, cycles }) => [name, ...rates.map((values) => medianAndRange(values)), figure(cycles)]),
  );
}

/** The cells for a ratio of medians: the ratio, its range by round, the target and the result. */
export function ratioCells(ours, theirs, target) {
  const ratio = median(ours) / median(theirs);
  const byRound = ours.map((rate, round) => rate / theirs[round]);
  return [`${figure(ratio, 2)}×`, range(byRound, 2), `at least ${target}×`, verdict(ratio >= target)];
}
