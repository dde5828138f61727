// Sends a call that has been cleared, and records what came of it. A write's dispatch is committed before the send, so
// that a crash leaves a trace, and its outcome is recorded even if its run has ended meanwhile.

import { type Clock, sleep, systemClock } from "../../lib/clock.js";
import { Countdown } from "../../lib/countdown.js";
import { messageOf } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import {
  type ActionPatch,
  type ActionRecord,
  type ActionVerb,
  isSettled,
  keepAttempt,
  moveAction,
  ORIGINS,
  rowsOf,
  UNCONFIRMED,
  withdrawAction,
} from "../model/action.js";
import { moveApproval } from "../model/approval.js";
import type { AskingContext } from "../model/asking.js";
import type { Rows } from "../model/change.js";
import { standingClaim } from "../model/claim.js";
import { hasEnded } from "../model/run.js";
import { SIGN_IN_REQUIRED } from "../model/sign-in.js";
import type { Outcome, Send, SendContext, Tool } from "../model/tool.js";
import { AttemptQuestions } from "./attempt-questions.js";
import { type GateOptions, type RunScope, recordMove, type Scope } from "./scope.js";
import { storable, toolContext, waitOutOutage } from "./tools.js";
import { noteUndo } from "./undo.js";

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 2000;

/** A write between the start of its dispatch and the record of its outcome. */
interface Flight {
  isInTime(): boolean;
  attempt?: Attempt;
  /** Resolves once what is known of the attempt is in the store. */
  recorded: Promise<void>;
}

/** Sends calls. A write in flight belongs to the sender, not to its run, so that its outcome is never dropped. */
export class Sender {
  private readonly flights = new Map<string, Flight>();
  /** The pending commits of successes that arrived after the sender had stopped waiting. */
  private readonly lateRecords = new Set<Promise<void>>();
  private dispatches = 0;
  private readonly closing = new AbortController();

  readonly startedAtMs: number;

  constructor(private readonly options: GateOptions) {
    this.startedAtMs = options.ambient.clock.now();
  }

  /**
   * Resolves once the run's journal has, or is about to have, the attempt's outcome. A write is left unsent if
   * `isInTime` is false once its dispatch is recorded.
   */
  send(scope: RunScope, before: ActionRecord, cleared: ActionPatch, tool: Tool, isInTime = () => true): Promise<void> {
    // A driver that lost its run while it checked the call must not displace its successor's flight.
    if (scope.context.released.aborted) return Promise.resolve();
    const { clock } = scope;
    const seconds = before.attempt_count === 0 ? tool.spec.idempotent_for_seconds : null;
    const patch: ActionPatch = {
      status: "dispatched",
      attempt_count: before.attempt_count + 1,
      sent_at: scope.now(),
      dispatch_id: `${this.options.store.cluster?.node ?? ""}/${scope.context.run.epoch}/${++this.dispatches}`,
      ...cleared,
      ...(before.attempt_count > 0 && { interruption: null, error: null, ...keepAttempt(before) }),
      ...(before.outage && { outage: null, error: null }),
      ...(seconds !== null && { key_window: { from_ms: clock.now(), from: clock.elapsed(), seconds } }),
    };
    if (!canSend(tool)) return lease(scope, before, patch, tool);
    if (before.side_effect === "read") return this.read(scope, before, patch, tool);
    return new Promise((letRunGoOn) => {
      const flight: Flight = { isInTime, recorded: Promise.resolve() };
      flight.recorded = this.write(scope, before, patch, tool, flight, letRunGoOn).finally(() => {
        if (this.flights.get(before.id) === flight) this.flights.delete(before.id);
        letRunGoOn();
      });
      this.flights.set(before.id, flight);
    });
  }

  /**
   * Resolves once the write's outcome is stored. A later driver of the run waits for this, and so does not treat the
   * call as interrupted.
   */
  inFlight(actionId: string): Promise<void> | undefined {
    return this.flights.get(actionId)?.recorded;
  }

  /** Whether a sender that left no outcome may be stalled on another node, and not dead. */
  get mayHaveLivePeers(): boolean {
    return this.options.store.cluster !== undefined;
  }

  private get hasLease(): boolean {
    return this.options.store.cluster?.hasLease() ?? true;
  }

  abort(actionId: string): void {
    this.flights.get(actionId)?.attempt?.abort();
  }

  /** Waits for the writes in flight. Those that take longer than `seconds` are recovered after the next start. */
  async drain(seconds: number): Promise<void> {
    await this.settle(seconds * 1000);
    for (const { attempt } of this.flights.values()) attempt?.giveUp("Onceover stopped before the answer came.");
    await this.settle(2 * ABORT_GRACE_MS);
    this.closing.abort();
  }

  // This uses the real clock, because nobody moves a test's clock while the test waits for `close`.
  private async settle(ms: number): Promise<void> {
    const done = new AbortController();
    await Promise.race([this.allRecorded(), sleep(systemClock, ms, done.signal).catch(() => {})]);
    done.abort();
  }

  private async allRecorded(): Promise<void> {
    while (this.flights.size + this.lateRecords.size > 0) {
      await Promise.all([...[...this.flights.values()].map((flight) => flight.recorded), ...this.lateRecords]);
    }
  }

  /**
   * Sends a read. A read is safe to repeat, so it waits for its commit only if it relies on votes, a grant or a limit, which the
   * commit checks.
   */
  private async read(scope: RunScope, before: ActionRecord, patch: ActionPatch, tool: LocalTool): Promise<void> {
    const { context } = scope;
    const { released } = context;
    const dispatched = moveAction(before, patch, scope.now());
    const isUnconditional = before.consent === null && !patch.authorized_by?.grant_id && !patch.shares;
    if (isUnconditional) void context.append(rowsOf([dispatched]));
    else if (!(await context.record(rowsOf([dispatched]))) || released.aborted) return;
    const attempt = startAttempt(scope.clock, dispatched.action, tool, this.questionsOf(scope, before, tool));
    const letGo = () => attempt.giveUp("The run was stopped.");
    released.addEventListener("abort", letGo);
    const report = await attempt.report;
    released.removeEventListener("abort", letGo);
    const waiting = await this.afterOutage(scope, before, report);
    if (released.aborted) return;
    if (!waiting) return void context.append(this.rowsAfter(scope, dispatched.action, report));
    await recordMove(scope, dispatched.action, { ...undoOf(before, patch), ...waiting }, "unsent");
  }

  private async write(
    scope: RunScope,
    before: ActionRecord,
    patch: ActionPatch,
    tool: LocalTool,
    flight: Flight,
    letRunGoOn: () => void,
  ): Promise<void> {
    const { context } = scope;
    const dispatched = moveAction(before, patch, scope.now());
    const { action } = dispatched;
    // The record comes before the call, so that a crash leaves a trace.
    const isRecorded = await context.record(rowsOf([dispatched]));
    // The epoch stops a stale node from writing to the store, but not from calling a tool. So the lease is checked once
    // more.
    const isTooLate = context.released.aborted || !this.hasLease || !flight.isInTime();
    if (isTooLate) return this.recordUnsent(scope, before, action, undoOf(before, patch));
    if (!isRecorded) return;

    flight.attempt = startAttempt(scope.clock, action, tool, this.questionsOf(scope, action, tool));
    const report = await flight.attempt.report;
    const waiting = await this.afterOutage(scope, before, report);
    if (waiting) return this.recordUnsent(scope, before, action, { ...undoOf(before, patch), ...waiting });
    if (action.can_undo && report.outcome.kind === "succeeded")
      report.undo = await noteUndo(scope, action, tool, report.outcome.result);
    const rows = this.rowsAfter(scope, action, report);
    // After a failure the program may repeat the call, and the check for repeats must find this outcome in the store.
    // Only a success lets the run go on before the commit.
    const isSuccess = report.outcome.kind === "succeeded";
    const landing = !context.released.aborted && (isSuccess ? context.append(rows) : context.record(rows));
    if (isSuccess) letRunGoOn();
    if (!(await landing)) await this.recordLate(scope, action, report);
    void report.stray?.then((outcome) => {
      if (outcome.kind !== "succeeded") return;
      const recorded = this.recordLate(scope, action, { outcome }).finally(() => this.lateRecords.delete(recorded));
      this.lateRecords.add(recorded);
    });
  }

  private questionsOf(scope: RunScope, action: ActionRecord, { asks }: LocalTool): AttemptQuestions | undefined {
    if (!asks) return undefined;
    return new AttemptQuestions(scope, action, (id) =>
      this.commitLate(scope, action.id, async () => {
        // The question may still be on its way to the store, and commits land in order.
        await this.options.commit({ workspace_id: action.workspace_id });
        const asked = await scope.reader.approval(id);
        if (asked?.status !== "pending") return undefined;
        return rowsOf([moveApproval(asked, { status: "cancelled" }, scope.now())]);
      }),
    );
  }

  /** Gives the patch that makes a call wait and try again, if it never left because its tool's source was down. */
  private afterOutage(scope: RunScope, before: ActionRecord, { outcome }: Report) {
    // The next dispatch finds that a sign-in is needed, and waits for it.
    if (outcome.kind === "refused" && outcome.error.code === SIGN_IN_REQUIRED && before.status === "ready") return {};
    const isDown = outcome.kind === "refused" && outcome.error.code === "tool_unavailable";
    if (!isDown || before.status !== "ready") return undefined;
    // If the store cannot say whether to wait, the refusal is still the truth, and must be recorded.
    return waitOutOutage(scope, before, outcome.error.message).catch(() => undefined);
  }

  private rowsAfter(scope: RunScope, action: ActionRecord, report: Report) {
    const [patch, verb] = stepAfter(scope, action, report);
    const move = moveAction(action, patch, scope.now(), verb);
    for (const observer of scope.observers) observer.onAttempt?.(move.action, report.outcome.kind);
    return rowsOf([move]);
  }

  /** Records what an attempt proved, although the driver that sent it no longer has the run. */
  private recordLate(scope: Scope, sent: ActionRecord, report: Report): Promise<void> {
    const step = stepAfter(scope, sent, report);
    return this.commitLate(scope, sent.id, (stored) => lateRows(scope, stored, sent, step));
  }

  /** Undoes a dispatch that may have been recorded although the call was never made, so that nobody must resolve it. */
  private recordUnsent(scope: Scope, before: ActionRecord, sent: ActionRecord, undo: ActionPatch): Promise<void> {
    return this.commitLate(scope, sent.id, async (stored) => {
      if (!isSameAttempt(stored, sent) || stored.interruption !== null) return undefined;
      const run = await scope.reader.run(sent.run_id);
      const withdrawal = run && hasEnded(run) ? withdrawAction(before, scope.clock.now()) : null;
      return rowsOf([moveAction(stored, { ...undo, ...withdrawal }, scope.now(), "unsent")]);
    });
  }

  /**
   * Commits what `plan` makes of the stored action. It retries for as long as the store is down, so that a known outcome
   * is never lost.
   */
  private async commitLate(
    { reader, clock, run, log }: Scope,
    actionId: string,
    plan: (stored: ActionRecord) => Promise<Rows | undefined>,
  ): Promise<void> {
    const closing = this.closing.signal;
    for (let retryMs = FIRST_RETRY_MS; !closing.aborted; retryMs = Math.min(retryMs * 2, LAST_RETRY_MS)) {
      try {
        const stored = await reader.action(actionId);
        const rows = stored && (await plan(stored));
        if (!rows || (await this.options.commit({ ...rows, workspace_id: run.workspace_id })) === null) return;
      } catch (error) {
        if (retryMs === FIRST_RETRY_MS)
          log.warn({ run_id: run.id, action_id: actionId, cause: messageOf(error) }, "An outcome waits for the store");
        await sleep(clock, retryMs, closing).catch(() => {});
      }
    }
  }
}

type LocalTool = Tool & { send: Send };

const canSend = (tool: Tool): tool is LocalTool => tool.send !== null;

/** Dispatches a remote tool's call to the caller that claimed it, who makes the call once it sees this commit. */
async function lease(scope: RunScope, before: ActionRecord, patch: ActionPatch, { spec }: Tool): Promise<void> {
  const nowMs = scope.clock.now();
  const claim = standingClaim(before, nowMs);
  if (!claim) return;
  const deadline_ms = nowMs + spec.timeout_seconds * 1000 + ABORT_GRACE_MS;
  const until_ms = Math.min(nowMs + claim.lease_seconds * 1000, deadline_ms);
  await recordMove(scope, before, {
    ...patch,
    dispatch_id: claim.id,
    claim_ids: [...(before.claim_ids ?? []), claim.id],
    lease: { seconds: claim.lease_seconds, until_ms, deadline_ms },
  });
}

/** Gives the rows for what a remote caller says of the attempt `sent`, however late it says it. */
export async function rowsForReport(scope: Scope, stored: ActionRecord, sent: ActionRecord, report: Report) {
  const { outcome } = report;
  if (isSettled(stored) && stored.side_effect === "read") return undefined;
  const [patch, verb] = stepAfter(scope, sent, report);
  if (outcome.kind === "lost" && stored.side_effect === "write") patch.has_stray_attempt = true;
  if (isInFlight(stored) && isSameAttempt(stored, sent)) {
    for (const observer of scope.observers) observer.onAttempt?.({ ...stored, ...patch }, outcome.kind);
  }
  // The only attempt has proved that it failed, which settles what its silence had put in doubt.
  const isInDoubt = stored.status === "uncertain" || (stored.status === "dispatched" && !isInFlight(stored));
  if (isInDoubt && patch.status === "failed" && stored.attempt_count === 1) {
    return rowsOf([moveAction(stored, { ...patch, in_doubt: false }, scope.now())]);
  }
  return lateRows(scope, stored, sent, [patch, verb]);
}

/** Gives the rows that record an attempt's step, whatever has become of the action since it was sent. */
async function lateRows(
  scope: Scope,
  stored: ActionRecord,
  sent: ActionRecord,
  [patch, verb]: Step,
): Promise<Rows | undefined> {
  const move = moveAction(stored, patch, scope.now(), verb);
  if (isInFlight(stored) && isSameAttempt(stored, sent)) return rowsOf([move]);
  if (patch.status !== "succeeded" || stored.status === "succeeded") return undefined;
  if (!isInFlight(stored) && !isSettled(stored)) {
    // People who are being asked about another attempt must not be able to approve a repeat.
    const asked = stored.status === "pending" && (await scope.reader.approval(stored.approval_id ?? ""));
    return rowsOf(asked ? [moveApproval(asked, { status: "cancelled" }, scope.now()), move] : [move]);
  }
  // The action has moved past this attempt, so the success is recorded as a separate fact.
  const data = { action_id: sent.id, attempt: sent.attempt_count, result: patch.result ?? null };
  return { facts: [{ run_id: sent.run_id, type: "attempt.succeeded_late", data }] };
}

const isInFlight = ({ status, interruption }: ActionRecord) => status === "dispatched" && interruption === null;

function isSameAttempt(stored: ActionRecord, sent: ActionRecord): boolean {
  return stored.status === "dispatched" && stored.dispatch_id === sent.dispatch_id;
}

/**
 * Gives the patch that undoes a dispatch. A field that was absent becomes null, because a fact cannot record an
 * absence.
 */
function undoOf(before: ActionRecord, dispatch: ActionPatch): ActionPatch {
  return Object.fromEntries(Object.keys(dispatch).map((name) => [name, before[name as keyof ActionRecord] ?? null]));
}

/** How long a tool has to return once its signal has fired. */
const ABORT_GRACE_MS = 1000;

interface Report {
  outcome: Outcome;
  /** The tool's eventual outcome, if the sender stopped waiting while the tool was still running. */
  stray?: Promise<Outcome>;
  /** For a success, what is known of its undo. */
  undo?: ActionPatch;
}

interface Attempt {
  report: Promise<Report>;
  /** Asks the tool to stop, and still waits for what it says. */
  abort(): void;
  /** Asks the tool to stop, and soon stops waiting. */
  giveUp(why: string): void;
}

/** Sends a read that a tool's hook asked for, and that policy has allowed. It is no action, so nothing is recorded. */
export async function sendRead(
  clock: Clock,
  read: ActionRecord,
  tool: LocalTool,
  signal: AbortSignal,
): Promise<Outcome> {
  signal.throwIfAborted();
  const attempt = startAttempt(clock, { ...read, attempt_count: 1 }, tool);
  const letGo = () => attempt.giveUp("The read was stopped.");
  signal.addEventListener("abort", letGo);
  const { outcome } = await attempt.report;
  signal.removeEventListener("abort", letGo);
  return outcome;
}

/** The only function that calls a tool's `send`. No other code makes the `SendContext` that `send` requires. */
function startAttempt(clock: Clock, action: ActionRecord, tool: LocalTool, questions?: AttemptQuestions): Attempt {
  const controller = new AbortController();
  let gaveUp: Outcome | undefined;
  let finish: (report: Report) => void = () => {};
  const report = new Promise<Report>((resolve) => {
    finish = resolve;
  });

  function giveUp(why: string): void {
    if (gaveUp) return;
    const outcome: Outcome = { kind: "lost", error: { code: "timeout", message: why } };
    gaveUp = outcome;
    cancelTimer();
    cancelTimer = clock.schedule(clock.now() + ABORT_GRACE_MS, () => finish({ outcome, stray: sending }));
    controller.abort(new DOMException(why, "TimeoutError"));
  }

  const seconds = tool.spec.timeout_seconds;
  const timeout = new Countdown(clock, seconds * 1000, () => giveUp(`No answer came in ${seconds} s.`));
  let cancelTimer = () => timeout.cancel();
  const context = toolContext(action, action.attempt_count, controller) as SendContext & AskingContext;
  if (questions) context.asker = questions.askerWith(() => timeout.pause());
  const sent = tool.send(action.args, context, action.parsed_digest ?? null);
  const sending = questions ? sent.finally(() => timeout.cancel()).finally(() => questions.close()) : sent;
  void sending.then((outcome) => {
    cancelTimer();
    // An error that follows the timeout may have been caused by the abort, so it does not prove that the call failed.
    finish({ outcome: outcome.kind === "succeeded" ? outcome : (gaveUp ?? outcome) });
    gaveUp = outcome;
  });
  return { report, abort: () => controller.abort(), giveUp };
}

const LONGEST_ERROR = 50_000;

/** A patch, and the name of its fact if the status does not give one. */
type Step = [patch: ActionPatch, verb?: ActionVerb];

/** Gives the change to the action that an attempt's report justifies. */
function stepAfter(scope: Scope, action: ActionRecord, { outcome, stray, undo }: Report): Step {
  // The result of a plan's step goes to later steps, and not straight to the client.
  const isRelayed = ORIGINS[action.origin].isRelayed && action.step === undefined;
  if (outcome.kind === "succeeded")
    return [{ ...success(scope, (isRelayed && outcome.whole) || outcome.result), ...undo }];
  const error = {
    code: outcome.error.code,
    message: scope.redact(outcome.error.message).slice(0, LONGEST_ERROR),
  };
  if (action.side_effect === "read")
    return outcome.kind === "lost" ? interruption(scope, action, error) : [{ status: "failed", error }];
  // An error proves failure only on the first attempt. A later attempt follows an interrupted one, which may have taken
  // effect.
  if (action.attempt_count === 1 && outcome.kind === "refused") return [{ status: "failed", error }];
  if (action.attempt_count === 1 && outcome.kind === "unconfirmed") {
    return [{ status: "failed", error: { ...error, code: UNCONFIRMED } }];
  }
  const wasAnswered = outcome.kind === "refused" || outcome.kind === "unconfirmed";
  const retryAfterMs = "retry_after_ms" in outcome ? outcome.retry_after_ms : undefined;
  const [patch, verb] = interruption(scope, action, error, wasAnswered);
  if (retryAfterMs !== undefined && patch.interruption) {
    const { key_window } = action;
    patch.interruption.retry_after_ms = retryAfterMs;
    if (key_window) patch.key_window = { ...key_window, deferrals: (key_window.deferrals ?? 0) + 1 };
  }
  return [stray ? { ...patch, has_stray_attempt: true } : patch, verb];
}

export function success(scope: Scope, result: unknown): ActionPatch {
  return { status: "succeeded", result: storable(result, scope), error: null, in_doubt: false };
}

export function interruption({ clock }: Scope, action: ActionRecord, error: ErrorInfo, refused = false): Step {
  const { origin, ms } = clock.elapsed();
  const interruption = { at_ms: clock.now(), noticed_ms: { [origin]: ms }, refused };
  return [{ error, interruption, in_doubt: action.side_effect === "write" }, "interrupted"];
}

declare module "../model/fact.js" {
  interface FactTypes {
    "attempt.succeeded_late": { data: { action_id: string; attempt: number; result: Json } };
  }
}
