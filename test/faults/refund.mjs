import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ALL, hasEnded, Life, WORKSPACE } from "./life.mjs";

/** What each recovery path's tool declares. */
export const PATHS = {
  read: () => ({ side_effect: "read" }),
  keyed: () => ({ idempotent_for_seconds: 3600 }),
  checked: (bank) => ({
    settles_within_seconds: 60,
    reconcile: ({ ref }) => ({ happened: bank.effects(ref) > 0, result: "refunded" }),
  }),
  plain: () => ({}),
};

/** The receiver. Its ledger is a file, so it outlives any process. */
export function openBank(folder, path) {
  const file = join(folder, "ledger");
  const lines = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").map(JSON.parse) : []);
  const keys = (ref) => lines().flatMap((line) => (line.ref === ref ? line.key : []));
  return {
    receive: (ref, key) => appendFileSync(file, `${JSON.stringify({ ref, key })}\n`),
    keys,
    effects: (ref) => (path === "keyed" ? new Set(keys(ref)).size : keys(ref).length),
  };
}

/**
 * One process's try at an approved refund, on the folder's database. It names each point that it passes, and dies
 * at `crashAt` by calling `die`. It can be called again on whatever a crash left behind.
 */
export async function tryRefund(product, folder, scenario, { ref = "first", crashAt, die, minute = 0 } = {}) {
  const { path, hasTarget, warmRuns } = scenario;
  const bank = openBank(folder, path);
  const points = [];
  const passes = (point) => points.push(point) && point === crashAt;
  let commits = 0;
  const commit = (changes) => {
    const types = changes.flatMap(({ facts = [] }) => facts.map(({ type }) => type));
    const name = `commit ${++commits} [${types.join(", ")}]`;
    if (passes(`before ${name}`)) return "die before";
    return passes(`after ${name}`) ? "die after" : undefined;
  };
  const store = product.openSqliteStore(join(folder, "data.db"));
  const clock = product.movableClock({ start: Date.UTC(2030, 0, 1, 0, minute), frozen: true });
  const life = new Life(product, { store, clock, faults: { commit } });
  if (die) life.kill = die;

  const execute = life.mortal(async (args, { idempotency_key }) => {
    if (passes("before the effect")) await life.kill();
    bank.receive(args.ref, idempotency_key);
    if (passes("after the effect")) await life.kill();
    return "refunded";
  });
  const script = life.mortal(([{ content }, ...rest]) =>
    rest.length > 0
      ? { text: `Told: ${rest.at(-1).content}` }
      : { tool_calls: [{ name: "refund", args: { ref: content, order: 1042 } }] },
  );
  const config = {
    providers: { test: { type: "scripted", script } },
    tools: [{ name: "refund", ...PATHS[path](bank), ...(hasTarget && { target_key_fields: ["order"] }), execute }],
    agents: { desk: { model: "test:model", tools: ["refund"] } },
    policy: { rules: [{ tool: "refund", then: "ask" }] },
  };
  const resolutions = [];
  const work = life.start(config, warmRuns).then(() => attend(life, bank, ref, resolutions));
  const run = await Promise.race([work, life.died]);
  const reader = store.in(WORKSPACE);
  const rows = { actions: await reader.actions({}, ALL), approvals: await reader.approvals({}, ALL) };
  const left = { ...rows, counts: await reader.counts(), facts: run && (await reader.journal(run.id, 0, ALL.limit)) };
  if (!life.isDead) await life.api.close();
  await store.close();
  return { run, points, resolutions, logged: life.logged, ...left };
}

/** The person: asks for the refund, approves it, and tells the truth about an uncertain one. */
async function attend(life, bank, ref, resolutions) {
  const { api, clock } = life;
  await life.idle();
  const { id } = await api.runs.create({ agent: "desk", input: ref }, { idempotency_key: ref });
  for (let round = 0; round < 20; round++) {
    await life.idle();
    const run = await api.runs.get(id);
    if (hasEnded(run)) return run;
    const [wait] = run.waiting_on;
    if (wait?.kind === "approval") {
      if (bank.keys(ref).length > 0) throw new Error("The call was sent before it was approved.");
      await api.approvals.decide(wait.id, { decision: "approve" });
    } else if (wait?.kind === "resolution") {
      const outcome = bank.effects(ref) > 0 ? "happened" : "retry";
      resolutions.push(outcome);
      const given = outcome === "retry" ? { attempt: (await api.actions.get(wait.id)).attempt_count } : {};
      await api.actions.resolve(wait.id, { outcome, ...given, ...(outcome === "happened" && { result: "refunded" }) });
    } else clock.advance(31_000);
  }
  throw new Error("The run never ended.");
}
