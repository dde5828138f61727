// A seeded history of calls under a rule's limit, on nodes whose commits fail and which die at any moment. The sums are
// taken from what the receiver saw, and not from Onceover's counters.

import { ALL, idle } from "./life.mjs";
import { Storm } from "./storm.mjs";

const WINDOW_MS = 300_000;
const MOST_CENTS = 100;
const CUSTOMERS = ["ada", "bob"];
const LIMIT = { sum: "args.cents / 100", per: "args.customer", seconds: WINDOW_MS / 1000, max: MOST_CENTS / 100 };

/** Gives what `simulate` gives. */
export const simulateLimits = (product, seed) => new History(product, seed).run("limits");

class History extends Storm {
  /** By action, when the dispatch that stands as its first was stored. */
  sentAtMs = new Map();
  #calls = 0;

  constructor(product, seed) {
    super(product, seed);
    const { world } = this;
    this.store.watch(({ entries }) => {
      for (const { type, data, at } of entries) {
        if (type === "action.dispatched" && data.attempt_count === 1) this.sentAtMs.set(data.id, Date.parse(at));
        if (type === "action.unsent") world.reach("a dispatch was taken back");
      }
    });
  }

  async play() {
    await this.rage(WINDOW_MS / 3, { race: [5, () => this.#race()], resolve: [2, () => this.#resolve()] });
    await this.calm(6);
    await this.#check();
  }

  configOf(life) {
    const tools = [
      { name: "pay", execute: life.mortal((args) => this.receive(life, () => void this.made.add(args.n))) },
    ];
    return { tools, policy: { rules: [{ tool: "pay", limit: LIMIT, then: "allow" }] } };
  }

  #race() {
    const { world } = this;
    for (let left = 1 + world.below(5); left > 0; left--) {
      const args = { n: this.#calls++, customer: world.pick(CUSTOMERS), cents: world.pick([10, 20, 30, 49]) };
      void world
        .pick(this.up)
        .api.runs.create({ tool: "pay", args })
        .catch(() => {});
    }
  }

  async #resolve() {
    const { world } = this;
    for (const { id, attempt_count } of await this.reader.actions({ status: "uncertain" }, ALL)) {
      const outcome = world.pick(["happened", "retry", "abandon"]);
      world.reach(`resolved: ${outcome}`);
      void world
        .pick(this.up)
        .api.actions.resolve(id, { outcome, attempt: attempt_count })
        .catch(() => {});
    }
  }

  async #check() {
    const { world } = this;
    const actions = await this.reader.actions({}, ALL);
    for (const customer of CUSTOMERS) {
      const own = actions.filter(({ args }) => args.customer === customer);
      const centsOf = (some, endMs) =>
        some
          .filter(({ id }) => this.sentAtMs.get(id) <= endMs && this.sentAtMs.get(id) > endMs - WINDOW_MS)
          .reduce((sum, { args }) => sum + args.cents, 0);
      const made = own.filter(({ args }) => this.made.has(args.n));
      for (const { id } of made) {
        const cents = centsOf(made, this.sentAtMs.get(id));
        world.require(cents <= MOST_CENTS, `${customer} was paid ${cents} cents in one window, past the limit`);
        if (cents === MOST_CENTS) world.reach("a window was filled");
      }
      const kept = own.filter((one) => made.includes(one) || one.in_doubt || one.status === "succeeded");
      const [used, expected] = [await this.#used(customer), centsOf(kept, world.clock.now()) / 100];
      world.require(used === expected, `the total of ${customer} is ${used}, and ${expected} may have been paid`);
    }
    if (actions.some(({ status, version }) => status === "pending" && version > 0))
      world.reach("lost a race, and asked");
    const isBroken = ({ status, attempt_count }) => status === "ready" || (status === "failed" && attempt_count === 0);
    world.require(!actions.some(isBroken), "a call was neither sent nor asked about");
  }

  /** What the card of a call that cannot fit says is used. */
  async #used(customer) {
    const { id } = await this.up[0].api.runs.create({ tool: "pay", args: { n: -1, customer, cents: 2 * MOST_CENTS } });
    await idle(this.up);
    const [approval] = await this.reader.approvals({ under: { id, root_run_id: id } }, ALL);
    return approval.limits[0].used;
  }
}
