import { checkEnd, checkHistory, checkRows, checkWaits } from "./checks.mjs";
import { ALL, Life, turns, WORKSPACE } from "./life.mjs";
import { ASKS_OVER, DENIES_OVER, People } from "./people.mjs";
import { Receiver } from "./receiver.mjs";
import { World } from "./world.mjs";

const STEPS = 70;
const MOST_ROUNDS_TO_FINISH = 100;
const DAY_SECONDS = 86_400;
/** Every timer but an approval's expiry is shorter. */
const SHORT_MS = 75_000;
const RULES = [
  { when: `args.amount > ${ASKS_OVER}`, then: "ask" },
  { when: `args.amount > ${DENIES_OVER}`, then: "deny" },
];

/** Plays one seed's history and checks it. The same seed gives the same trace. */
export async function simulate(product, seed) {
  // The first condition loads its library, which takes real time. A history must not depend on that.
  await product.checkConfig({ policy: { rules: RULES } }, { env: {} });
  const simulation = new Simulation(product, seed);
  const { world } = simulation;
  await simulation.play().catch((error) => world.violate(error.stack));
  await simulation.close();
  const { violations, reached, trace } = world;
  const replay = `Replay it, with its trace: npm run simulate -- 1 ${seed}`;
  const failure = violations.length > 0 && [`Seed ${seed} failed:`, ...new Set(violations), replay].join("\n  ");
  return { failure, reached, trace };
}

class Simulation {
  lives = [];
  /** Every result that a model was shown. */
  told = new Set();
  #outageEndsAtMs = 0;

  constructor(product, seed) {
    const world = new World(product, seed);
    this.world = world;
    this.store = product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.receiver = new Receiver(world);
    this.people = new People(world, this.receiver, this.reader, () => this.life);
    this.faultRate = world.pick([0, 0.02, 0.05, 0.15]);
    this.lagRate = world.pick([0, 0.05, 0.2]);
    this.onExpiry = world.pick(["cancel", "reject"]);
    this.store.watch(({ entries }) => {
      for (const { run_id, type, key = "" } of entries) if (type) world.note("fact", run_id, type, key);
    });
  }

  get life() {
    return this.lives.at(-1);
  }

  async play() {
    const { world, people } = this;
    await this.#boot();
    for (let step = 0; step < STEPS && world.violations.length === 0; step++) {
      await this.#act();
      // Often the next act comes while the engine is still in the middle of this one.
      await (world.chance(0.5) ? this.life.idle() : turns(world.below(4)));
      if (this.life.isDead) await this.#boot();
      if (step % 5 === 0) await checkRows(this);
    }
    world.isStormy = false;
    for (let round = 0; round < MOST_ROUNDS_TO_FINISH && world.violations.length === 0; round++) {
      await this.#calm();
      if ((await this.reader.runs({}, ALL)).every(({ open_count, phase }) => phase === "closed" && !open_count)) break;
      await people.decide(ALL.limit);
      await people.resolve(ALL.limit);
    }
    if (world.violations.length === 0) await checkEnd(this, this.life.api);
  }

  async close() {
    this.life.kill();
    await turns(1);
    await this.store.close();
  }

  async #act() {
    const { world, people } = this;
    const acts = {
      start: [10, () => people.start()],
      decide: [14, () => people.decide(1 + world.below(3))],
      resolve: [8, () => people.resolve(2)],
      cancel: [2, () => people.cancel()],
      tick: [16, () => this.#fireNextTimer()],
      jump: [5, () => world.clock.advance(world.pick([100, 2000, 15_000, 118_000]))],
      days: [1, () => world.chance(0.5) && world.clock.advance(DAY_SECONDS * 1000)],
      rate: [3, () => world.rate++],
      outage: [1, () => (this.#outageEndsAtMs = world.clock.now() + world.below(20_000))],
      crash: [1, () => void this.life.kill()],
      stop: [1, () => this.#stop()],
    };
    const name = world.weighted(Object.fromEntries(Object.entries(acts).map(([act, [weight]]) => [act, weight])));
    world.note("act", name);
    await acts[name][1]();
  }

  #fireNextTimer() {
    const { clock } = this.world;
    const ms = (clock.nextTimerAt() ?? Number.POSITIVE_INFINITY) - clock.now();
    if (ms <= SHORT_MS) clock.advance(Math.max(ms, 0));
    return ms <= SHORT_MS;
  }

  /** Lets time pass until the work is done, or the process dies. */
  async #see(work) {
    const { life } = this;
    let isOver = false;
    Promise.race([work, life.died]).then(() => (isOver = true));
    for (await life.idle(); !isOver; await life.idle()) {
      if (!this.#fireNextTimer()) throw new Error("A start or a stop hangs.");
    }
  }

  async #calm() {
    for (let timers = 0; timers === 0 || this.#fireNextTimer(); timers++) {
      if (timers === 2000) throw new Error("The engine never stops setting timers.");
      await this.life.idle();
      if (this.life.isDead) await this.#boot();
    }
    await checkRows(this);
    await checkWaits(this, this.life.api);
  }

  async #stop() {
    const { life } = this;
    if (this.receiver.requests.some(({ isAwaited }) => isAwaited)) this.world.reach("stop with a write in flight");
    await this.#see(life.api.close());
    life.hasStopped = !life.isDead;
    life.kill();
  }

  async #boot() {
    const { world, store } = this;
    do {
      if (this.life) {
        this.life.crashed = !this.life.hasStopped;
        await turns(1);
      }
      const life = new Life(world.product, { store, clock: world.clock, random: world.random, faults: this.#faults() });
      this.lives.push(life);
      void life.died.then(() => this.receiver.senderDied(life));
      const warmRuns = world.pick([0, 1, 256]);
      world.note("boot", warmRuns);
      world.reach(`warm runs: ${warmRuns}`);
      await this.#see(life.start(this.#config(life), warmRuns));
    } while (this.life.isDead);
  }

  #faults() {
    const { world } = this;
    const strikes = (rate) => world.isStormy && world.chance(rate);
    const tell = (what, fate) => {
      world.note(what, fate);
      world.reach(`${what}: ${fate}`);
      return fate;
    };
    const fates = { fail: 3, "lose ack": 3, "lose notice": 4, "lose lease": 3, "die before": 1, "die after": 1 };
    return {
      commit: () => {
        if (world.isStormy && world.clock.now() < this.#outageEndsAtMs) return tell("commit", "fail");
        return strikes(this.faultRate) ? tell("commit", world.weighted(fates)) : undefined;
      },
      read: () => (strikes(this.faultRate / 4) ? tell("read", "fail") : undefined),
      lag: () => strikes(this.lagRate) && (world.chance(0.1) ? world.sleep(world.below(3000)) : turns(1)),
    };
  }

  #config(life) {
    const tools = this.receiver.tools(life);
    return {
      providers: { plan: { type: "scripted", script: life.mortal((messages) => this.#followPlan(messages)) } },
      tools,
      agents: { desk: { model: "plan:model", tools: tools.map(({ name }) => name), ask_user: true } },
      policy: {
        write_policy: "allow_all",
        approval_timeout_seconds: DAY_SECONDS,
        on_expiry: this.onExpiry,
        rules: RULES,
      },
    };
  }

  async #followPlan(messages) {
    const { world } = this;
    checkHistory(world, messages);
    for (const message of messages) if (message.role === "tool") this.told.add(message);
    if (world.chance(0.15)) await world.sleep(world.below(2000));
    const from = messages.findLastIndex(({ role }) => role === "user");
    const turn = messages.slice(from).filter(({ role }) => role === "assistant").length;
    const tool_calls = JSON.parse(messages[from].content)[turn];
    return tool_calls ? { tool_calls } : { text: "Done." };
  }
}
