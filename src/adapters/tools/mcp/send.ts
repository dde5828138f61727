import { needsSignIn, SIGN_IN_REQUIRED } from "../../../core/model/sign-in.js";
import type { Outcome, ToolContext, ToolSpec } from "../../../core/model/tool.js";
import { type Clock, timeOrAbort } from "../../../lib/clock.js";
import { messageOf } from "../../../lib/errors.js";
import { type Json, someLeaf } from "../../../lib/json.js";
import { failure } from "../http/failure.js";
import { outcomeOf } from "./result.js";
import type { Reply, Session } from "./session.js";

/** How long a running server has to show that it still answers. */
export const ANSWER_MS = 5000;
/** The SDK always sets a timer, of 60 s unless told. This is the longest that Node takes. */
export const NO_TIMEOUT = 2 ** 31 - 1;
/** Where in `_meta` a call has its idempotency key. */
export const KEY_META = "onceover/idempotency_key";

/** A tool as its server listed it. */
export interface Callee {
  name: string;
  inputSchema?: Json | undefined;
  needsTask?: boolean;
}

/** The SDK cannot write such an integer, and a server built on it would round it and act on another number. */
export function bigIntegerProblem(args: Json): string | undefined {
  if (!someLeaf(args, (leaf) => typeof leaf === "bigint")) return undefined;
  return "an integer beyond 2^53 cannot be sent to an MCP server, which might round it. Send it as a string if the tool takes one";
}

export interface Upstream {
  /** Rejects if there is none to be had. */
  session(context: ToolContext, spec: ToolSpec): Promise<Pick<Session, "call">>;
  markHealthy?(): void;
  /** A call got no answer, so the server must show that it is well before it is sent another. */
  distrust?(): void;
  close?(): Promise<void>;
}

export function sender(server: string, upstream: Upstream, definiteErrors: boolean, clock: Clock) {
  /** Gives up well before the call's timeout, after which nobody could tell that it was never sent. */
  function sessionBy(deadlineMs: number, spec: ToolSpec, context: ToolContext): ReturnType<Upstream["session"]> {
    const { signal } = context;
    return new Promise((resolve, reject) => {
      const stopWaiting = timeOrAbort(clock, deadlineMs, signal, () => {
        const why = signal.aborted ? messageOf(signal.reason) : `the MCP server "${server}" is not answering.`;
        reject(new Error(`The call was not sent: ${why}`));
      });
      if (!signal.aborted) upstream.session(context, spec).then(resolve, reject).finally(stopWaiting);
    });
  }

  return async (callee: Callee, spec: ToolSpec, args: Json, context: ToolContext): Promise<Outcome> => {
    const problem = bigIntegerProblem(args);
    if (problem) return failure("refused", "invalid_arguments", problem);
    const deadlineMs = clock.now() + (spec.timeout_seconds * 1000) / 2;
    async function sendOnce(): Promise<Reply> {
      const reply = await (await sessionBy(deadlineMs, spec, context)).call(callee.name, args, context, callee);
      if (reply.kind === "lost" || reply.kind === "forgotten") upstream.distrust?.();
      return reply;
    }
    let reply: Reply;
    try {
      reply = await sendOnce();
      if (reply.kind === "forgotten") reply = await sendOnce();
    } catch (error) {
      // Only the wait for a session throws, so the call has not run.
      return failure("refused", needsSignIn(error) ? SIGN_IN_REQUIRED : "tool_unavailable", messageOf(error));
    }
    if (reply.kind === "answered") {
      upstream.markHealthy?.();
      return outcomeOf(reply.result, definiteErrors);
    }
    const subject = `The MCP server "${server}"`;
    if (reply.kind === "lost") return failure("lost", "no_reply", `${subject} gave no result: ${reply.cause}`);
    const code = reply.kind === "forgotten" ? "tool_unavailable" : "tool_error";
    return failure("refused", code, `${subject} did not take the call: ${reply.cause}`);
  };
}
