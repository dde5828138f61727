import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { createOnceover } from "../../dist/bundle/index.js";
import { figure, median, rotated, table } from "../report.mjs";

const FEW = 100;
const ROUNDS = 21;
const AT_ONCE = 20;

const LIMIT = { limit: { sum: "args.amount", seconds: 86_400, max: 1e9 } };
const RULES = {
  "A plain condition": { when: "args.amount > 0" },
  "A limit": LIMIT,
  "`seen`": { when: "seen('shop.look', {'n': args.n}).id == args.id" },
  "`source`": { when: "source(args.id) == 'tool:shop.look'" },
};

/** One guard session, in which each order is looked up and then paid. */
async function openShop(data) {
  const onceover = await createOnceover({ data, guarded_apps: { shop: {} } });
  let orders = 0;
  async function call(tool, args, result) {
    const claim_id = randomUUID();
    const start = performance.now();
    const { id, next } = await onceover.guard.propose({ app: "shop", session: "one", tool, args, claim_id });
    const ms = performance.now() - start;
    assert.equal(next, "execute");
    await onceover.guard.report(id, { claim_id, outcome: "succeeded", result });
    return ms;
  }
  const shop = {
    close: () => onceover.close(),
    use: (rule) => onceover.policy.set({ rules: [{ tool: "shop.pay", then: "allow", ...rule }] }),
    async pay() {
      const n = orders++;
      await call({ name: "look", side_effect: "read" }, { n }, { id: `order-${n}` });
      return call({ name: "pay" }, { n, id: `order-${n}`, amount: 1 }, "Paid.");
    },
    async fill(count) {
      await shop.use({ ...LIMIT, ...RULES["`seen`"] });
      while (orders < count) await Promise.all(Array.from({ length: AT_ONCE }, shop.pay));
      return shop;
    },
  };
  return shop;
}

export async function rules({ folder, quick }) {
  const many = quick ? 1000 : 100_000;
  const shops = [];
  for (const count of [FEW, many]) shops.push(await (await openShop(join(folder, `${count}`))).fill(count));
  const rows = [];
  for (const [name, rule] of Object.entries(RULES)) {
    const sides = shops.map((shop) => ({ shop, times: [] }));
    for (const { shop } of sides) await shop.use(rule);
    for (let round = 0; round < ROUNDS; round++) {
      for (const { shop, times } of rotated(sides, round)) times.push(await shop.pay());
    }
    const [early, late] = sides.map(({ times }) => median(times));
    rows.push([name, figure(early, 2), figure(late, 2), `${figure(late / early, 2)}×`]);
  }
  for (const shop of shops) await shop.close();
  return [
    "### Rules that remember",
    "The median time from a write's proposal until it is cleared to go, on SQLite. The earlier writes are all in the limit's window and in one guard session, each with a read before it. A process reads a session's history once, and that is not timed.",
    table(["A rule with", `After ${figure(FEW)} writes, ms`, `After ${figure(many)}, ms`, "Ratio"], rows),
  ].join("\n\n");
}
