// One side under a fault, in a process of its own.
import { setTimeout } from "node:timers/promises";
import { Ledger } from "../ledger.mjs";
import { ANSWER, newJob } from "../work.mjs";

const TOOL_MS = 20;

const openWith = async ({ module, ...options }, execute) =>
  (await import(`../sides/${module}.mjs`)).open({ ...options, receiver: { execute } });

/** Does not return: the tool kills this process. */
export async function dieInTool({ options, actsFirst }) {
  const ledger = new Ledger(options.folder);
  const side = await openWith(options, (args) => {
    if (actsFirst) ledger.execute(args);
    process.kill(process.pid, "SIGKILL");
  });
  const run = await side.start(newJob(1));
  ledger.note("run", run.id);
  await side.approve(run, await side.pending(run));
}

export async function recover(options) {
  const ledger = new Ledger(options.folder);
  const side = await openWith(options, ledger.execute);
  const run = await side.recover(ledger.subjectsOf("run")[0]);
  const outcome = { isDone: side.answer(run) === ANSWER, asksPerson: side.asksPerson?.(run) };
  await side.close();
  return { ...outcome, effects: ledger.subjectsOf("effect").length };
}

/** Gives the effects of each run, and whether one of its two approvals got the answer. */
export async function approveTwice({ options, runs }) {
  const ledger = new Ledger(options.folder);
  const side = await openWith(options, (args) => setTimeout(TOOL_MS, ledger.execute(args)));
  const trials = [];
  while (trials.length < runs) {
    const run = await side.start(newJob(1));
    const request = await side.pending(run);
    const tries = await Promise.allSettled([side.approve(run, request), side.approve(run, request)]);
    trials.push({
      effects: ledger.subjectsOf("effect").filter((orderId) => orderId === request.args.order_id).length,
      isDone: tries.some(({ value }) => value && side.answer(value) === ANSWER),
    });
  }
  await side.close();
  return trials;
}
