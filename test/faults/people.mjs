import { ALL } from "./life.mjs";
import { WRITES } from "./receiver.mjs";

export const ASKS_OVER = 100;
export const DENIES_OVER = 900;

const EXPECTED_REFUSALS =
  /^(already_decided|approval_expired|conflict|run_ended|thread_busy|policy_denied|invalid_answer|not_found|rate_limited)$/;

/** Those who use the API. Each request is kept with its fate: "acknowledged", "refused" or "unknown". */
export class People {
  requests = [];
  /** By ref, the `write_calls` that its root run was started with. */
  budgets = new Map();
  #refs = 0;

  /** `anyAwake` gives a process to ask. People look at the store directly, so that only acts can fail. */
  constructor(world, receiver, reader, anyAwake) {
    Object.assign(this, { world, receiver, reader, anyAwake });
  }

  async start() {
    const { world } = this;
    const firstRef = this.#refs + 1;
    const budget = world.chance(0.2) && (world.chance(0.8) ? { write_calls: world.below(3) } : { tokens: 0 });
    const input = { ...(await this.#program()), store: !world.chance(0.15), ...(budget && { budget }) };
    for (let ref = firstRef; ref <= this.#refs; ref++) this.budgets.set(`c${ref}`, budget.write_calls);
    const idempotency_key = `start-${firstRef}`;
    const create = () => this.#send({ kind: "start", input }, (api) => api.runs.create(input, { idempotency_key }));
    create();
    if (world.chance(0.2)) void world.sleep(world.below(500)).then(create);
  }

  async cancel() {
    const run = this.world.pick((await this.reader.runs({}, ALL)).filter(({ phase }) => phase !== "closed"));
    if (run) this.#send({ kind: "cancel", id: run.id }, (api) => api.runs.cancel(run.id));
  }

  /** Decides up to `most` approvals. Some get a second click, which may say the opposite. */
  async decide(most) {
    const pending = await this.reader.approvals({ status: "pending" }, ALL);
    for (const approval of this.#some(pending, most)) {
      this.#decideOne(approval);
      if (this.world.chance(0.3)) this.#decideOne(approval);
    }
  }

  /** Resolves up to `most` uncertain actions, truthfully: from the receiver's books, once they are final. */
  async resolve(most) {
    const { world, receiver } = this;
    const uncertain = await this.reader.actions({ status: "uncertain" }, ALL);
    for (const { id, args, attempt_count: attempt } of this.#some(uncertain, most)) {
      if (receiver.mayStillArrive(args.ref)) continue;
      const hasHappened = receiver.effectsOf(args.ref).length > 0;
      for (let clicks = world.chance(0.3) ? 2 : 1; clicks > 0; clicks--) {
        const outcome = hasHappened ? "happened" : world.weighted({ retry: 3, abandon: 1 });
        const request = { kind: "resolve", id, outcome, attempt, ref: args.ref };
        this.#send(request, (api) => api.actions.resolve(id, { outcome, attempt }));
      }
    }
  }

  #some(rows, most) {
    const from = this.world.below(rows.length);
    return [...rows.slice(from), ...rows.slice(0, from)].slice(0, most);
  }

  #decideOne({ id, kind, tool, args, preview, root_run_id, budget }) {
    const { world } = this;
    const decision = world.weighted(
      (budget && { approve: 6, reject: 1 }) ||
        (kind === "question" ? { respond: 4, reject: 1, approve: 1 } : { approve: 9, edit: 2, reject: 1, respond: 1 }),
    );
    const edited = decision === "edit" && { args: { ...args, amount: 1 + world.below(1000) } };
    const terms = { calls: 1 + world.below(2), scope: world.pick(["run", "actor"]) };
    const granted = kind !== "question" && decision === "approve" && world.chance(0.3) && { grant: terms };
    const choice = { decision, ...edited, ...granted, ...(decision === "respond" && { value: "by hand" }) };
    const request = { kind: "decide", id, decision, preview, tool, args, root_run_id, budget, ...edited, ...granted };
    this.#send(request, (api) => api.approvals.decide(id, choice));
  }

  async #program() {
    const { world } = this;
    const plan = (extras) => JSON.stringify(this.#plan(extras));
    const args = () => this.#call().args;
    const programs = {
      agent: () => this.#turn(plan(true)),
      tool: ({ name, args } = this.#call()) => ({ tool: name, args }),
      workflow: () => ({ workflow_id: "flow", input: { calls: this.#few(3, args), plans: [plan()], last: args() } }),
      roundtable: () => ({ roundtable_id: "table", input: JSON.stringify([this.#plan(), this.#plan()]) }),
      cell: () => ({ code: plan() }),
      runner: () => ({ agent: "plugged", input: plan() }),
    };
    return programs[world.weighted({ agent: 6, tool: 3, workflow: 2, roundtable: 1, cell: 2, runner: 2 })]();
  }

  async #turn(input) {
    const { world } = this;
    const thread_id = world.chance(0.5) && world.pick(await this.reader.runs({ agent: "desk" }, ALL))?.thread_id;
    const if_busy = world.weighted({ queue: 3, supersede: 2, reject: 1 });
    return { agent: "desk", input, ...(thread_id && { thread_id, if_busy }) };
  }

  #few(most, make) {
    return Array.from({ length: 1 + this.world.below(most) }, () => make());
  }

  /** Turns of calls, often to one tool, so that a grant has a use. The agent "desk" may also ask and delegate. */
  #plan(isDesk) {
    const usual = this.world.pick(WRITES);
    return this.#few(2, () => this.#few(isDesk ? 3 : 2, () => this.#call(isDesk, usual)));
  }

  #call(isDesk, usual) {
    const { world } = this;
    const id = `c${++this.#refs}`;
    if (isDesk && world.chance(0.08)) return { id, name: "ask_user", args: { question: "Which one?" } };
    if (isDesk && world.chance(0.12)) return { id, name: "helper", args: { task: JSON.stringify(this.#plan()) } };
    const amount = Number(world.weighted({ [ASKS_OVER]: 9, [ASKS_OVER + 1]: 10, [DENIES_OVER + 1]: 1 }));
    const name = world.chance(0.2) ? "look" : usual && world.chance(0.6) ? usual : world.pick(WRITES);
    return { id, name, args: { ref: id, amount, account: world.below(2) } };
  }

  #send(request, act) {
    const { world } = this;
    const api = this.anyAwake()?.api;
    if (!api) return;
    Object.assign(request, { fate: "unknown", order: world.note("request", request) });
    this.requests.push(request);
    act(api).then(
      (reply) => Object.assign(request, { fate: "acknowledged", reply, answered: world.note("ack", request.order) }),
      ({ code, message }) => {
        world.note("error", request.order, String(code));
        if (code === "store_unavailable" || code === "stopping") return;
        request.fate = "refused";
        world.reach(`refused: ${code}`);
        world.require(EXPECTED_REFUSALS.test(code), `a request to ${request.kind} got ${code}: ${message}`);
      },
    );
  }
}
