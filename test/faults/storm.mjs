// The frame of a small seeded history: one node or three, whose commits fail and which die at any moment, and a receiver
// that refuses calls and loses them. A history adds `configOf(life)` and `play()`.

import { idle, Life, turns, WORKSPACE } from "./life.mjs";
import { LEASE_MS, Network } from "./network.mjs";
import { World } from "./world.mjs";

const ACTS = 30;
const FATES = { fail: 3, "lose ack": 3, "lose notice": 3, "lose lease": 3, "die before": 2, "die after": 2 };

export class Storm {
  up = [];
  processes = 0;
  /** What names each call that took effect. */
  made = new Set();
  receiverFates = { answer: 8, refuse: 3, "lose the reply": 2, "lose the call": 1, die: 1 };

  constructor(product, seed) {
    const world = new World(product, seed);
    Object.assign(this, { world, seed });
    this.store = product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.nodes = world.pick([1, 3]);
    this.faultRate = world.pick([0, 0.05, 0.2]);
    this.network = this.nodes > 1 ? new Network(world, this.store) : undefined;
  }

  /** Gives what `simulate` gives. */
  async run(name) {
    await this.play().catch((error) => this.world.violate(error.stack));
    for (const life of this.up) life.kill();
    await turns(2);
    await this.store.close();
    const { violations, reached, trace } = this.world;
    const failure =
      violations.length > 0 && [`Seed ${this.seed} of ${name} failed:`, ...new Set(violations)].join("\n  ");
    return { failure, reached, trace, writes: this.made.size, processes: this.processes };
  }

  /** Plays acts at random, with waits and crashes among them. Each of `own` is a weight and a function. */
  async rage(longestWaitMs, own) {
    const { world } = this;
    const acts = {
      ...own,
      wait: [4, () => idle(this.up).then(() => world.clock.advance(world.pick([1, 300, LEASE_MS, longestWaitMs])))],
      crash: [1, () => void world.pick(this.up).kill()],
    };
    const weights = Object.fromEntries(Object.entries(acts).map(([name, [weight]]) => [name, weight]));
    await this.#replaceDead();
    for (let step = 0; step < ACTS; step++) {
      await acts[world.weighted(weights)][1]();
      await (world.chance(0.5) ? idle(this.up) : turns(world.below(6)));
      await this.#replaceDead();
    }
    world.isStormy = false;
  }

  /** Lets that many leases pass, with nothing failing but the receiver. */
  async calm(rounds) {
    for (let round = 0; round < rounds; round++) {
      await idle(this.up);
      await this.#replaceDead();
      this.world.clock.advance(LEASE_MS);
    }
    await idle(this.up);
  }

  /** Meets a call with one of the receiver's fates. `effect` makes it, and gives its result. */
  receive(life, effect) {
    const { world } = this;
    const fate = world.weighted(this.receiverFates);
    world.reach(`receiver: ${fate}`);
    if (fate === "refuse") throw new world.product.ToolError("Refused.");
    const result = fate === "lose the call" ? undefined : effect();
    if (fate === "die") return life.kill();
    if (fate !== "answer") throw new Error("The line went dead.");
    return result;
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
      await Promise.race([life.start(this.configOf(life), world.pick([0, 256])), life.died]);
    }
  }
}
