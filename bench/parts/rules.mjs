import assert from "node:assert/strict";
import { join } from "node:path";
import { createOnceover } from "../../dist/bundle/index.js";
import { figure, median, table } from "../report.mjs";

const FEW = 100;
const ROUNDS = 9;
const TIMED = 10;
const IN_A_TURN = 100;

const RULES = {
  "A limit": { limit: { sum: "args.amount", seconds: 86_400, max: 1e9 } },
  "`seen`": { when: "seen('look', {'id': args.id}).ok" },
  "`source`": { when: "source(args.id) == 'tool:look'" },
};

/** A desk whose cells are the turns of one thread. Each look-up gives an order, which is then paid. */
async function openDesk(data, rule) {
  const times = [];
  let [looks, paid, lookedAt, thread_id] = [0, 0];
  function look({ id }) {
    lookedAt = performance.now();
    return { ok: true, next: id ? undefined : `order-${looks++}` };
  }
  function pay() {
    times.push(performance.now() - lookedAt);
    return ++paid;
  }
  const tools = [
    { name: "look", side_effect: "read", execute: look },
    { name: "pay", execute: pay },
  ];
  const onceover = await createOnceover({ data, tools, policy: { rules: [{ tool: "pay", then: "allow", ...rule }] } });
  const one =
    "{ const id = (await tools.look({})).next; await tools.look({ id }); await tools.pay({ id, amount: 1 }); }";
  async function turn(code, count) {
    const before = paid;
    const run = await onceover.runs.create({ code, thread_id, wait: 300 });
    assert.deepEqual([run.status, run.error, paid - before], ["done", null, count]);
    thread_id = run.thread_id;
  }
  return {
    close: () => onceover.close(),
    async fill(calls) {
      while (paid < calls) {
        const count = Math.min(calls - paid, IN_A_TURN);
        await turn(`await Promise.all(Array.from({ length: ${count} }, async () => ${one}));`, count);
      }
    },
    /** From the end of the look-up to the start of the payment, in which the rule is evaluated twice. */
    async time() {
      times.length = 0;
      await turn(`for (let n = 0; n < ${TIMED}; n++) ${one}`, TIMED);
      return median(times);
    },
  };
}

export async function rules({ folder, quick }) {
  const many = quick ? 1000 : 100_000;
  const rows = [];
  for (const [index, [name, rule]] of Object.entries(RULES).entries()) {
    const desks = [];
    for (const calls of [FEW, many]) {
      const desk = await openDesk(join(folder, `${index}-${calls}`), rule);
      await desk.fill(calls);
      desks.push({ desk, times: [] });
    }
    for (let round = 0; round < ROUNDS; round++) for (const { desk, times } of desks) times.push(await desk.time());
    for (const { desk } of desks) await desk.close();
    const [early, late] = desks.map(({ times }) => median(times));
    rows.push([name, figure(early, 2), figure(late, 2), `${figure(late / early, 2)}×`]);
  }
  return [
    "### Rules that remember",
    "The time from a write's proposal to its send, on SQLite. The earlier writes are all in the limit's one window and on the same thread, each with two reads before it.",
    table(["A rule with", `After ${figure(FEW)} writes, ms`, `After ${figure(many)}, ms`, "Ratio"], rows),
  ].join("\n\n");
}
