// Takes one guarded call from its proposal to its result, by doing what each reply of the server says is next.

import { z } from "zod";
import { WAIT_SECONDS_AT_ONCE } from "../../api/methods.js";
import { actorSchema } from "../../core/model/caller.js";
import type { HookContext } from "../../core/model/tool.js";
import { type Findings, type GuardedCall, proposalSchema } from "../../features/guard/contract.js";
import { isDefinite, messageWithCauses } from "../../lib/errors.js";
import { isJsonObject, type JsonObject, toJson } from "../../lib/json.js";
import { checkedInput } from "../../lib/problems.js";
import { attempt, isPassing, type Outcome, persist } from "./attempt.js";
import type { Connection } from "./connect.js";
import { errorFor, GuardError } from "./errors.js";
import type { Arguments, Context, GuardCallOptions, PreparedTool } from "./tool.js";

const optionsSchema = z.strictObject({
  key: proposalSchema.shape.key,
  why: proposalSchema.shape.why,
  session: proposalSchema.shape.session,
  actor: actorSchema.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  wait_seconds: z.union([z.number().nonnegative(), z.literal(Number.POSITIVE_INFINITY)]).optional(),
});

/** Recovery takes a moment, and its verdict is worth more to the caller than "pending". */
const RECOVERY_MS = 5000;

/** For the tools of a framework. */
export interface Watch {
  /** Given the call whenever it has moved on. */
  onStep?: (call: GuardedCall) => void;
  /** Claims nothing, and gives undefined as soon as there is no more to wait for. */
  onlyAsks?: boolean;
}

export async function callGuarded(
  connection: Connection,
  app: string,
  tool: PreparedTool,
  given: unknown,
  options: GuardCallOptions,
  { onStep, onlyAsks }: Watch = {},
): Promise<unknown> {
  const { signal, wait_seconds = Number.POSITIVE_INFINITY, ...about } = checkedInput(optionsSchema, options);
  const untilMs = Date.now() + wait_seconds * 1000;
  const { parse, ...args } = await tool.argumentsOf(given);
  // The call has no action yet.
  const actor = about.actor ?? { id: "", email: null, attributes: {} };
  const context = { idempotency_key: "", run_id: "", action_id: "", attempt: 1, actor, signal };
  const findings = await tool.findings(parse, args.args, context);
  const claim_id = crypto.randomUUID();
  const proposal = { app, tool: await tool.declaration(), ...args, ...about, findings, ...(!onlyAsks && { claim_id }) };
  const call = await persist(connection, { untilMs: 0, signal, isClaim: true }, (api, one) =>
    api.propose(proposal, one),
  );
  const caller = new Caller(connection, tool, parse, { untilMs, signal }, claim_id, findings);
  if (!onlyAsks) return caller.follow(call, onStep);
  if (call.next === "wait") await caller.wait(call);
  return undefined;
}

class Caller {
  /** What `execute` gave or threw in this process, the last time that it ran. */
  private own: { result: unknown } | { error: unknown } | undefined;
  private announced: string | null = null;

  constructor(
    private readonly connection: Connection,
    private readonly tool: PreparedTool,
    private readonly parse: Arguments["parse"],
    private readonly patience: { untilMs: number; signal: AbortSignal | undefined },
    private claimId: string,
    private findings: Findings,
  ) {}

  async follow(first: GuardedCall, onStep?: Watch["onStep"]): Promise<unknown> {
    let call = first;
    onStep?.(call);
    while (call.next !== "done") {
      const next: GuardedCall | undefined = await this[call.next](call);
      if (this.own && "result" in this.own) return this.own.result;
      if (!next) throw this.unreported(call);
      call = next;
      onStep?.(call);
    }
    if (call.status === "succeeded") return call.result;
    const thrown = this.own && "error" in this.own ? this.own.error : undefined;
    if (call.status === "failed" && thrown !== undefined) throw thrown;
    throw Object.assign(errorFor(call), thrown !== undefined && { cause: thrown });
  }

  private unreported(call: GuardedCall): unknown {
    const thrown = this.own && "error" in this.own ? this.own.error : undefined;
    if (call.side_effect === "read" || (call.attempt_count === 1 && isDefinite(thrown, this.tool.definition)))
      return thrown;
    const error = {
      code: "outcome_unknown",
      message: thrown === undefined ? "No answer came." : messageWithCauses(thrown),
    };
    return Object.assign(new GuardError("uncertain", { ...call, error }), { cause: thrown });
  }

  async wait(call: GuardedCall): Promise<GuardedCall> {
    const { connection } = this;
    if (call.url && call.url !== this.announced) connection.announce?.(call.tool, call.url);
    this.announced = call.url;
    const isRecovering = call.status === "dispatched" && call.error !== null;
    const untilMs = Math.max(this.patience.untilMs, isRecovering ? Date.now() + RECOVERY_MS : 0);
    let latest = call;
    try {
      while (latest.next === "wait" && Date.now() < untilMs) {
        latest = await persist(connection, { ...this.patience, untilMs }, (api, options) => {
          const wait = Math.min(Math.max(untilMs - Date.now(), 0) / 1000, WAIT_SECONDS_AT_ONCE);
          return api.get(call.id, { wait }, options);
        });
      }
    } catch (error) {
      if (!isPassing(error, connection)) throw error;
    }
    if (latest.next === "wait") throw new GuardError("pending", latest);
    return latest;
  }

  private async claim(call: GuardedCall): Promise<GuardedCall> {
    const original = isJsonObject(call.original_args) ? call.original_args : undefined;
    const context = this.contextOf(call, call.attempt_count + 1);
    this.findings = await this.tool.findings(this.parse, call.args as JsonObject, context, original);
    this.claimId = crypto.randomUUID();
    const claim = { claim_id: this.claimId, stage: call.stage, findings: this.findings };
    return persist(this.connection, { ...this.patience, isClaim: true }, (api, one) => api.claim(call.id, claim, one));
  }

  private execute(call: GuardedCall): Promise<GuardedCall | undefined> {
    const { definition } = this.tool;
    const outer = this.patience.signal;
    return attempt(this.connection, call, this.claimId, async (own): Promise<Outcome> => {
      const signal = outer ? AbortSignal.any([own, outer]) : own;
      let hasBegun = false;
      try {
        const args = await this.parse(call.args as JsonObject);
        signal.throwIfAborted();
        hasBegun = true;
        const result = await definition.execute(args, { ...this.contextOf(call, call.attempt_count), signal });
        this.own = { result };
        const context = this.contextOf(call, call.attempt_count);
        const undo = await this.tool.undoOf(args, result, context, this.findings.before);
        const after = undo ? await this.tool.targetDigest(call.args as JsonObject, context) : undefined;
        return { outcome: "succeeded", result: result as Outcome["result"], undo: undo && { ...undo, after } };
      } catch (error) {
        this.own = { error };
        const isProved = !hasBegun || (isDefinite(error, definition) && !signal.aborted);
        return { outcome: isProved ? "refused" : "threw", error: messageWithCauses(error) };
      }
    });
  }

  private async reconcile(call: GuardedCall): Promise<GuardedCall> {
    const { definition } = this.tool;
    const ask = async (context: HookContext) => {
      const answer = await definition.reconcile?.(await this.parse(call.args as JsonObject), context);
      if (answer?.happened === true) return { happened: true, result: toJson(answer.result) };
      if (answer?.happened === false) return { happened: false };
      throw new Error(
        `The reconcile function of "${definition.name}" must return { happened: true } or { happened: false }.`,
      );
    };
    const answer = await this.tool
      .inTime(ask, this.contextOf(call, call.attempt_count))
      .catch((error) => ({ happened: null, error: messageWithCauses(error) }));
    const said = { attempt: call.attempt_count, ...answer };
    return persist(this.connection, this.patience, (api, options) => api.reconcile(call.id, said, options));
  }

  private contextOf({ idempotency_key, run_id, id, actor }: GuardedCall, attempt: number): Context {
    return { idempotency_key, run_id, action_id: id, attempt, actor, signal: this.patience.signal };
  }
}
