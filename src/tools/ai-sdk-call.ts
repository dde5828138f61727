import { quote } from "../domain/problems.js";
import type { ToolContext } from "../domain/tool.js";

/** The second argument of an AI SDK tool's `execute` and `needsApproval`. */
export interface CallOptions {
  toolCallId: string;
  abortSignal: AbortSignal;
  messages: unknown[];
  experimental_context: unknown;
}

/** What `toModelOutput` gives. */
export type ModelOutput =
  | { type: "text" | "json" | "error-text" | "error-json"; value: unknown }
  | { type: "execution-denied"; reason?: string }
  | { type: "content"; value: { type: string; text?: string }[] };

// What we cannot give throws when it is read. An empty list or an undefined field could turn a check off unnoticed.
const NO_MESSAGES = new Proxy([], {
  get() {
    throw new Error("The tool reads options.messages, which Onceover does not give. Take what it needs as input.");
  },
});

/** `await` and `JSON.stringify` look for these on any object. */
const PROBES = ["then", "toJSON"];

function withNoOtherKeys(context: ToolContext): ToolContext {
  return new Proxy(context, {
    get(target, key) {
      if (typeof key === "symbol" || key in target || PROBES.includes(key)) return Reflect.get(target, key);
      throw new Error(
        `The tool reads ${quote(key)} from its context. Give it one by experimental_context, in the overrides.`,
      );
    },
  });
}

export async function callOptions(
  context: ToolContext,
  contextFor: (context: ToolContext) => unknown = withNoOtherKeys,
): Promise<CallOptions> {
  return {
    toolCallId: context.action_id,
    abortSignal: context.signal,
    messages: NO_MESSAGES,
    experimental_context: await contextFor(context),
  };
}

/** A generator's earlier values are progress, and its last is the output. */
export async function finalOutput(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

export function resultOf(output: ModelOutput): unknown {
  switch (output.type) {
    case "text":
    case "json":
      return output.value;
    case "error-text":
    case "error-json":
      return { error: output.value };
    case "execution-denied":
      return { error: output.reason ?? "The tool declined the call." };
    case "content":
      return output.value.map(({ type, text }) => text ?? `[A part of type ${type} was left out.]`).join("\n");
    default:
      throw new Error('expected a type such as "text" or "json"');
  }
}
