// The gate is the only path from a program to a tool. This file has its entry points, and the loop that takes one
// action from its proposal to its end. A call is validated in propose.ts, judged in judge.ts, put to people in
// approvals.ts and decide.ts, checked again in dispatch.ts, and sent in sender.ts. If its outcome is lost, recover.ts
// finds it out. Another process makes the calls of a remote tool, by way of callers.ts. Several calls under
// one approval are a plan, in plans/.

import { isoTime, sleep } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import type { Program, RunContext } from "../engine/context.js";
import { type ActionRecord, isSettled, type Moves, nextKey, replayAction, versionKey } from "../model/action.js";
import type { Approval, ApprovalRecord } from "../model/approval.js";
import type { Caller } from "../model/caller.js";
import type { Rows } from "../model/change.js";
import type { FactBody, FactName } from "../model/fact.js";
import type { PlanOutcome } from "../model/plan.js";
import type { EditPreview, ResolutionReview } from "../policy/review.js";
import { ask, expire, type Question, reconsider, withdraw } from "./approvals.js";
import { awaitClaim, hear, type Pause, type Word } from "./callers.js";
import { type Choice, decide, type Edit, previewEdit } from "./decide.js";
import { dispatch, isUncountedWrite, TOOL_AWAY, Unclaimed } from "./dispatch.js";
import { decidePlan, previewPlanEdit, reconsiderPlan } from "./plans/decide.js";
import { type PlanProposal, runPlan } from "./plans/run.js";
import type { Calls, Steer } from "./plans/steps.js";
import { type Proposal, propose, storableArguments } from "./propose.js";
import { readFor } from "./reads.js";
import { type Resolution, recover, resolve, reviewResolution, settleOutlivingWrites } from "./recover.js";
import { proposedDigestOf } from "./repeats.js";
import {
  type Control,
  type GateOptions,
  type PinnedTools,
  type RunScope,
  runScopeOf,
  type Scope,
  type ScopeOptions,
  scopeOf,
  waitAside,
} from "./scope.js";
import { Sender } from "./sender.js";
import { WantedSignIn } from "./sign-in.js";
import { awaitGoAhead, isHalted, type ModelStep, type ModelWork, modelStep } from "./spending.js";
import { completeDefinition, hasWorkToLose, outlastOutage } from "./tools.js";
import { findUndo, type Undo, undoFor } from "./undo.js";

export type UndoProposal = Omit<Proposal, "tool" | "args"> & { undoes: string };

/** Programs call tools, ask questions and call models through this class, and the API hands it people's decisions. */
export class Gate {
  private readonly sender: Sender;
  private readonly options: ScopeOptions;

  constructor(options: GateOptions) {
    this.options = { ...options, read: readFor };
    this.sender = new Sender(options);
  }

  /**
   * Gives each call's action once all are settled. Their approvals are raised together, reads run in parallel,
   * and writes run one at a time. Calls that have a place must all be of one reply.
   */
  async call<const Given extends readonly Proposal[]>(context: RunContext, proposals: Given, control?: Control) {
    return Promise.all(this.callEach(context, proposals, () => control)) as Promise<{
      [_ in keyof Given]: ActionRecord;
    }>;
  }

  /** Like `call`, but gives one promise for each call, for a program that acts on each as it settles. */
  callEach(
    context: RunContext,
    proposals: readonly Proposal[],
    controlOf: (index: number) => Control | undefined,
  ): Promise<ActionRecord>[] {
    const scope = runScopeOf(this.options, context);
    const fresh = proposals.filter((proposal) => !isRecorded(scope, proposal));
    const order = proposals[0]?.place?.order;
    const admit = () => enter(scope, proposals, fresh, fresh[0] && controlOf(proposals.indexOf(fresh[0])));
    const proposed = order ? order.admit(admit) : admit();
    const lane = new WriteLane(context);
    return proposals.map(async (proposal, index) => {
      await proposed;
      const control = controlOf(index);
      const action = await drive(control ? { ...scope, control } : scope, this.sender, proposal, lane, index);
      proposal.place?.order.endAction(proposal.place.position, action);
      return action;
    });
  }

  /** Proposes the call that reverses an action. Gives that call's action once it is settled, or why there is none. */
  async undo(context: RunContext, proposal: UndoProposal, control?: Control): Promise<ActionRecord | string> {
    const found = await findUndo(runScopeOf(this.options, context), `${proposal.key}/found`, proposal.undoes);
    if (!found.call) return found.reason;
    const [action] = await this.call(context, [{ ...proposal, ...found.call }], control);
    return action;
  }

  /** Has a plan approved, makes its steps in order, and says what became of each. */
  plan(context: RunContext, proposal: PlanProposal, control?: Control): Promise<PlanOutcome> {
    const scope = runScopeOf(this.options, context, control);
    function told<Result extends ActionRecord | string>(result: Result): Result {
      if (typeof result !== "string") proposal.onAction?.(result);
      return result;
    }
    const calls: Calls = {
      drive: (key, steer) => drive(scope, this.sender, { key, steer }, new WriteLane(context), 0).then(told),
      // A plan that is withdrawn halfway has stopped too, so its undos are not withdrawn with it.
      undo: (undo) => this.undo(context, undo).then(told),
    };
    return runPlan(scope, calls, proposal);
  }

  /**
   * Gives the run's pinned definition with its tool set. The run may park first, if an MCP server that it needs is
   * down.
   */
  definitionOf(context: RunContext): Promise<PinnedTools> {
    return completeDefinition(runScopeOf(this.options, context));
  }

  hasWorkToLose(context: RunContext): Promise<boolean> {
    return context.busyWith(hasWorkToLose(runScopeOf(this.options, context)));
  }

  ask(context: RunContext, question: Question, control?: Control): Promise<Approval> {
    return ask(runScopeOf(this.options, context, control), question);
  }

  modelStep<Name extends FactName>(
    context: RunContext,
    step: ModelStep<Name>,
    work: ModelWork<NoInfer<Name>>,
  ): Promise<FactBody<Name>> {
    const scope = runScopeOf(this.options, context, { withdrawal: step.withdrawal });
    return modelStep(scope, this.options.prices ?? {}, step as ModelStep, work as ModelWork) as Promise<FactBody<Name>>;
  }

  async decide(caller: Caller, approval: ApprovalRecord, choice: Choice): Promise<Moves> {
    return (approval.kind === "plan" ? decidePlan : decide)(await this.scopeAround(approval), caller, approval, choice);
  }

  async previewEdit(caller: Caller, approval: ApprovalRecord, edit: Edit): Promise<EditPreview> {
    const preview = approval.kind === "plan" ? previewPlanEdit : previewEdit;
    return preview(await this.scopeAround(approval), caller, approval, edit);
  }

  async reconsider(approval: ApprovalRecord): Promise<Moves> {
    return (approval.kind === "plan" ? reconsiderPlan : reconsider)(await this.scopeAround(approval), approval);
  }

  async reviewResolution(caller: Caller, action: ActionRecord): Promise<ResolutionReview> {
    return reviewResolution(await this.scopeAround(action), caller, action);
  }

  async resolve(caller: Caller, action: ActionRecord, resolution: Resolution): Promise<Moves> {
    return resolve(await this.scopeAround(action), caller, action, resolution);
  }

  /** Gives the rows that a caller of a remote tool makes with what it says, if that changes anything. */
  async hear(action: ActionRecord, word: Word): Promise<Rows | undefined> {
    return hear(await this.scopeAround(action), action, word);
  }

  /** The call that would reverse an action, or why there is none. It changes nothing. */
  async undoFor(action: ActionRecord): Promise<Undo> {
    return undoFor(await this.scopeAround(action), action);
  }

  /** The program for a run that has ended while some of its writes were still in flight. */
  readonly aftermath: Program = async (context) => {
    await context.busyWith(settleOutlivingWrites(runScopeOf(this.options, context), this.sender));
    return {};
  };

  /** Waits for the writes in flight, for up to `limits.stop_seconds`. */
  drain(): Promise<void> {
    return this.sender.drain(this.options.limits.stop_seconds);
  }

  private async scopeAround({ workspace_id, run_id }: ActionRecord | ApprovalRecord): Promise<Scope> {
    const run = await this.options.store.in(workspace_id).run(run_id);
    invariant(run, `${run_id} is not in the store`);
    return scopeOf(this.options, run);
  }
}

/** Records the calls that are new, and enters every call in the order of its reply. */
async function enter(
  scope: RunScope,
  proposals: readonly Proposal[],
  fresh: readonly Proposal[],
  control: Control = {},
): Promise<void> {
  const { context } = scope;
  for (const { key, place } of proposals) {
    const recorded = place && context.peek(versionKey(key, 0));
    if (recorded) place.order.enterAction(place.position, replayAction(undefined, recorded));
  }
  if (!fresh[0]) return;
  const key = versionKey(fresh[0].key, 0);
  void context.append(await outlastOutage({ ...scope, control }, key, (onOutage) => propose(scope, fresh, onOutage)));
}

/** A program that replays must propose what it did before, or it would be handed another call's result. */
function isRecorded({ context, limits }: RunScope, proposal: Proposal): boolean {
  const fact = context.peek(versionKey(proposal.key, 0));
  if (!fact) return false;
  invariant(fact.data.tool === proposal.tool, `the call recorded as ${proposal.key} is to another tool`);
  const isSame = fact.internal?.proposed_digest === proposedDigestOf(storableArguments(proposal, limits));
  invariant(isSame, `the call recorded as ${proposal.key} has other arguments`);
  return true;
}

/** A shorter pause than this is spent in memory, so that users do not see the run as waiting. */
const PARK_FOR_PAUSES_OVER_MS = 30_000;

/**
 * Takes one proposed action to its end. An action's state is the sum of its facts, whoever wrote them. If the journal
 * already has the next fact, the loop applies it. Otherwise the loop makes the move that the state calls for.
 */
async function drive(
  scope: RunScope,
  sender: Sender,
  proposal: Pick<Proposal, "key" | "place"> & { steer?: Steer },
  lane: WriteLane,
  index: number,
): Promise<ActionRecord> {
  const { context } = scope;
  let action = replayAction(undefined, await context.wait(versionKey(proposal.key, 0)));
  const prerequisites = proposal.place?.order.prerequisitesOf(proposal.place.position);
  while (!isSettled(action)) {
    const earlier = hasNotBegun(action) ? prerequisites : undefined;
    // A retry that waits for votes keeps its target's lock, so it keeps the lane too. Otherwise another write could
    // take the lane and then wait for that lock for ever.
    const needsLane = action.side_effect === "write" && (action.status !== "pending" || action.lock !== null);
    if (!needsLane) lane.leave(index);
    if (context.peek(nextKey(action))) action = replayAction(action, await context.wait(nextKey(action)));
    else if (earlier?.withdrawal.isDue || (earlier && action.status === "pending")) {
      await move({ ...scope, control: { withdrawal: earlier.withdrawal } }, sender, action);
    } else if (earlier?.open) await earlier.open;
    else if (needsLane && !lane.isTakenBy(index)) {
      await lane.enter(index, action);
    } else await (proposal.steer?.(action) ?? move(scope, sender, action));
  }
  lane.leave(index);
  return action;
}

/**
 * A write depends on the earlier writes of its reply only until it begins. A person who chooses to send it again has
 * overruled them.
 */
function hasNotBegun({ attempt_count, lock, resolution }: ActionRecord): boolean {
  return attempt_count === 0 && lock === null && resolution === null;
}

/** Makes the one move that the action's state calls for, or waits for someone else to make it. */
async function move(scope: RunScope, sender: Sender, action: ActionRecord): Promise<unknown> {
  const { context, clock, control } = scope;
  const { id, status } = action;
  const next = nextKey(action);
  const isWithdrawn = () => control.withdrawal?.isDue === true;
  if (isWithdrawn() && (status === "pending" || status === "ready")) {
    return context.busyWith(withdraw(scope, action.approval_id, action));
  }
  if (status === "pending") {
    const approvalId = action.approval_id ?? "";
    const decided = context.wait(next, { kind: "approval", id: approvalId }, action.expires_at_ms ?? 0);
    return (await waitAside(control, decided)) || isWithdrawn() || context.busyWith(expire(scope, approvalId, action));
  }
  if (status === "uncertain") return waitAside(control, context.wait(next, { kind: "resolution", id }));
  if (action.lock === "wanted") return waitAside(control, context.wait(next, { kind: "target", id }));
  if (action.outage && clock.now() < action.outage.retry_at_ms) {
    const { retry_at_ms } = action.outage;
    const on = { kind: "tool" as const, id, cause: action.error?.message, retry_at: isoTime(retry_at_ms) };
    return waitAside(control, context.wait(next, on, retry_at_ms));
  }
  if (action.lock === null && isUncountedWrite(action) && isHalted(context)) return awaitGoAhead(scope);
  if (control.slot?.isOccupied === false) return control.slot.enter();

  const inFlight = sender.inFlight(id);
  if (inFlight) return context.busyWith(inFlight);
  if (status === "ready") {
    const step = await context.busyWith(context.withPlace(() => dispatch(scope, sender, action)));
    if (step instanceof Unclaimed) return sitOut(scope, action, await awaitClaim(scope, action, step.tool));
    if (step instanceof WantedSignIn) return step.wait(scope, next, id);
    return step === TOOL_AWAY && waitAside(control, context.wait(next, { kind: "tool", id }));
  }
  // A withdrawn write is recovered as one whose run has ended: its outcome is found out, and it is not sent again.
  const recovering = isWithdrawn() ? { ...scope, run: { ...scope.run, status: "cancelled" as const } } : scope;
  return sitOut(scope, action, await context.busyWith(recover(recovering, sender, action)));
}

function sitOut({ context, clock, control }: RunScope, action: ActionRecord, pause: Pause): unknown {
  if (!pause) return;
  const { untilMs, isForCaller } = pause;
  const pauseMs = untilMs - clock.now();
  const moved = () => context.wait(nextKey(action), { kind: isForCaller ? "tool" : "timer", id: action.id }, untilMs);
  if (pauseMs > PARK_FOR_PAUSES_OVER_MS) return waitAside(control, moved());
  return context.busyWith<unknown>(isForCaller ? moved() : sleep(clock, pauseMs, context.released));
}

/**
 * Lets the writes that were proposed together go one at a time. Of those that are ready, the first proposed goes first.
 */
class WriteLane {
  private owner: number | undefined;
  /** The queue is kept sorted by rank, because a program may propose thousands of calls at once. */
  private readonly waiting: { index: number; rank: number; admit(): void }[] = [];

  constructor(private readonly context: RunContext) {}

  isTakenBy(index: number): boolean {
    return this.owner === index;
  }

  enter(index: number, action: ActionRecord): Promise<void> {
    return new Promise((admit) => {
      const rank = rankOf(index, action);
      this.waiting.splice(this.waiting.findLastIndex((other) => other.rank <= rank) + 1, 0, { index, rank, admit });
      void this.admitNext();
    });
  }

  leave(index: number): void {
    if (!this.isTakenBy(index)) return;
    this.owner = undefined;
    if (this.waiting.length > 0) void this.admitNext();
  }

  private async admitNext(): Promise<void> {
    // Decisions that were committed together are delivered one by one, so wait for all of them before choosing a write.
    await this.context.caughtUp();
    const next = this.owner === undefined && this.waiting.shift();
    if (!next) return;
    this.owner = next.index;
    next.admit();
  }
}

/**
 * A lower rank goes first. After a replay, the write that had the lane must get it back, because it may have locked a
 * target that an earlier write wants.
 */
function rankOf(index: number, { lock, status }: ActionRecord): number {
  if (lock !== null) return -2;
  return status === "ready" ? index : -1;
}
