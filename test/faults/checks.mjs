import { isDeepStrictEqual } from "node:util";
import { ALL, hasEnded, INJECTED } from "./life.mjs";
import { refOf } from "./receiver.mjs";
import { checkSends } from "./send-checks.mjs";
import { QUORUM_OVER } from "./staff.mjs";

export const OUTAGE_LIMIT_MS = 300_000;
/** A run fails once it has lost its node this often in a row. */
const MOST_LOSSES = 5;

const OPEN = ["pending", "ready", "dispatched", "uncertain"];
const isOpen = ({ status }) => OPEN.includes(status);

/** Each call has exactly one result, straight after it. */
export function checkHistory(world, messages) {
  const shape = messages.map(({ role, tool_call_id }) => (role === "tool" ? tool_call_id : role));
  const due = messages.flatMap(({ role, tool_calls = [] }) =>
    role === "tool" ? [] : [role, ...tool_calls.map(({ id }) => id)],
  );
  world.require(isDeepStrictEqual(shape, due), `a thread reads ${shape}, and not ${due}`);
}

/** What must hold after every commit. */
export async function checkRows({ world, reader }) {
  const [runs, actions, approvals] = await Promise.all(["runs", "actions", "approvals"].map((t) => reader[t]({}, ALL)));
  for (const run of runs) {
    world.require((run.checkpoint !== null) === (run.phase === "parked"), `${run.id} has a stale checkpoint`);
    for (const { kind } of run.checkpoint?.waits ?? []) world.reach(`waits on ${kind}`);
    world.require(run.error?.code !== "internal_error", `${run.id} failed: ${run.error?.message}`);
    const open = [...actions.filter(isOpen), ...approvals.filter(isOpen)].filter(({ run_id }) => run_id === run.id);
    const children = runs.filter((child) => child.parent_id === run.id && !hasEnded(child));
    world.require(!hasEnded(run) || children.length === 0, `${run.id} has ended, and a run under it has not`);
    world.require(run.open_count === open.length + children.length, `${run.id} miscounts what it has open`);
    for (const { id, status } of hasEnded(run) ? open : []) {
      const mayOutlive = status === "uncertain" || (status === "dispatched" && run.phase !== "closed");
      world.require(mayOutlive, `${id} is ${status} after its run ended`);
      world.reach(`${status} after its run ended`);
    }
  }
  for (const { id, action_id } of approvals.filter((approval) => isOpen(approval) && approval.action_id)) {
    const action = actions.find((one) => one.id === action_id);
    world.require(action.status === "pending" && action.approval_id === id, `${id} is pending for nothing`);
  }
  for (const action of actions.filter(({ lock }) => lock !== null)) {
    // A retry that waits for a second vote keeps its target, since the first attempt is still in doubt.
    const mayLock = action.status === "pending" ? action.in_doubt : isOpen(action);
    world.require(mayLock, `${action.id} is ${action.status}, and has a lock`);
    const holders = actions.filter(({ lock, target_key }) => lock === "held" && target_key === action.target_key);
    world.require(holders.length === 1, `the target of ${action.id} has ${holders.length} holders`);
  }
}

/** With the store well and no short timer left, a run has ended, is in line on its thread, or shows what it needs. */
export async function checkWaits({ world, reader }, api) {
  for (const { id, status, waiting_on, thread_id } of (await api.runs.list({ limit: 1000 })).runs) {
    if (hasEnded({ status })) continue;
    if (status === "queued" && thread_id && (await reader.thread(thread_id)).line.indexOf(id) > 0) {
      world.reach("in line on a thread");
      continue;
    }
    world.require(status === "waiting" && waiting_on.length > 0, `${id} is stuck: ${status}, with nothing to wait on`);
    for (const wait of waiting_on) {
      const row = await (wait.kind === "approval" ? reader.approval(wait.id) : reader.action(wait.id));
      const isTrue = { approval: row.status === "pending", resolution: row.status === "uncertain" };
      world.require(isTrue[wait.kind] ?? row.lock === "wanted", `${id} waits on a ${wait.kind} that is ${row.status}`);
    }
  }
}

export async function checkEnd(simulation, api) {
  await checkSends(simulation);
  await checkTold(simulation);
  await checkOutcomes(simulation);
  await checkAcknowledged(simulation);
  checkResolvers(simulation);
  await checkRuns(simulation, api);
  await checkOutages(simulation);
  // The upgrade's tests also run this on 0.1.0, which has no chain.
  const [broken] = (await simulation.world.product.checkChain?.(simulation.reader)) ?? [];
  simulation.world.require(!broken, `the chain is broken: ${broken}`);
  for (const { message, cause, stack } of simulation.lives.flatMap(({ logged }) => logged)) {
    const hadDoubt = ["fail", "lose ack", "lose notice"].some((fate) =>
      simulation.world.reached.has(`commit: ${fate}`),
    );
    const mayMissNews = simulation.network || hadDoubt;
    const missedNews = cause === "the lease was lost" && mayMissNews;
    simulation.world.require(missedNews || cause?.includes(INJECTED), `it logged "${message}" (${cause ?? stack})`);
  }
}

async function checkTold({ world, receiver, reader, told, proposals }) {
  const actions = await reader.actions({}, ALL);
  for (const [{ name, tool_call_id, content, is_error }, order] of told) {
    if (["look", "ask_user", "helper"].includes(name)) continue;
    const action = actions.find((one) => one.tool_call_id === tool_call_id);
    const ref = action ? refOf(action.args, action.id) : tool_call_id;
    // A node that lacked the tool said so truly, and lost the run with that unstored. Another then began it afresh.
    if (/no longer exists|There is no tool/.test(content) && order < proposals.get(action?.id)) continue;
    const hasHappened = receiver.effectsOf(ref).length > 0;
    if (/may have happened/.test(content)) world.reach("model told of doubt");
    else if (is_error || content.includes("by hand"))
      world.require(!hasHappened, `${ref} happened, but the model was told: ${content}`);
    else world.require(hasHappened, `${ref} did not happen, but the model was told: ${content}`);
  }
}

/** It neither crashed nor stalled, so nothing kept it from recording what it knew. */
const isSteady = ({ isDead, hasStopped, stalls }) => (!isDead || hasStopped) && stalls.length === 0;

async function checkOutcomes({ world, receiver, reader }) {
  const actions = await reader.actions({ side_effect: "write" }, ALL);
  for (const { id, args, status, error, resolution, original_args } of actions) {
    const ref = refOf(args, id);
    if (error?.code === "skipped") world.reach("write skipped");
    const hasHappened = receiver.effectsOf(ref).length > 0;
    world.require(hasHappened === (status === "succeeded"), `${ref} is ${status}, against the receiver's books`);
    world.require(!isOpen({ status }), `${ref} is still ${status}`);
    world.reach(`write ${status}`);
    if (hasHappened && original_args) world.reach("edited write ran");
    const wasKnown = receiver.requests.some((send) => send.ref === ref && send.wasConfirmed && isSteady(send.life));
    world.require(!wasKnown || resolution?.outcome !== "happened", `the known outcome of ${ref} was dropped`);
  }
  for (const { ref } of receiver.requests) {
    const count = actions.filter(({ args, id }) => refOf(args, id) === ref).length;
    world.require(count === 1, `${ref} was sent, and is on record ${count} times`);
  }
}

/** Two clicks on one thing can both count only as the votes of a quorum. */
function areRivals(one, other) {
  if (one.id !== other.id || one.attempt !== other.attempt) return false;
  // A retry that is held back unsent leaves the same attempt uncertain again.
  if ([one, other].some(({ outcome }) => outcome === "retry")) return false;
  return !(one.needsTwo && [one, other].some(({ decision }) => decision === "approve"));
}

async function checkAcknowledged({ world, reader, people, staff }) {
  const acknowledged = people.requests.filter(({ fate }) => fate === "acknowledged");
  for (const request of acknowledged) {
    const { kind, id, reply, order } = request;
    const isKept = {
      start: () => reader.run(reply.id),
      cancel: async () => (await reader.run(id)).status === "cancelled",
      decide: async () => (await reader.approval(id)).decisions.some(({ decision }) => decision === request.decision),
      change: () => staff.changes.some(({ name, rights }) => name === request.name && rights === request.rights),
      resolve: async () => (await reader.action(id)).resolution,
    };
    world.require(await isKept[kind](), `request ${order} was acknowledged, and then lost`);
    const twins = acknowledged.filter((other) => other !== request && other.kind === kind);
    if (kind === "start") {
      const isOneRun = twins.every((other) => other.input !== request.input || other.reply.id === reply.id);
      world.require(isOneRun, `request ${order} started two runs`);
    } else if (kind !== "change") {
      const rival = twins.find((other) => areRivals(request, other));
      world.require(!rival, `requests ${order} and ${rival?.order} both won`);
    }
  }
}

/** Those who could have voted on a call include those who were asked before an edit, or for a grant of its tool. */
function checkResolvers({ world, people, staff, receiver }) {
  for (const { kind, fate, by, ref, args, order, answered } of people.requests) {
    if (kind !== "resolve" || fate !== "acknowledged") continue;
    const meanwhile = staff.changes.map((change) => change.order + 1).filter((at) => at > order && at <= answered);
    const tool = receiver.requests.find((send) => send.ref === ref)?.tool.name;
    const wasPutToFinance = people.requests.some(
      (one) => one.needsTwo && one.order < order && (one.ref === ref || (one.grant && one.tool === tool)),
    );
    const amount = wasPutToFinance ? QUORUM_OVER + 1 : args.amount;
    const couldVote = [order, ...meanwhile].some((at) => staff.mayVote(by, amount, at));
    world.require(couldVote, `${ref} was resolved by ${by}, who could not have voted on it`);
  }
}

/** A run that has work to lose may fail only once its model has been down at every try for the whole limit. */
async function checkOutages({ world, reader, receiver, askings, failedTries }) {
  const runs = await reader.runs({}, ALL);
  const rootOf = (runId) => runs.find(({ id }) => id === runId)?.root_run_id;
  for (const { id, kind, root_run_id, status, error } of runs) {
    const last = failedTries.findLast(({ run_id }) => run_id === id);
    if (error?.code === "model_error" && !last) {
      // A roundtable fails with this code when each of its two reporters has failed or been cancelled.
      const unfinished = runs.filter((child) => child.parent_id === id && child.status !== "done");
      const isInherited =
        kind === "roundtable" ? unfinished.length >= 2 : unfinished.some((one) => one.error.code === "model_error");
      world.require(isInherited, `${id} failed on a model that was never down: ${error.message}`);
    }
    if (!last) continue;
    const first = failedTries.find(({ run_id, step }) => run_id === id && step === last.step);
    // Like every deadline, the limit also passes when the wall clock is set ahead.
    const downMs = Math.max(last.atMs - first.atMs, last.wallMs - first.wallMs);
    const isEarlierWork = ({ run_id, order }) => rootOf(run_id) === root_run_id && order < last.order;
    const hasWorkToLose = [...receiver.requests, ...askings].some(isEarlierWork);
    if (error?.code === "model_error") {
      world.require(
        !hasWorkToLose || downMs >= OUTAGE_LIMIT_MS,
        `${id} had work to lose, and failed on a short outage`,
      );
      world.reach(hasWorkToLose ? "failed on a long outage" : "failed on an outage, with nothing to lose");
    } else if (status === "done" && hasWorkToLose && downMs > 10_000) world.reach("outlasted an outage");
  }
}

async function checkRuns({ world, reader, lives }, api) {
  const lostNodes = lives.reduce((sum, life) => sum + life.stalls.length + (life.isDead && !life.hasStopped), 0);
  const runs = await reader.runs({}, ALL);
  for (const run of runs) {
    world.require(hasEnded(run) && run.phase === "closed", `${run.id} never ended: it is ${run.status}`);
    const mayFail =
      run.error?.code === "node_lost"
        ? lostNodes >= MOST_LOSSES
        : ["tool", "workflow"].includes(run.kind) || run.error?.code === "model_error";
    world.require(mayFail || run.status !== "failed", `${run.id} failed: ${run.error?.message}`);
    world.reach(`${run.kind} run ${run.status === "cancelled" ? run.error.code : run.status}`);
    const facts = await reader.journal(run.id, 0, ALL.limit);
    const isWhole = facts.length === (run.store ? run.last_seq : 0) && facts.every(({ seq }, at) => seq === at + 1);
    world.require(isWhole, `the journal of ${run.id} has ${facts.length} facts, of ${run.last_seq}`);
    const keys = facts.flatMap(({ key }) => key ?? []);
    world.require(new Set(keys).size === keys.length, `the journal of ${run.id} has a key twice`);
    if (!run.store) world.reach("run forgotten");
    for (const { type } of facts) world.reach(type);
  }
  for (const id of new Set(runs.flatMap(({ thread_id }) => thread_id ?? []))) {
    checkHistory(world, (await api.threads.get(id)).messages);
    world.require((await reader.thread(id)).line.length === 0, `${id} is still busy`);
  }
  const { approvals_pending, checkpoints, ...counted } = await reader.counts();
  const factCount = runs.reduce((sum, run) => sum + (run.store ? run.last_seq : 0), 0);
  world.require(counted.facts === factCount, `${counted.facts} facts are counted, of ${factCount}`);
  for (const status of ["done", "failed", "cancelled"]) {
    const { length } = runs.filter((run) => run.status === status);
    world.require((counted.runs[status] ?? 0) === length, `the count of ${status} runs is not ${length}`);
  }
  world.require(approvals_pending + checkpoints === 0, "an approval or a checkpoint is left over");
}
