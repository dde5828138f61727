// A seeded history of plans on three shared targets. The receiver itself checks that no step and no undo comes twice or
// out of order. Once the storm is over and people have answered everything, every plan must end.

import { ALL, hasEnded } from "./life.mjs";
import { Storm } from "./storm.mjs";

const TARGETS = ["x", "y", "z"];
const MOST_ROUNDS = 150;

/** Gives what `simulate` gives. */
export const simulatePlans = (product, seed) => new History(product, seed).run("plans");

class History extends Storm {
  receiverFates = { answer: 24, refuse: 4, "lose the reply": 1, "lose the call": 1, die: 1 };
  values = Object.fromEntries(TARGETS.map((target) => [target, "first"]));
  /** By number: the steps that the receiver has made and undone, in order. */
  plans = [];
  /** By action, as the store has announced them. */
  actions = new Map();

  constructor(product, seed) {
    super(product, seed);
    const { world } = this;
    this.store.watch(({ entries }) => {
      for (const { type = "", data } of entries) {
        if (type.startsWith("action.")) this.actions.set(data.id, { ...this.actions.get(data.id), ...data });
        if (/^action\.(filled_in|previewed|target_released)|^approval\.superseded/.test(type)) world.reach(type);
        if (type === "plan.checked" && data.change) world.reach("changed while it waited for a target");
      }
    });
  }

  async play() {
    const { world } = this;
    const acts = {
      start: [3, () => this.#start()],
      decide: [6, () => this.#decide()],
      resolve: [2, () => this.#resolve()],
    };
    await this.rage(60_000, {
      ...acts,
      meddle: [1, () => Object.assign(this.values, { x: `other ${world.below(9)}` })],
    });
    for (let round = 0; round < MOST_ROUNDS; round++) {
      await this.calm(1);
      const runs = await this.reader.runs({}, ALL);
      if (runs.every(hasEnded)) return this.#check(runs);
      await this.#decide();
      await this.#resolve();
    }
    world.violate("a plan never ended, though nothing failed and everything was answered");
  }

  configOf(life) {
    const { values } = this;
    const set = {
      name: "set",
      target_key_fields: ["key"],
      undo: ({ key, plan, step }, _result, { before }) => ({ tool: "set", args: { key, plan, step, back_to: before } }),
      before: ({ key }) => ({ tool: "get", args: { key } }),
      execute: life.mortal((args, { action_id }) => this.receive(life, () => this.#make(args, action_id))),
    };
    const get = { name: "get", side_effect: "read", execute: life.mortal(({ key }) => values[key]) };
    // With no `before`, it has no preview to go stale, and so meets the others at their locks more often.
    const { before: _, ...blind } = set;
    const put = { ...blind, name: "put", target_key_namespace: "values" };
    put.undo = ({ key, plan, step }) => ({ tool: "put", args: { key, plan, step, back_to: "first" } });
    const rules = [{ when: "has(args.plan) && args.plan % 3 == 0", then: "allow" }];
    return { tools: [get, { ...set, target_key_namespace: "values" }, put], policy: { rules } };
  }

  #make({ key, plan, step, back_to }, actionId) {
    const { world } = this;
    const { made, undone } = this.plans[plan];
    const name = `${back_to === undefined ? "step" : "the undo of step"} ${step} of plan ${plan}`;
    world.note(name);
    world.require(!this.made.has(name), `${name} was made twice`);
    world.require(TARGETS.includes(key), `${name} was sent with a placeholder`);
    this.made.add(name);
    const { run_id } = this.actions.get(actionId);
    const others = [...this.actions.values()].filter((one) => one.run_id === run_id && one.id !== actionId);
    world.require(!others.some(({ status }) => status === "uncertain"), `${name} was made past an uncertain call`);
    if (back_to === undefined) {
      const isNext = others.every(
        (one) => one.args.step >= step || one.status === "cancelled" || made.includes(one.args.step),
      );
      world.require(isNext && undone.length === 0 && made.every((one) => one < step), `${name} was out of order`);
      made.push(step);
    } else {
      world.require(made.includes(step) && undone.every((one) => one > step), `${name} was out of order`);
      undone.push(step);
    }
    this.values[key] = back_to ?? name;
    return this.#resultOf(step);
  }

  #resultOf(step) {
    return { next: TARGETS[step % TARGETS.length] };
  }

  #start() {
    const { world } = this;
    for (let left = 1 + world.below(2); left > 0; left--) {
      const plan = this.plans.push({ made: [], undone: [] }) - 1;
      const tool = world.pick(["set", "put", "put"]);
      const steps = Array.from({ length: 2 + world.below(3) }, (_, step) => {
        const key = step > 0 && world.chance(0.25) ? "{{ steps.s0.next }}" : world.pick(TARGETS);
        return { id: `s${step}`, tool, args: { key, plan, step } };
      });
      const input = { plan: { steps, on_failure: world.pick(["stop", "undo", "undo"]) }, metadata: { plan } };
      void world
        .pick(this.up)
        .api.runs.create(input)
        .catch(() => {});
    }
  }

  async #decide() {
    const { world } = this;
    for (const { id, steps } of await this.reader.approvals({ status: "pending" }, ALL)) {
      const choices = {
        approve: { decision: "approve" },
        reject: { decision: "reject" },
        strike: steps ? { decision: "edit", steps: [{ id: "s1", strike: true }] } : { decision: "approve" },
      };
      const choice = choices[world.weighted({ approve: 10, reject: 1, strike: 2 })];
      void world
        .pick(this.up)
        .api.approvals.decide(id, choice)
        .catch(() => {});
    }
  }

  /** The person asks the receiver, and tells the truth or gives up. */
  async #resolve() {
    const { world } = this;
    for (const { id, args, attempt_count: attempt } of await this.reader.actions({ status: "uncertain" }, ALL)) {
      const { made, undone } = this.plans[args.plan];
      const hasHappened = (args.back_to === undefined ? made : undone).includes(args.step);
      const truth = hasHappened ? { outcome: "happened", result: this.#resultOf(args.step) } : { outcome: "retry" };
      const resolution = world.chance(0.25) ? { outcome: "abandon" } : truth;
      world.reach(`resolved: ${resolution.outcome}`);
      void world
        .pick(this.up)
        .api.actions.resolve(id, { ...resolution, attempt })
        .catch(() => {});
    }
  }

  /** What each run says of itself must be what the receiver saw. */
  async #check(runs) {
    const { world } = this;
    for (const { metadata, output, error, status } of runs) {
      const { made, undone } = this.plans[metadata.plan];
      if (!output) {
        world.require(error?.code === "node_lost", `plan ${metadata.plan} ended ${status}: ${error?.message}`);
        continue;
      }
      world.reach(`plan ${output.status}`);
      world.require((status === "done") === (output.status === "done"), `plan ${metadata.plan} has the wrong status`);
      for (const [step, { status, undo }] of output.steps.entries()) {
        world.reach(`step ${status}`);
        if (undo) world.reach(`undo: ${undo.status}`);
        const isTrue = status === "abandoned" || made.includes(step) === (status === "succeeded");
        const isUndoTrue = undo?.status === "failed" || undone.includes(step) === (undo?.status === "undone");
        world.require(isTrue && isUndoTrue, `the account of step ${step} of plan ${metadata.plan} is untrue`);
      }
    }
    const locked = (await this.reader.actions({ has_lock: true }, ALL)).filter(({ status }) => status !== "uncertain");
    world.require(locked.length === 0, "a target is still locked");
    const [broken] = await world.product.checkChain(this.reader);
    world.require(!broken, `the chain is broken: ${broken}`);
  }
}
