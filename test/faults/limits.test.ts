import { expect, test } from "vitest";
import { simulateLimits } from "./limits.mjs";
import * as product from "./source.js";

const SEEDS = 30;
const INTERESTING = [
  ...["a window was filled", "lost a race, and asked", "a dispatch was taken back", "a node died", "takeover"],
  ...["refuse", "lose the reply", "lose the call", "die"].map((fate) => `receiver: ${fate}`),
  ...["happened", "retry", "abandon"].map((outcome) => `resolved: ${outcome}`),
];

test(`a limit holds through crashes in ${SEEDS} seeded histories`, { timeout: 300_000 }, async () => {
  const all = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { failure, reached } = await simulateLimits(product, seed);
    if (failure) expect.fail(failure);
    for (const state of reached) all.add(state);
  }
  expect(INTERESTING.filter((state) => !all.has(state))).toEqual([]);
});
