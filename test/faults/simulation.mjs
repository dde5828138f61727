import { checkEnd, checkRows, checkWaits } from "./checks.mjs";
import { playGuarded } from "./guard-history.mjs";
import { ALL, idle, Life, turns, WORKSPACE } from "./life.mjs";
import { LEASE_MS, Network } from "./network.mjs";
import { People } from "./people.mjs";
import { configOf, DAY_SECONDS, modelReply, NO_PLAN, sandboxOf, serveRunner } from "./programs.mjs";
import { Receiver, WRITES } from "./receiver.mjs";
import { Release } from "./release.mjs";
import { Staff } from "./staff.mjs";
import { World } from "./world.mjs";

/** The suite plays the seeds from 1 to this. */
export const SUITE_SEEDS = 300;

/** Such a seed also plays a history of guarded calls. */
const GUARDED_EVERY = 4;
const FEWEST_ACTS = 20;
const MOST_ACTS = 50;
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
  const { world, receiver, release } = simulation;
  // Checking reads files and loads libraries, which takes real time. A history must not depend on that.
  if (!checkedConfigs.has(product)) {
    const input = configOf(receiver.tools({ release, mortal: (work) => work, begun: (work) => work }), () => {});
    checkedConfigs.set(product, (await product.checkConfig(input, { env: {} })).config);
  }
  const restore = takeOverTheOutside(simulation);
  await simulation.play().catch((error) => world.violate(error.stack));
  await simulation.close().finally(restore);
  const guarded = seed % GUARDED_EVERY === 0 && (await playGuarded(product, seed));
  const { violations, reached, trace } = world;
  if (guarded) {
    violations.push(...guarded.violations);
    trace.push(...guarded.trace);
    for (const state of guarded.reached) if (state.startsWith("guard")) reached.add(state);
  }
  const replay = `Replay it, with its trace: npm run simulate -- 1 ${seed}`;
  const failure = violations.length > 0 && [`Seed ${seed} failed:`, ...new Set(violations), replay].join("\n  ");
  return { failure, reached, trace, writes: receiver.requests.length, processes: simulation.lives.length };
}

/** For what cannot be handed in: short real timers, a plugin's process, and the member behind a call to the library. */
function takeOverTheOutside(simulation) {
  const { clock, product } = simulation.world;
  const { setTimeout, clearTimeout } = globalThis;
  const { serve } = product.Supervisor.prototype;
  const { operator } = product.Credentials.prototype;
  // HTTP would take real time. Each call asks once who is calling, in the order of the calls.
  product.Credentials.prototype.operator = async function () {
    const token = simulation.lives.find((life) => life.ownStore === this.store).tokens.shift();
    return token ? (await this.identify(token)).caller : operator.call(this);
  };
  globalThis.setTimeout = (fire, ms) =>
    ms <= LONGEST_REAL_PAUSE_MS ? { cancel: clock.schedule(clock.now() + ms, fire) } : setTimeout(fire, ms);
  globalThis.clearTimeout = (timer) => (timer?.cancel ? timer.cancel() : clearTimeout(timer));
  product.Supervisor.prototype.serve = (visit) => serveRunner(simulation, visit);
  return () => {
    Object.assign(globalThis, { setTimeout, clearTimeout });
    product.Supervisor.prototype.serve = serve;
    product.Credentials.prototype.operator = operator;
  };
}

class Simulation {
  /** Every process that there has been, and the latest in each place. */
  lives = [];
  up = [];
  /** Every result that a program was shown, with where the trace stood when it first was. */
  told = new Map();
  tell = (result) => this.told.has(result) || this.told.set(result, this.world.trace.length);
  /** By action, where in the trace it was first stored. */
  proposals = new Map();
  /** Where in the trace each dispatch, each uncertain outcome and each question to people was stored. */
  dispatches = [];
  doubts = [];
  askings = [];
  /** By approval, the process that asked. */
  askers = new Map();
  /** Every model call that met an outage. */
  failedTries = [];
  providerReturnsAtMs = 0;
  /** What a process that starts now is given. */
  release = new Release();
  /** The latest time that any process has read before the clock was stepped. */
  #latestWallMs = 0;
  #outageEndsAtMs = 0;
  #reads = 0;

  constructor(product, seed) {
    const world = new World(product, seed);
    this.world = world;
    this.store = product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.receiver = new Receiver(world, (life) => this.#stall(life));
    this.staff = new Staff(world);
    this.people = new People(this, () => this.#anyAwake());
    this.faultRate = world.pick([0, 0.02, 0.05, 0.15]);
    this.lagRate = world.pick([0, 0.05, 0.2]);
    this.onExpiry = world.pick(["cancel", "reject"]);
    this.places = world.pick([undefined, undefined, undefined, 1, 3]);
    this.roles = world.pick([["both"], ["both"], ["both", "both"], ["both", "both", "api"]]);
    // Each history has much of a few troubles, since a little of all would seldom get far into any.
    this.troubles = ["member", "deploy", "clock", "provider"].filter(() => world.chance(0.4));
    /** Every node is on one machine that never reboots, so all their monotonic readings compare. */
    this.hasOneMachine = world.chance(0.3);
    this.network = this.roles.length > 1 ? new Network(world, this.store) : undefined;
    world.reach(`nodes: ${this.roles.length}`);
  }

  #watchCommits() {
    const { world } = this;
    this.store.watch(({ entries, entities }) => {
      for (const { run_id, type, key = "", data } of entries.filter(({ type }) => type)) {
        const order = world.note("fact", run_id, type, key);
        if (type.startsWith("action.") && !this.proposals.has(data.id)) this.proposals.set(data.id, order);
        if (type === "action.dispatched") this.dispatches.push({ action_id: data.id, order });
        if (type === "action.uncertain") this.doubts.push({ action_id: data.id, order });
        if (type === "approval.requested") this.askings.push({ run_id, order });
        world.require(data?.content !== NO_PLAN, `${run_id} went on without its input`);
      }
      for (const { kind, id } of entities) if (kind === "member") this.staff.landed(id);
    });
  }

  async play() {
    const { world, people } = this;
    await this.staff.hire(this.store);
    this.#watchCommits();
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
    for (const life of this.up) if (life.release !== this.release) life.kill();
    await this.#fireShortTimers();
    // What waits for a time on a clock that was then set back waits until the clock is there again.
    world.clock.advance(Math.max(this.#latestWallMs - world.wallMs(), 0));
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
    const weights = await this.#troubleWeights();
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
      member: [weights.member, () => people.changeMember()],
      deploy: [weights.deploy, () => this.#deploy()],
      clock: [weights.clock, () => (world.chance(0.5) ? this.#setClockAhead() : this.#setClockBack())],
      provider: [weights.provider, () => this.#takeProviderDown()],
    };
    const name = world.weighted(Object.fromEntries(Object.entries(acts).map(([act, [weight]]) => [act, weight])));
    world.note("act", name);
    await acts[name][1]();
  }

  /** A trouble is likeliest at the moments when it could do harm. */
  async #troubleWeights() {
    const actions = await this.reader.actions({ side_effect: "write" }, ALL);
    const some = (status, test = () => true) => actions.some((action) => action.status === status && test(action));
    const isRipe = {
      member: (await this.people.openVoters()).length > 0,
      deploy: some("pending") || some("uncertain", ({ tool }) => /target/.test(tool)),
      clock: some("dispatched", ({ tool }) => !tool.startsWith("plain")),
      provider: some("pending", ({ origin }) => origin === "agent"),
    };
    const weightOf = (trouble) => (this.troubles.includes(trouble) ? (isRipe[trouble] ? 12 : 1) : 0);
    return Object.fromEntries(Object.keys(isRipe).map((trouble) => [trouble, weightOf(trouble)]));
  }

  #takeProviderDown() {
    const { world } = this;
    this.providerReturnsAtMs = world.clock.now() + world.pick([15_000, 90_000, 250_000, 900_000]);
  }

  /** Replaces every node, or only one, which then works beside nodes of the older release. */
  async #deploy() {
    const { world } = this;
    const changed = world.weighted({ name: 1, namespace: 3, description: 2, schema: 1 });
    this.release = this.release.with(changed);
    world.note("deploy", changed);
    world.reach(`deploy: ${changed}`);
    for (const life of world.chance(0.7) ? [...this.up] : [world.pick(this.up)]) {
      if (world.chance(0.5) && !life.stalled && !life.isDead) await this.#stop(life);
      else life.kill();
    }
  }

  /** Nodes share their database's clock, so it is stepped only while all are down. */
  async #killAll() {
    for (const life of this.up) life.kill();
    await turns(2);
    this.#latestWallMs = Math.max(this.#latestWallMs, this.world.wallMs());
  }

  async #setClockAhead() {
    const { world } = this;
    await this.#killAll();
    world.skewMs += world.pick([60_000, 60_000, 3_600_000]);
    world.note("clock", world.skewMs);
    if (this.receiver.requests.some(({ cancelArrival }) => cancelArrival))
      world.reach("clock ahead, a write on its way");
  }

  /**
   * After some time down, the clock reads a minute before the writes that were cut off. Across a reboot, nothing could
   * tell a smaller step from a shorter time down, or notice this one once the clock has caught up, so the start meets
   * no faults. On one machine the step may be small, and the faults go on.
   */
  async #setClockBack() {
    const { world, hasOneMachine } = this;
    await this.#killAll();
    const cutOff = await this.reader.actions({ status: "dispatched" }, ALL);
    const earliestMs = Math.min(world.wallMs(), ...cutOff.map(({ sent_at }) => Date.parse(sent_at)));
    world.clock.advance(world.pick([LEASE_MS, 130_000, 130_000]));
    world.skewMs = (hasOneMachine ? world.wallMs() : earliestMs) - 60_000 - world.clock.now();
    world.note("clock", world.skewMs);
    if (cutOff.some(({ tool }) => tool.startsWith("keyed"))) world.reach("clock back, a keyed write cut off");
    world.isStormy = hasOneMachine;
    await this.#replaceDead();
    await idle(this.up);
    world.isStormy = true;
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

  async #fireShortTimers() {
    for (let timers = 0; timers === 0 || this.#fireNextTimer(); timers++) {
      if (timers === 2000) throw new Error("The engine never stops setting timers.");
      await idle(this.up);
      await this.#replaceDead();
    }
  }

  async #calm() {
    await this.#fireShortTimers();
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
    const { product, random } = world;
    if (this.up[place]) await turns(1);
    const parts = { role: this.roles[place], sandbox: sandboxOf(this) };
    const assemble = (given) => {
      life.ownStore = given.store;
      given.ambient.observers.push({ onModelCall: (call) => life.isDead || this.#noteModelCall(call) });
      return product.assemble({ ...given, ...parts });
    };
    const machine = this.#machineFor(place);
    const clock = world.clockOf(machine);
    const node = this.network?.join();
    const own = { ...product, assemble, checkConfig: () => ({ config: this.#config(life) }) };
    const life = new Life(own, {
      store: node ?? this.store,
      clock,
      random,
      faults: this.#faults(() => life),
      lingerMs: 5,
    });
    if (node) node.life = life;
    this.up[place] = Object.assign(life, { stalls: [], tokens: [], machine, release: this.release });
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

  #machineFor(place) {
    const { world } = this;
    const same = this.hasOneMachine ? this.lives[0] : world.chance(0.5) && this.up[place];
    return same ? same.machine : { origin: `boot${this.lives.length}`, bootedAtMs: world.clock.now() };
  }

  #noteModelCall({ request: { run, messages }, failure }) {
    if (!failure) return;
    const { world } = this;
    const when = { order: world.note("model down", run.id), atMs: world.clock.now(), wallMs: world.wallMs() };
    this.failedTries.push({ run_id: run.id, step: messages.length, ...when });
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
        for (const { id, version } of changes.flatMap(({ approvals = [] }) => approvals)) {
          if (version === 0) this.askers.set(id, lifeOf());
        }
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
    const renamed = (names) => names.map((name) => (WRITES.includes(name) ? life.release.nameOf(name) : name));
    const agents = Object.entries(config.agents).map(([name, agent]) => {
      const list = agent.runner ? "allowed_tools" : "tools";
      return [name, { ...agent, [list]: renamed(agent[list]) }];
    });
    return {
      ...config,
      agents: Object.fromEntries(agents),
      providers: { plan: { ...config.providers.plan, script } },
      tools: config.tools.map((checked, index) => ({ ...checked, ...tools[index] })),
      limits: { ...config.limits, concurrent_runs: this.places },
      policy: { ...config.policy, on_expiry: this.onExpiry },
    };
  }
}
