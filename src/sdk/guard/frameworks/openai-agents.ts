// Guards a function tool of the OpenAI Agents SDK.

import { isToolError, messageOf, OnceoverError, ToolError } from "../../../lib/errors.js";
import { parseJson, stringifyJson, toJson, toText } from "../../../lib/json.js";
import { keptIn } from "../../../lib/once-per.js";
import type { Untyped } from "../tool.js";
import { copyWith, type FramedTool, MARK, plainValuesOf, type Step } from "./framed.js";

interface RunContext {
  context?: unknown;
  usage?: { requests: number; inputTokens: number; outputTokens: number };
  isToolApproved?(approval: { toolName: string; callId: string }): boolean | undefined;
}

interface Details {
  toolCall?: { callId: string };
  signal?: AbortSignal;
}

export interface AgentsTool {
  name: string;
  parameters: Untyped;
  timeoutMs?: number | undefined;
  invoke(run: RunContext, input: string, details?: Details): Promise<unknown>;
  needsApproval(run: RunContext, input: unknown, callId?: string): Promise<boolean>;
}

/** The SDK catches what a tool throws, and by default returns this. */
const CAUGHT = "An error occurred while running the tool. Please try again.";
class Caught extends Error {}

const runIds = new WeakMap<RunContext, string>();

export function guardAgentsTool(tool: AgentsTool, framed: FramedTool): AgentsTool {
  function stepOf(run: RunContext, args: unknown, call_id: string | undefined, details: Details = {}): Step {
    const { requests = 0, inputTokens, outputTokens } = run?.usage ?? {};
    // A tool is shown nothing of its conversation. But a run that was never saved can have no second context.
    const mayResume =
      framed.mayPause || requests === 0 || run.isToolApproved?.({ toolName: tool.name, callId: call_id ?? "" });
    const conversation = () =>
      mayResume ? plainValuesOf(run?.context) : keptIn(runIds, run, () => crypto.randomUUID());
    return {
      args,
      input_schema: tool.parameters,
      context: run?.context,
      call_id,
      place: (session) => call_id && [requests, inputTokens ?? 0, outputTokens ?? 0, session ? null : conversation()],
      signal: details.signal,
      execute: (approved, { signal }) => invokeOnce(tool, run, stringifyJson(approved), copyWith(details, { signal })),
    };
  }

  async function invoke(run: RunContext, input: string, details?: Details): Promise<unknown> {
    let args: unknown;
    try {
      args = parseJson(input);
    } catch {
      return `${MARK}${tool.name} was not called. Its arguments are not JSON.`;
    }
    try {
      const ending = await framed.call(stepOf(run, args, details?.toolCall?.callId, details));
      if ("refusal" in ending) return ending.refusal;
      return ending.edit ? `${ending.edit}\n${toText(toJson(ending.result ?? null))}` : ending.result;
    } catch (error) {
      // An error from here ends the whole run, where the tool's own would have gone to the model.
      if (error instanceof Caught || isToolError(error)) return messageOf(error);
      if (error instanceof OnceoverError && error.code === "server_unreachable") return MARK + error.message;
      throw error;
    }
  }

  const needsApproval: AgentsTool["needsApproval"] = async (run, input, callId) => {
    const own = await tool.needsApproval(run, input, callId);
    return (await framed.mustPause(stepOf(run, input, callId))) || own;
  };

  // The SDK's time limit would run while people decide, so the guard keeps it instead.
  return copyWith(tool, { invoke, timeoutMs: undefined, ...(framed.mayPause && { needsApproval }) });
}

/** Rejects if the SDK caught an error, so that a failure is not recorded as a success. */
async function invokeOnce(tool: AgentsTool, run: RunContext, input: string, details: Details): Promise<unknown> {
  const symbolFor = (name: RegExp) => Object.getOwnPropertySymbols(details).find((one) => name.test(String(one)));
  // The SDK calls the first just before `execute`, and reads the second just before a tool's own `errorFunction`.
  const [begins, fails] = [symbolFor(/ParsedInputCallback/), symbolFor(/sensitive/i)];
  let [hasBegun, hasFailed] = [!begins, false];
  const watched = copyWith(details, {
    get [fails ?? Symbol()]() {
      hasFailed = true;
      return fails && Reflect.get(details, fails);
    },
    [begins ?? Symbol()](parsed: unknown) {
      hasBegun = true;
      if (begins) Reflect.get(details, begins)(parsed);
    },
  });
  const result = await tool.invoke(run, input, watched);
  const isCaught = hasFailed || (typeof result === "string" && result.startsWith(CAUGHT));
  if (!hasBegun && isCaught) throw new ToolError(`${tool.name} was not called. Its arguments do not fit its schema.`);
  if (isCaught) throw new Caught(result === CAUGHT ? "The tool threw an error." : toText(toJson(result ?? null)));
  return result;
}
