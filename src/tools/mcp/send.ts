import { messageOf } from "../../domain/errors.js";
import type { Json } from "../../domain/json.js";
import type { Outcome, ToolContext } from "../../domain/tool.js";
import { someLeaf } from "../schema/values.js";
import { outcomeOf } from "./result.js";
import type { Reply, Session } from "./session.js";

/** The SDK cannot write such an integer, and a server built on it would round it and act on another number. */
export function bigIntegerProblem(args: Json): string | undefined {
  if (!someLeaf(args, (leaf) => typeof leaf === "bigint")) return undefined;
  return "an integer beyond 2^53 cannot be sent to an MCP server, which might round it. Send it as a string if the tool takes one";
}

export interface Upstream {
  /** Rejects if there is none to be had. */
  session(context: ToolContext): Promise<Pick<Session, "call">>;
  markHealthy?(): void;
  close?(): Promise<void>;
}

export function sender(server: string, link: Upstream, definiteErrors: boolean) {
  async function sendOnce(tool: string, args: Json, context: ToolContext): Promise<Reply> {
    const session = await unlessAborted(() => link.session(context), context.signal);
    return session.call(tool, args, context);
  }

  return async (tool: string, args: Json, context: ToolContext): Promise<Outcome> => {
    const problem = bigIntegerProblem(args);
    if (problem) return { kind: "refused", error: { code: "invalid_arguments", message: problem } };
    let reply: Reply;
    try {
      reply = await sendOnce(tool, args, context);
      if (reply.kind === "forgotten") reply = await sendOnce(tool, args, context);
    } catch (error) {
      // Only the wait for a session throws, so the call has not run.
      return { kind: "refused", error: { code: "tool_unavailable", message: messageOf(error) } };
    }
    if (reply.kind === "answered") {
      link.markHealthy?.();
      return outcomeOf(reply.result, definiteErrors);
    }
    if (reply.kind === "lost") {
      return {
        kind: "lost",
        error: { code: "no_reply", message: `The MCP server "${server}" gave no result: ${reply.cause}` },
      };
    }
    return {
      kind: "refused",
      error: { code: "tool_error", message: `The MCP server "${server}" did not take the call: ${reply.cause}` },
    };
  };
}

function unlessAborted<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(new Error(`The call was not sent: ${messageOf(signal.reason)}`));
    if (signal.aborted) return onAbort();
    signal.addEventListener("abort", onAbort, { once: true });
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", onAbort));
  });
}
