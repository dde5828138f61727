// A seeded history of calls under a rule's limit, on nodes whose commits fail and which die at any moment. The sums are
// taken from what the receiver saw, and not from Onceover's counters.

import { ALL, idle, Life, turns, WORKSPACE } from "./life.mjs";
import { LEASE_MS, Network } from "./network.mjs";
import { World } from "./world.mjs";

const ACTS = 30;
const WINDOW_MS = 300_000;
const MOST_CENTS = 100;
const CUSTOMERS = ["ada", "bob"];
const FATES = { fail: 3, "lose ack": 3, "lose notice": 3, "lose lease": 3, "die before": 2, "die after": 2 };
const LIMIT = { sum: "args.cents / 100", per: "args.customer", seconds: WINDOW_MS / 1000, max: MOST_CENTS / 100 };

/** Gives what `simulate` gives. */
export async function simulateLimits(product, seed) {
  const history = new History(product, seed);
  await history.play().catch((error) => history.world.violate(error.stack));
  await history.close();
  const { violations, reached, trace } = history.world;
  const failure = violations.length > 0 && [`Seed ${seed} of limits failed:`, ...new Set(violations)].join("\n  ");
  return { failure, reached, trace, writes: history.made.size, processes: history.processes };
}

class History {
  up = [];
  processes = 0;
  /** The numbers of the calls that took effect. */
  made = new Set();
  /** By action, when the dispatch that stands as its first was stored. */
  sentAtMs = new Map();
  #calls = 0;

  constructor(product, seed) {
    const world = new World(product, seed);
    this.world = world;
    this.store = product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.nodes = world.pick([1, 3]);
    this.faultRate = world.pick([0, 0.05, 0.2]);
    this.network = this.nodes > 1 ? new Network(world, this.store) : undefined;
    this.store.watch(({ entries }) => {
      for (const { type, data, at } of entries) {
        if (type === "action.dispatched" && data.attempt_count === 1) this.sentAtMs.set(data.id, Date.parse(at));
        if (type === "action.unsent") world.reach("a dispatch was taken back");
      }
    });
  }

  async play() {
    const { world } = this;
    const acts = {
      race: () => this.#race(),
      resolve: () => this.#resolve(),
      wait: () => idle(this.up).then(() => world.clock.advance(world.pick([1, 300, LEASE_MS, WINDOW_MS / 3]))),
      crash: () => void world.pick(this.up).kill(),
    };
    await this.#replaceDead();
    for (let step = 0; step < ACTS; step++) {
      await acts[world.weighted({ race: 5, resolve: 2, wait: 4, crash: 1 })]();
      await (world.chance(0.5) ? idle(this.up) : turns(world.below(6)));
      await this.#replaceDead();
    }
    world.isStormy = false;
    for (let round = 0; round < 6; round++) {
      await idle(this.up);
      await this.#replaceDead();
      world.clock.advance(LEASE_MS);
    }
    await idle(this.up);
    await this.#check();
  }

  async close() {
    for (const life of this.up) life.kill();
    await turns(2);
    await this.store.close();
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

  #receive(life, { n }) {
    const { world } = this;
    const fate = world.weighted({ answer: 8, refuse: 3, "lose the reply": 2, "lose the call": 1, die: 1 });
    world.reach(`receiver: ${fate}`);
    if (fate === "refuse") throw new world.product.ToolError("Refused.");
    if (fate !== "lose the call") this.made.add(n);
    if (fate === "die") return life.kill();
    if (fate !== "answer") throw new Error("The line went dead.");
  }

  async #replaceDead() {
    const { world } = this;
    const next = () => (this.up.length < this.nodes ? this.up.length : this.up.findIndex(({ isDead }) => isDead));
    for (let place = next(); place >= 0; place = next()) {
      if (this.up[place]) world.reach("a node died");
      const node = this.network?.join();
      const commit = () =>
        life.api && world.isStormy && world.chance(this.faultRate) ? world.weighted(FATES) : undefined;
      const { clock, random } = world;
      const life = new Life(world.product, { store: node ?? this.store, clock, random, faults: { commit } });
      if (node) node.life = life;
      void life.died.then(() => node?.stopRenewing());
      this.up[place] = life;
      this.processes += 1;
      const tools = [{ name: "pay", execute: life.mortal((args) => this.#receive(life, args)) }];
      const policy = { rules: [{ tool: "pay", limit: LIMIT, then: "allow" }] };
      await Promise.race([life.start({ tools, policy }, world.pick([0, 256])), life.died]);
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
