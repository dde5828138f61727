// One seeded history of guarded calls. Several callers share each key, and speak the protocol through any node. Callers
// die, stall and lose replies at each step, and nodes die at each commit. The receiver keeps its own books.
import { checkRows } from "./checks.mjs";
import { ALL, idle, Life, turns, WORKSPACE } from "./life.mjs";
import { Network } from "./network.mjs";
import { World } from "./world.mjs";

const KEY_SECONDS = 3600;
const TOOLS = {
  plain: {},
  keyed: { idempotent_for_seconds: KEY_SECONDS },
  checked: { can_reconcile: true, settles_within_seconds: 5 },
};
const ASKS_OVER = 50;
const CONFIG = {
  guarded_apps: { app: {} },
  policy: { rules: [{ tool: "app.*", when: `args.amount <= ${ASKS_OVER}`, then: "allow" }] },
};
const MOST_RETRIES = 4;
const STORMY_ROUNDS = 30;
const MOST_ROUNDS = 200;

const checkedConfigs = new WeakMap();

export async function playGuarded(product, seed) {
  if (!checkedConfigs.has(product)) checkedConfigs.set(product, await product.checkConfig(CONFIG, { env: {} }));
  const history = new History(new World({ ...product, checkConfig: () => checkedConfigs.get(product) }, seed));
  await history.play().catch((error) => history.world.violate(error.stack));
  for (const life of history.up) void life.kill();
  await turns(2);
  await history.store.close();
  return history.world;
}

class History {
  up = [];
  /** By key: the executions that began, the effects, and what people have allowed. */
  books = new Map();
  activity = 0;

  constructor(world) {
    this.world = world;
    this.store = world.product.openSqliteStore(":memory:");
    this.reader = this.store.in(WORKSPACE);
    this.places = world.pick([1, 2]);
    this.network = this.places > 1 ? new Network(world, this.store) : undefined;
    for (const key of ["a", "b", "c"]) {
      const [name, args] = [
        world.pick(Object.keys(TOOLS)),
        { key, account: world.below(2), amount: world.pick([10, 90]) },
      ];
      const tool = { name, ...TOOLS[name], ...(name !== "plain" && { target_key_fields: ["account"] }) };
      this.books.set(key, { key, tool, args, callers: 0, begun: [], effects: [], approved: [], retries: 0 });
    }
  }

  async play() {
    const { world } = this;
    const books = [...this.books.values()];
    for (let round = 0; books.some(({ isKnown, callers }) => !isKnown || callers > 0); round++) {
      if (round === MOST_ROUNDS) return world.violate("a guarded call never ended");
      world.isStormy = round < STORMY_ROUNDS;
      await this.#replaceDead();
      for (const book of books) {
        const isWanted = world.isStormy ? book.callers < 3 && world.chance(0.3) : !book.isKnown && book.callers === 0;
        if (isWanted) void this.#call(book);
      }
      await idle([this, ...this.up]);
      await this.#replaceDead();
      if (world.chance(0.7)) await this.#attend();
      if (world.isStormy && world.chance(0.05)) world.rate++;
      if (world.isStormy && world.chance(0.05)) void world.pick(this.up).kill();
      world.clock.advance(world.pick([500, 500, 4000, 16_000]));
      await idle([this, ...this.up]);
      if (world.violations.length > 0) return;
    }
    await checkRows(this);
    const actions = await this.reader.actions({}, ALL);
    for (const { key, effects } of books) {
      const own = actions.filter(({ args }) => args.key === key);
      world.require(own.length === 1, `the key ${key} has ${own.length} actions`);
      const isTrue = (own[0].status === "succeeded") === (effects.length === 1);
      world.require(isTrue, `${key} is ${own[0].status}, against the receiver's books`);
    }
  }

  async #replaceDead() {
    const { world } = this;
    const firstDead = () => [...Array(this.places).keys()].find((place) => this.up[place]?.isDead ?? true);
    for (let place = firstDead(); place !== undefined; place = firstDead()) {
      const node = this.network?.join();
      const fates = { "die before": 2, "die after": 2, "lose ack": 1, "lose notice": 1, "lose lease": 1 };
      const commit = () => (life.api && world.isStormy && world.chance(0.04) ? world.weighted(fates) : undefined);
      const clock = world.clockOf({ origin: `boot${world.note("boot", place)}`, bootedAtMs: world.clock.now() });
      const life = new Life(world.product, {
        store: node ?? this.store,
        clock,
        random: world.random,
        faults: { commit },
      });
      if (node) node.life = life;
      void life.died.then(() => node?.stopRenewing());
      this.up[place] = life;
      await life.start(CONFIG, world.pick([0, 256]));
    }
  }

  /** Undefined if no reply came. */
  async #send(request) {
    const life = this.world.pick(this.up);
    if (life.isDead || !life.api) return undefined;
    const reply = await Promise.race([request(life.api), life.died]).catch((error) => {
      if (!["store_unavailable", "conflict", "already_decided"].includes(error.code)) this.world.violate(error.stack);
    });
    this.activity += 1;
    return reply;
  }

  /** People decide what waits, and resolve what is uncertain by the receiver's books, once nothing more can arrive. */
  async #attend() {
    const { world } = this;
    for (const { id, args, preview } of await this.reader.approvals({ status: "pending" }, ALL)) {
      const edited = world.chance(0.3) && { ...args, amount: args.amount + 1 };
      this.books.get(args.key).approved.push({ amount: (edited || args).amount, preview });
      const choice = edited ? { decision: "edit", args: edited } : { decision: "approve" };
      void this.#send((api) => api.approvals.decide(id, choice));
    }
    for (const { id, args, attempt_count } of await this.reader.actions({ status: "uncertain" }, ALL)) {
      const book = this.books.get(args.key);
      if (book.callers > 0 || world.chance(0.5)) continue;
      const ifAbsent =
        book.retries < MOST_RETRIES ? { outcome: "retry", attempt: attempt_count } : { outcome: "abandon" };
      const resolution = book.effects.length > 0 ? { outcome: "happened" } : ifAbsent;
      if (resolution.outcome === "retry") book.retries += 1;
      void this.#send((api) => api.actions.resolve(id, resolution));
    }
    await idle([this, ...this.up]);
  }

  async #call(book) {
    book.callers += 1;
    await this.#follow(book).catch((error) => error === "died" || this.world.violate(error.stack));
    book.callers -= 1;
  }

  /** Between any two steps a caller may die, or stall past its lease. */
  async #step(name) {
    const { world } = this;
    if (!world.isStormy || !world.chance(name === "before a request" ? 0.08 : 0.35)) return;
    const fate = world.pick(["dies", "stalls"]);
    world.reach(`guard: a caller ${fate} ${name}`);
    if (fate === "dies") throw "died";
    await world.sleep(world.below(50_000));
  }

  async #ask(verb, ...given) {
    const { world } = this;
    for (;;) {
      await this.#step("before a request");
      const reply = await this.#send((api) => api.guard[verb](...given));
      const isLost = world.isStormy && world.chance(0.1);
      if (reply && isLost && reply.next === "execute") world.reach("guard: a winning claim's reply was lost");
      if (reply && !isLost) return reply;
      await world.sleep(400);
    }
  }

  async #follow(book) {
    const { world } = this;
    const { key, tool, args } = book;
    const previewOf = (some) => ({ value: `Pay ${some.amount} at rate ${world.rate}` });
    const newClaim = () => ({ claim_id: `claim-${key}-${world.note("claim", key)}`, rate: world.rate });
    let claim = newClaim();
    const findings = { preview: previewOf(args) };
    let call = await this.#ask("propose", { app: "app", tool, args, key, claim_id: claim.claim_id, findings });
    while (call.next !== "done") {
      const { id, next, stage, original_args, attempt_count: attempt } = call;
      world.note(key, next, call.status);
      if (next === "wait") call = await world.sleep(400).then(() => this.#ask("get", id));
      else if (next === "execute") call = await this.#execute(book, call, claim);
      else if (next === "reconcile") {
        const happened = book.effects.length > 0;
        if (!happened) book.retries += 1;
        world.reach("guard: reconciled");
        call = await this.#ask("reconcile", id, { attempt, happened });
      } else {
        claim = newClaim();
        const fresh = {
          preview: previewOf(call.args),
          ...(original_args && { original_preview: previewOf(original_args) }),
        };
        call = await this.#ask("claim", id, { claim_id: claim.claim_id, stage, findings: fresh });
      }
    }
    book.isKnown ||= call.status !== "uncertain";
    world.require(call.status !== "succeeded" || book.effects.length === 1, `a caller was told that ${key} happened`);
  }

  async #execute(book, { id, args, attempt_count, idempotency_key }, { claim_id, rate }) {
    const { world } = this;
    const { key, tool, begun, effects } = book;
    const isApproved = ({ amount, preview }) => amount === args.amount && preview.endsWith(`rate ${rate}`);
    const isAllowed = args.amount <= ASKS_OVER || book.approved.some(isApproved);
    world.require(isAllowed, `${key} was made with arguments or a preview that nobody approved`);
    world.require(!begun.includes(attempt_count), `two callers won attempt ${attempt_count} of ${key}`);
    const hasGround = begun.length <= book.retries || tool.name === "keyed";
    world.require(hasGround, `${key} was made again without a key, a check or a decision`);
    if (begun.push(attempt_count) > 1) world.reach(`guard: a ${tool.name} call was made again`);
    if (args.amount % 10 > 0) world.reach("guard: an edited call was made");

    await this.#step("before the effect");
    const fate = world.weighted({ pay: 6, mute: 2, drop: 2, refuse: 1 });
    if (fate === "pay" || fate === "mute") {
      if (tool.name !== "keyed" || !effects.includes(idempotency_key)) effects.push(idempotency_key);
      world.require(effects.length === 1, `${key} took effect more than once`);
    }
    await this.#step("after the effect");
    const outcome = { pay: "succeeded", refuse: "refused" }[fate] ?? "threw";
    if ((await this.reader.action(id)).status === "uncertain") world.reach("guard: a report came late");
    return this.#ask("report", id, { claim_id, outcome });
  }
}
