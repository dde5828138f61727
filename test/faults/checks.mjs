import { isDeepStrictEqual } from "node:util";
import { ALL, hasEnded, INJECTED } from "./life.mjs";
import { ASKS_OVER, DENIES_OVER } from "./people.mjs";
import { KEY_WINDOW_MS } from "./receiver.mjs";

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
    world.require(isOpen(action) && action.status !== "pending", `${action.id} is ${action.status}, and has a lock`);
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
  checkTold(simulation);
  await checkOutcomes(simulation);
  await checkAcknowledged(simulation);
  await checkRuns(simulation, api);
  for (const { message, cause, stack } of simulation.lives.flatMap(({ logged }) => logged)) {
    const hadDoubt = ["fail", "lose ack", "lose notice"].some((fate) =>
      simulation.world.reached.has(`commit: ${fate}`),
    );
    const mayMissNews = simulation.network || hadDoubt;
    const missedNews = cause === "the lease was lost" && mayMissNews;
    simulation.world.require(missedNews || cause?.includes(INJECTED), `it logged "${message}" (${cause ?? stack})`);
  }
}

/** Whether a grant that was given before the send covers it. Each covers only so many calls. */
function useGrant(before, send, rootId, grantsUsed) {
  if (grantsUsed.has(send.ref)) return true;
  const usesOf = (request) => [...grantsUsed.values()].filter((used) => used === request).length;
  const usable = before.filter((one) => one.tool === send.tool.name && usesOf(one) < one.grant?.calls);
  const giver =
    usable.find(({ grant, root_run_id }) => grant.scope === "run" && root_run_id === rootId) ??
    usable.find(({ grant }) => grant.scope === "actor");
  return giver !== undefined && grantsUsed.set(send.ref, giver);
}

function checkBudget({ world, people }, before, { ref }, rootId, sentUnder) {
  const sent = sentUnder.set(rootId, (sentUnder.get(rootId) ?? new Set()).add(ref)).get(rootId);
  if (people.budgets.get(ref) === undefined) return;
  const raises = before.filter((one) => one.budget && one.decision === "approve" && one.root_run_id === rootId);
  const most = Math.max(people.budgets.get(ref), ...raises.map(({ budget }) => budget.up_to.write_calls));
  world.require(sent.size <= most, `${ref} is write ${sent.size} on a budget of ${most}`);
  if (sent.size > people.budgets.get(ref)) world.reach("sent on a raised budget");
}

async function checkSends(simulation) {
  const { world, receiver, people, reader } = simulation;
  const [grantsUsed, sentUnder] = [new Map(), new Map()];
  for (const send of receiver.requests) {
    const { ref, args, order } = send;
    const before = people.requests.filter((request) => request.order < order && request.fate !== "refused");
    const isApproved = before.some(
      (request) => ["approve", "edit"].includes(request.decision) && isDeepStrictEqual(request.args, args),
    );
    const { root_run_id, kind, agent, parent_id } = await reader.run(send.run_id);
    world.reach(`write by ${agent ?? kind}${parent_id ? ", a child" : ""}`);
    const needsNoGrant = args.amount <= ASKS_OVER || isApproved;
    const isAllowed = args.amount <= DENIES_OVER && (needsNoGrant || useGrant(before, send, root_run_id, grantsUsed));
    if (!needsNoGrant) world.reach("sent on a grant");
    checkBudget(simulation, before, send, root_run_id, sentUnder);
    // A dispatch that was stored before a stall is sent after it, if the lease has held.
    const stored = simulation.dispatches.findLast((one) => one.action_id === send.action_id && one.order < order);
    const hasStalled = send.life.stalls.some((stall) => stall.order < order);
    const dispatched = (hasStalled && stored?.order) || order;
    world.require(isAllowed, `${ref} was sent without permission for ${JSON.stringify(args)}`);
    const veto = before.find(
      (request) =>
        request.answered < order &&
        ((request.kind === "cancel" &&
          [send.run_id, root_run_id].includes(request.id) &&
          request.answered < dispatched) ||
          (["reject", "respond"].includes(request.decision) && request.args?.ref === ref) ||
          (["happened", "abandon"].includes(request.outcome) && request.ref === ref)),
    );
    world.require(!veto, `${ref} was sent after request ${veto?.order} had ruled it out`);

    const earlier = receiver.requests.filter((other) => other.ref === ref && other.order < order);
    const [first] = earlier;
    if (!first) continue;
    world.require(first.key === send.key && isDeepStrictEqual(first.args, args), `${ref} changed between attempts`);
    const grounds = {
      decision: before.some((one) => one.outcome === "retry" && one.ref === ref && one.order > earlier.at(-1).order),
      key: send.tool.isKeyed && send.atMs < first.atMs + KEY_WINDOW_MS,
      check: send.followsCheck,
    };
    const ground = Object.keys(grounds).find((name) => grounds[name]);
    world.require(ground, `${ref} was sent again without a key, a check or a decision`);
    world.reach(`sent again on a ${ground}`);
    // People here are truthful, so not even a decision excuses a second effect.
    world.require(receiver.effectsOf(ref).length <= 1, `${ref} took effect more than once`);
  }
}

function checkTold({ world, receiver, told }) {
  for (const { name, tool_call_id: ref, content, is_error } of told) {
    if (["look", "ask_user", "helper"].includes(name)) continue;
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
  for (const { args, status, resolution, original_args } of actions) {
    const hasHappened = receiver.effectsOf(args.ref).length > 0;
    world.require(hasHappened === (status === "succeeded"), `${args.ref} is ${status}, against the receiver's books`);
    world.require(!isOpen({ status }), `${args.ref} is still ${status}`);
    world.reach(`write ${status}`);
    if (hasHappened && original_args) world.reach("edited write ran");
    const wasKnown = receiver.requests.some(
      (send) => send.ref === args.ref && send.wasConfirmed && isSteady(send.life),
    );
    world.require(!wasKnown || resolution?.outcome !== "happened", `the known outcome of ${args.ref} was dropped`);
  }
  for (const { ref } of receiver.requests) {
    const count = actions.filter(({ args }) => args.ref === ref).length;
    world.require(count === 1, `${ref} was sent, and is on record ${count} times`);
  }
}

async function checkAcknowledged({ world, reader, people }) {
  const acknowledged = people.requests.filter(({ fate }) => fate === "acknowledged");
  for (const request of acknowledged) {
    const { kind, id, reply, order, attempt } = request;
    const isKept = {
      start: () => reader.run(reply.id),
      cancel: async () => (await reader.run(id)).status === "cancelled",
      decide: async () => (await reader.approval(id)).decisions.some(({ decision }) => decision === request.decision),
      resolve: async () => (await reader.action(id)).resolution,
    };
    world.require(await isKept[kind](), `request ${order} was acknowledged, and then lost`);
    const twins = acknowledged.filter((other) => other !== request && other.kind === kind);
    if (kind === "start") {
      const isOneRun = twins.every((other) => other.input !== request.input || other.reply.id === reply.id);
      world.require(isOneRun, `request ${order} started two runs`);
    } else if (kind !== "resolve" || request.outcome !== "retry") {
      // A retry that is held back unsent leaves the same attempt uncertain again.
      const rival = twins.find((other) => other.id === id && other.attempt === attempt && other.outcome !== "retry");
      world.require(!rival, `requests ${order} and ${rival?.order} both won`);
    }
  }
}

async function checkRuns({ world, reader }, api) {
  const runs = await reader.runs({}, ALL);
  for (const run of runs) {
    world.require(hasEnded(run) && run.phase === "closed", `${run.id} never ended: it is ${run.status}`);
    world.require(
      ["tool", "workflow"].includes(run.kind) || run.status !== "failed",
      `${run.id} failed: ${run.error?.message}`,
    );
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
  const { approvals_pending, checkpoints } = await reader.counts();
  world.require(approvals_pending + checkpoints === 0, "an approval or a checkpoint is left over");
}
