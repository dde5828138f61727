// Makes a call that this process has claimed: it keeps the lease meanwhile, and reports the outcome. The MCP wrappers
// use it too.

import type { Api } from "../../app.js";
import { DEFAULT_LEASE_SECONDS, type GuardedCall, type Report } from "../../features/guard/contract.js";
import { sleep, systemClock } from "../../lib/clock.js";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { toJson } from "../../lib/json.js";
import type { Connection } from "./connect.js";

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 1000;
/** A claim whose reply was lost is worth asking about for as long as its lease lasts. */
const CLAIM_PATIENCE_MS = DEFAULT_LEASE_SECONDS * 1000;
/** Longer than a server holds any of these requests. */
const ANSWER_MS = 40_000;

export function isPassing(error: unknown, { isEmbedded }: Connection): boolean {
  const passing = ["server_unreachable", "store_unavailable", "rate_limited", ...(isEmbedded ? [] : ["stopping"])];
  return error instanceof OnceoverError && passing.includes(error.code);
}

/** No connection was made, so the request cannot have changed anything. */
function neverLeft({ cause }: Error): boolean {
  const first = (cause instanceof AggregateError ? cause.errors[0] : cause) as NodeJS.ErrnoException | undefined;
  return first?.syscall === "connect" || first?.syscall === "getaddrinfo" || first?.message === "bad port";
}

interface Patience {
  untilMs: number;
  signal?: AbortSignal | undefined;
  /** If the request lands, this process may have the call. So it is not cut off, and a lost reply is asked for again. */
  isClaim?: true;
}

/** Sends a request until it is answered. Every request of the protocol is safe to repeat. */
export async function persist<Reply>(
  connection: Connection,
  { untilMs, signal, isClaim }: Patience,
  send: (api: Api["guard"], options: { signal: AbortSignal }) => Promise<Reply>,
): Promise<Reply> {
  let lostAtMs: number | undefined;
  for (let retryMs = FIRST_RETRY_MS; ; retryMs = Math.min(2 * retryMs, LAST_RETRY_MS)) {
    signal?.throwIfAborted();
    const request = new AbortController();
    const cutOff = () => request.abort(signal?.reason);
    if (!isClaim) signal?.addEventListener("abort", cutOff);
    const silence = () => new OnceoverError("server_unreachable", `Onceover gave no answer in ${ANSWER_MS / 1000} s.`);
    const timer = setTimeout(() => request.abort(silence()), ANSWER_MS);
    try {
      return await send(await connection.api(true), { signal: request.signal });
    } catch (error) {
      if (!isPassing(error, connection)) throw error;
      if (isClaim && !neverLeft(error as Error)) lostAtMs ??= Date.now();
      if (Date.now() >= Math.max(untilMs, (lostAtMs ?? 0) + CLAIM_PATIENCE_MS)) throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cutOff);
    }
    await sleep(systemClock, retryMs, signal);
  }
}

export type Outcome = Omit<Report, "claim_id">;

const HEARTBEAT_MS = (DEFAULT_LEASE_SECONDS * 1000) / 5;
/** How long a tool has to return once its time is up. */
const GRACE_MS = 500;
/** How long the caller of a tool is kept waiting for its report to be taken. */
const REPORT_PATIENCE_MS = 60_000;

/**
 * Runs `work`, which must not reject, and gives the call as its report left it. That is undefined if the server could
 * not be told in time. The report is then still tried for as long as the process lives.
 */
export async function attempt(
  connection: Connection,
  call: GuardedCall,
  claim_id: string,
  work: (signal: AbortSignal) => Promise<Outcome>,
): Promise<GuardedCall | undefined> {
  const tell = (outcome: Outcome) => report(connection, call.id, { ...outcome, claim_id });
  if (call.is_cancelled) return tell({ outcome: "refused", error: "Its run was cancelled before it was made." });
  const controller = new AbortController();
  const beat = async () => {
    const { is_cancelled } = await (await connection.api(false)).heartbeat(call.id, { claim_id });
    if (is_cancelled) controller.abort();
  };
  // A heartbeat that fails changes nothing here. The call goes on, and its report settles it however late.
  const beating = setInterval(() => beat().catch(() => {}), HEARTBEAT_MS);
  const error = `No answer came in ${call.timeout_seconds} s.`;
  const over = new AbortController();
  const timedOut = sleep(systemClock, call.timeout_seconds * 1000, over.signal).then(async () => {
    controller.abort(new DOMException(error, "TimeoutError"));
    await sleep(systemClock, GRACE_MS, over.signal);
  });
  const working = work(controller.signal);
  const outcome = await Promise.race([working, timedOut]);
  over.abort();
  clearInterval(beating);
  // An error that follows an abort may have been caused by it, so it does not prove that the call failed.
  if (outcome)
    return tell(
      controller.signal.aborted && outcome.outcome === "refused" ? { ...outcome, outcome: "threw" } : outcome,
    );
  void working.then((late) => (late.outcome === "succeeded" ? tell(late) : undefined));
  return tell({ outcome: "lost", error });
}

async function report(connection: Connection, id: string, whole: Report): Promise<GuardedCall | undefined> {
  let body = whole;
  async function send(api: Api["guard"], options?: { signal: AbortSignal }): Promise<GuardedCall> {
    try {
      body = { ...body, result: toJson(body.result) };
      return await api.report(id, body, options);
    } catch (error) {
      const isUnfit = !(error instanceof OnceoverError) || ["too_large", "invalid_request"].includes(error.code);
      if (!isUnfit) throw error;
      // The call has happened, which must be recorded even if its result cannot be.
      const note = `[The tool's result could not be stored: ${messageOf(error)}]`;
      body = { ...body, ...(body.outcome === "succeeded" ? { result: note } : { error: note }) };
      return api.report(id, body, options);
    }
  }
  function keepTrying(error: unknown): undefined {
    const again = () => connection.api(false).then(send).catch(keepTrying);
    if (isPassing(error, connection)) setTimeout(again, HEARTBEAT_MS).unref();
    else
      process.emitWarning(`Onceover did not take the outcome of ${id}, so it will be uncertain. ${messageOf(error)}`);
  }
  return persist(connection, { untilMs: Date.now() + REPORT_PATIENCE_MS }, send).catch(keepTrying);
}
