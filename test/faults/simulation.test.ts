import { expect, test } from "vitest";
import { SUITE_SEEDS as SEEDS, simulate } from "./simulation.mjs";
import * as product from "./source.js";

/** A simulation that never gets to these proves little. */
const INTERESTING = [
  ...["fail", "lose ack", "lose notice", "lose lease", "die before", "die after"].map((fate) => `commit: ${fate}`),
  ...["read: fail", "crash at the effect", "stop with a write in flight", "warm runs: 0", "warm runs: 256"],
  ...["refuse", "drop", "mute", "straggle", "hang", "late"].map((fate) => `receiver: ${fate}`),
  ...["key", "check", "decision"].map((ground) => `sent again on a ${ground}`),
  ...["key spared a repeat", "check found it", "check did not find it", "success after abort"],
  ...["approval", "resolution", "target", "timer"].map((kind) => `waits on ${kind}`),
  ...["succeeded", "failed", "denied", "rejected", "expired", "cancelled", "answered", "abandoned"].map(
    (status) => `write ${status}`,
  ),
  ...["done", "cancelled", "superseded", "approval_expired"].map((end) => `agent run ${end}`),
  ...["tool run done", "tool run failed", "run forgotten", "in line on a thread", "edited write ran"],
  ...["dispatched after its run ended", "uncertain after its run ended", "model told of doubt"],
  ...["workflow", "roundtable", "code"].map((kind) => `${kind} run done`),
  ...["workflow", "code", "plugged", "helper, a child", "second, a child"].map((sender) => `write by ${sender}`),
  ...["sent on a raised budget", "agent run budget_exceeded", "waits on child"],
  ...["takeover", "woke with a lapsed lease", "stall before the effect", "gap in the notices", "nodes: 3"],
  ...["action.unsent", "approval.superseded", "refused: already_decided", "refused: conflict", "refused: rate_limited"],
  ...["one vote", "one grant", "a quorum's vote", "a quorum's grant"].map((ground) => `sent on ${ground}`),
  ...["removed", "made a viewer", "made a builder", "taken out of a group", "restored"].map((how) => `member ${how}`),
  ...["sent after a vote lapsed", "retried by a quorum", "refused: forbidden", "refused: unauthorized"],
  ...["followed a write that it depends on", "passed an independent write", "write skipped"],
  ...["a sub-agent followed a write", "a write followed a sub-agent", "parallel writes of a program"],
  ...[
    "approved repeat of a model",
    "approved repeat of a runner",
    "repeat of a repeatable tool",
    "repeat within a cell",
  ],
  ...["name", "namespace", "description", "schema"].map((changed) => `deploy: ${changed}`),
  ...[
    "approved again on a changed tool",
    "target in doubt, in another namespace",
    "target in doubt, spelled another way",
  ],
  ...["clock back, a keyed write cut off", "clock ahead, a write on its way", "action.clock_behind", "action.settling"],
  ...["before a request", "before the effect", "after the effect"].flatMap((step) =>
    ["dies", "stalls"].map((fate) => `guard: a caller ${fate} ${step}`),
  ),
  ...["plain", "keyed", "checked"].map((path) => `guard: a ${path} call was made again`),
  ...["a winning claim's reply was lost", "reconciled", "an edited call was made", "a report came late"].map(
    (state) => `guard: ${state}`,
  ),
  ...["outlasted an outage", "failed on a long outage", "failed on an outage, with nothing to lose"],
];

test(`the promise holds in ${SEEDS} seeded histories`, { timeout: 600_000 }, async () => {
  const seedsThatReach = new Map();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { failure, reached } = await simulate(product, seed);
    if (failure) expect.fail(failure);
    for (const state of reached) seedsThatReach.set(state, (seedsThatReach.get(state) ?? 0) + 1);
  }
  expect(INTERESTING.filter((state) => (seedsThatReach.get(state) ?? 0) < 3)).toEqual([]);
});

test("a seed replays exactly", async () => {
  let lines = 0;
  for (let seed = 1; seed <= 12; seed++) {
    const { trace } = await simulate(product, seed);
    lines += trace.length;
    expect((await simulate(product, seed)).trace).toEqual(trace);
  }
  expect(lines).toBeGreaterThan(1200);
});

test("a failure names its seed and how to replay it", async () => {
  // Tools that take a lost reply for a refusal break the promise.
  const believesEveryError = (input, options) => {
    const tools = input.tools?.map((tool) => (tool.side_effect ? tool : { ...tool, is_definite_error: () => true }));
    return product.checkConfig({ ...input, tools }, options);
  };
  const results = [];
  for (let seed = 1; seed <= 20 && !results.at(-1); seed++) {
    results.push((await simulate({ ...product, checkConfig: believesEveryError }, seed)).failure);
  }
  expect(results.at(-1)).toMatch(`npm run simulate -- 1 ${results.length}`);
});
