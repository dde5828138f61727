import { checkEnd, checkRows, checkWaits } from "./checks.mjs";
import { ALL, idle, Life, turns, WORKSPACE } from "./life.mjs";
import { LEASE_MS, Network } from "./network.mjs";
import { People } from "./people.mjs";
import { configOf, DAY_SECONDS, modelReply, NO_PLAN, sandboxOf, serveRunner } from "./programs.mjs";
import { Receiver } from "./receiver.mjs";
import { World } from "./world.mjs";

/** The suite plays the seeds from 1 to this. */
export const SUITE_SEEDS = 300;

const FEWEST_ACTS = 15;
const MOST_ACTS = 45;
/** Far more than a history needs. A loop that never yields could not be noticed in any other way. */
const MOST_READS = 100_000;
const MOST_ROUNDS_TO_FINISH = 100;
/** Every timer but an approval's expiry is shorter. */
const SHORT_MS = 75_000;
/** The engine times its pauses for a pipe or a disk on the real clock. All of those are this short. */
const LONGEST_REAL_PAUSE_MS = 25;

const checkedConfigs = new WeakMap();

/** Plays one seed's history and checks it. The same seed gives the same trace. */
export async function simulate(product, seed) {
  const simulation = new Simulation(product, seed);
  const { world, receiver } = simulation;
  // Checking reads files and loads libraries, which takes real time. A history must not depend on that.
  if (!checkedConfigs.has(product)) {
    const input = configOf(receiver.tools({ mortal: (work) => work, begun: (work) => work }), () => {});
    checkedConfigs.set(product, (await product.checkConfig(input, { env: {} })).config);
  }
  const restore = takeOverTheOutside(simulation);
  await simulation.play().catch((error) => world.violate(error.stack));
  await simulation.close().finally(restore);
  const { violations, reached, trace } = world;
  const replay = `Replay it, with its trace: npm run simulate -- 1 ${seed}`;
  const failure = violations.length > 0 && [`Seed ${seed} failed:`, ...new Set(violations), replay].join("\n  ");
  return { failure, reached, trace, writes: receiver.requests.length, processes: simulation.lives.length };
}

/** For the two things that cannot be handed in: short real timers, and a plugin's process. */
function takeOverTheOutside(simulation) {
  const { clock, product } = simulation.world;
  const { setTimeout, clearTimeout } = globalThis;
  const { serve } = product.Supervisor.prototype;
  globalThis.setTimeout = (fire, ms) =>
    ms <= LONGEST_REAL_PAUSE_MS ? { cancel: clock.schedule(clock.now() + ms, fire) } : setTimeout(fire, ms);
  globalThis.clearTimeout = (timer) => (timer?.cancel ? timer.cancel() : clearTimeout(timer));
  product.Supervisor.prototype.serve = (visit) => serveRunner(simulation, visit);
  return () => {
    Object.assign(globalThis, { setTimeout, clearTimeout });
    product.Supervisor.prototype.serve = serve;
  };
}

class Simulation {
  /** Every process that there has been, and the latest in each place. */
  lives = [];
  up = [];
  /** Every result that a program was shown. */
  told = new Set();
  /** Where in the trace each dispatch was stored. */
  dispatches = [];
  #outageEndsAtMs = 0;
  #reads = 0;

  constructor(product, seed) {
    const world = new World(product, seed);
    this.world = world;
    this.store = product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.receiver = new Receiver(world, (life) => this.#stall(life));
    this.people = new People(world, this.receiver, this.reader, () => this.#anyAwake());
    this.faultRate = world.pick([0, 0.02, 0.05, 0.15]);
    this.lagRate = world.pick([0, 0.05, 0.2]);
    this.onExpiry = world.pick(["cancel", "reject"]);
    this.places = world.pick([undefined, undefined, undefined, 1, 3]);
    this.roles = world.pick([["both"], ["both"], ["both", "both"], ["both", "both", "api"]]);
    this.store.watch(({ entries }) => {
      for (const { run_id, type, key = "", data } of entries.filter(({ type }) => type)) {
        const order = world.note("fact", run_id, type, key);
        if (type === "action.dispatched") this.dispatches.push({ action_id: data.id, order });
        world.require(data?.content !== NO_PLAN, `${run_id} went on without its input`);
      }
    });
    this.network = this.roles.length > 1 ? new Network(world, this.store) : undefined;
    world.reach(`nodes: ${this.roles.length}`);
  }

  async play() {
    const { world, people } = this;
    await this.#replaceDead();
    const acts = FEWEST_ACTS + world.below(MOST_ACTS - FEWEST_ACTS + 1);
    for (let step = 0; step < acts && world.violations.length === 0; step++) {
      await this.#act();
      // Often the next act comes while the engine is still in the middle of this one.
      await (world.chance(0.5) ? idle(this.up) : turns(world.below(4)));
      await this.#replaceDead();
      if (step % 10 === 9) await checkRows(this);
    }
    world.isStormy = false;
    for (let round = 0; round < MOST_ROUNDS_TO_FINISH && world.violations.length === 0; round++) {
      await this.#calm();
      if ((await this.reader.runs({}, ALL)).every(({ open_count, phase }) => phase === "closed" && !open_count)) break;
      await people.decide(ALL.limit);
      await people.resolve(ALL.limit);
    }
    if (world.violations.length === 0) await checkEnd(this, this.up[0].api);
  }

  async close() {
    for (const life of this.up) life.kill();
    await turns(2);
    await this.store.close();
  }

  #anyAwake() {
    return this.world.pick(this.up.filter(({ api, isDead, stalled }) => api && !isDead && !stalled));
  }

  async #act() {
    const { world, people } = this;
    const acts = {
      start: [8, () => people.start()],
      decide: [14, () => people.decide(1 + world.below(3))],
      resolve: [8, () => people.resolve(2)],
      cancel: [2, () => people.cancel()],
      tick: [16, () => this.#fireNextTimer()],
      jump: [5, () => world.clock.advance(world.pick([100, 2000, 15_000, 118_000]))],
      days: [1, () => world.chance(0.5) && world.clock.advance(DAY_SECONDS * 1000)],
      rate: [3, () => world.rate++],
      outage: [1, () => (this.#outageEndsAtMs = world.clock.now() + world.below(20_000))],
      crash: [1, () => void world.pick(this.up).kill()],
      stop: [1, () => this.#stop(this.#anyAwake())],
      stall: [1, () => this.#stall(this.#anyAwake())],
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
  async #see(life, work) {
    let isOver = false;
    Promise.race([work, life.died]).then(() => (isOver = true));
    for (let timers = 0; ; timers++) {
      await idle(this.up);
      if (isOver) return;
      if (timers === 2000 || !this.#fireNextTimer()) throw new Error("A start or a stop hangs.");
    }
  }

  async #calm() {
    for (let timers = 0; timers === 0 || this.#fireNextTimer(); timers++) {
      if (timers === 2000) throw new Error("The engine never stops setting timers.");
      await idle(this.up);
      await this.#replaceDead();
    }
    await checkRows(this);
    await checkWaits(this, this.up[0].api);
  }

  async #stop(life) {
    if (!life) return;
    if (this.receiver.requests.some(({ isAwaited }) => isAwaited)) this.world.reach("stop with a write in flight");
    await this.#see(life, life.api.close());
    life.hasStopped = !life.isDead;
    life.kill();
  }

  /** Like SIGSTOP, for a time that may or may not outlast the lease. With one node, no lease can lapse. */
  #stall(life) {
    const { world, network } = this;
    if (!network || !life || life.stalled) return;
    const { store: node } = life;
    life.stalls.push({ order: world.note("stall", node.id) });
    node.stopRenewing();
    this.receiver.senderStalled(life);
    life.stalled = world.sleep(world.below(6 * LEASE_MS)).then(() => {
      life.stalled = undefined;
      life.activity += 1;
      life.stalls.at(-1).untilMs = world.clock.now();
      world.note("wake", node.id);
      // It takes a round trip, so whatever was waiting goes first.
      void turns(2).then(() => life.isDead || life.stalled || node.renew());
    });
  }

  async #replaceDead() {
    const firstDead = () => this.roles.findIndex((_, place) => this.up[place]?.isDead ?? true);
    for (let place = firstDead(); place >= 0; place = firstDead()) await this.#boot(place);
  }

  async #boot(place) {
    const { world, receiver } = this;
    const { product, clock, random } = world;
    if (this.up[place]) await turns(1);
    const parts = { role: this.roles[place], sandbox: sandboxOf(this) };
    const assemble = (given) => product.assemble({ ...given, ...parts });
    const node = this.network?.join();
    const own = { ...product, assemble, checkConfig: () => ({ config: this.#config(life) }) };
    const life = new Life(own, { store: node ?? this.store, clock, random, faults: this.#faults(() => life) });
    if (node) node.life = life;
    this.up[place] = Object.assign(life, { stalls: [] });
    this.lives.push(life);
    void life.died.then(() => {
      node?.stopRenewing();
      receiver.senderDied(life);
    });
    const warmRuns = world.pick([0, 1, 256]);
    world.note("boot", place, warmRuns);
    world.reach(`warm runs: ${warmRuns}`);
    // A start that the store fails is a process that exits.
    await this.#see(
      life,
      life.start(undefined, warmRuns).catch((error) => this.#exit(life, error)),
    );
  }

  #exit(life, error) {
    this.world.require(error.code === "store_unavailable", `a start failed: ${error.stack}`);
    life.kill();
  }

  #faults(lifeOf) {
    const { world } = this;
    const strikes = (rate) => world.isStormy && world.chance(rate);
    const tell = (what, fate) => {
      world.note(what, fate);
      world.reach(`${what}: ${fate}`);
      return fate;
    };
    const fates = { fail: 3, "lose ack": 3, "lose notice": 4, "lose lease": 3, "die before": 1, "die after": 1 };
    return {
      commit: (changes) => {
        if (world.isStormy && world.clock.now() < this.#outageEndsAtMs) return tell("commit", "fail");
        // The commit lands, and its answer waits with the process.
        const isDispatch = changes.some(({ facts }) => facts?.[0]?.type === "action.dispatched");
        if (isDispatch && strikes(0.15)) this.#stall(lifeOf());
        return strikes(this.faultRate) ? tell("commit", world.weighted(fates)) : undefined;
      },
      read: () => {
        if (++this.#reads > MOST_READS) {
          world.violate("a node never stops reading the store");
          void lifeOf().kill();
        }
        return strikes(this.faultRate / 4) ? tell("read", "fail") : undefined;
      },
      lag: () => strikes(this.lagRate) && (world.chance(0.1) ? world.sleep(world.below(3000)) : turns(1)),
    };
  }

  /** The checked config, with this process's own functions. */
  #config(life) {
    const config = checkedConfigs.get(this.world.product);
    const tools = this.receiver.tools(life);
    const script = life.mortal((messages, request) => modelReply(this, messages, request));
    return {
      ...config,
      providers: { plan: { ...config.providers.plan, script } },
      tools: config.tools.map((checked, index) => ({ ...checked, ...tools[index] })),
      limits: { ...config.limits, concurrent_runs: this.places },
      policy: { ...config.policy, on_expiry: this.onExpiry },
    };
  }
}
