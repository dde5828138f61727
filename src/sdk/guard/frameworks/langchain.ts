// Guards a tool of LangChain, which is also what LangGraph runs.

import { digest } from "../../../lib/digest.js";
import { toJson, toText } from "../../../lib/json.js";
import { fromAiSdkSchema } from "../../../lib/json-schema/ai-sdk-schema.js";
import type { GuardError } from "../errors.js";
import type { Untyped } from "../tool.js";
import { copyWith, type FramedTool, isPlain, isStream, textIn, userSaid } from "./framed.js";

interface Message {
  id?: string;
  type?: string;
  content: unknown;
  tool_calls?: { id?: string }[];
}

interface Config {
  configurable?: Record<string, Untyped>;
  context?: unknown;
  signal?: AbortSignal;
  toolCall?: { id?: string };
  /** A graph's state, which a ToolNode passes on. */
  state?: { messages?: Message[] };
}

type RunManager = { handleToolEvent?(chunk: unknown): unknown } | undefined;

export interface LangChainTool {
  schema: object;
  responseFormat?: string;
  call(given: Untyped, ...rest: unknown[]): Promise<unknown>;
  _call(input: unknown, manager: RunManager, config: Config): unknown;
}

/** LangChain still checks the input, runs its callbacks and makes the message. Only the tool's own code is wrapped. */
export function guardLangChainTool(tool: LangChainTool, framed: FramedTool): LangChainTool {
  const hasArtifact = tool.responseFormat === "content_and_artifact";

  async function guarded(given: Untyped, manager: RunManager, config: Config = {}) {
    const isToolCall = given?.type === "tool_call";
    const call_id: string | undefined = isToolCall ? given.id : config.toolCall?.id;
    const args = isToolCall ? given.args : given;
    const settings = config.configurable ?? {};
    const messages = Array.isArray(config.state?.messages) ? config.state.messages : [];
    const asking = messages.findLast(({ tool_calls }) => tool_calls?.some(({ id }) => id === call_id));
    const ending = await framed.call({
      args: typeof args === "object" && args !== null ? args : { input: args },
      input_schema: "~standard" in tool.schema ? fromAiSdkSchema(tool.schema) : tool.schema,
      context: config.context ?? settings,
      thread: settings.thread_id,
      call_id,
      // The namespace names the node's task, which a resume keeps unless the state was changed meanwhile.
      place: (session) => (session && asking?.id) || settings.checkpoint_ns,
      pass: isToolCall ? undefined : settings.__pregel_scratchpad,
      why: textIn(asking?.content) || userSaid(messages.findLast(({ type }) => type === "human")?.content),
      signal: config.signal,
      async execute(input, { signal }) {
        const returned = await tool._call(input, manager, { ...config, signal });
        if (!isStream(returned)) return returned;
        for (;;) {
          const { done, value } = await returned.next();
          if (done) return value;
          await manager?.handleToolEvent?.(value);
        }
      },
    });
    if ("refusal" in ending) {
      if (ending.pending && settings.__pregel_checkpointer) throw interruptFor(ending.pending);
      return hasArtifact ? [ending.refusal, undefined] : ending.refusal;
    }
    const { result, edit } = ending;
    if (!hasArtifact) return told(result, edit);
    // A person who resolves an uncertain call gives no pair.
    const [content, artifact] = Array.isArray(result) && result.length === 2 ? result : [result];
    return [told(content, edit), artifact];
  }

  return copyWith(tool, {
    // Only `call` sees the arguments as the model gave them, before the schema's transforms.
    call(this: LangChainTool, given: unknown, ...rest: unknown[]) {
      const _call = (_parsed: unknown, manager: RunManager, config: Config) => guarded(given, manager, config);
      return tool.call.call(copyWith(this, { _call }), given, ...rest);
    },
  });
}

/** LangGraph knows a `Command` by its `lg_name`, unless it is a plain object. */
class StoredCommand {
  readonly lc_direct_tool_output = true;
  update: object | undefined;

  _updateAsTuples(): unknown[] {
    return Array.isArray(this.update) ? this.update : Object.entries(this.update ?? {});
  }
}

/** A result, live or stored, with the notice of an edit where the model will read it. */
function told(result: Untyped, edit: string | undefined): unknown {
  const withEdit = (content: unknown) => (edit ? `${edit}\n${toText(toJson(content ?? null))}` : content);
  const inMessage = (message: Untyped): unknown => {
    if (message?.lc === 1 && message.kwargs?.tool_call_id) return { ...message, kwargs: inMessage(message.kwargs) };
    if (!edit || !message?.tool_call_id) return message;
    const content = withEdit(message.content);
    return copyWith(message, { content, ...(message.lc_kwargs && { lc_kwargs: { ...message.lc_kwargs, content } }) });
  };
  if (result?.lg_name === "Command") {
    const { update } = result;
    const messages = Array.isArray(update?.messages) && { messages: update.messages.map(inMessage) };
    const command = isPlain(result) ? Object.assign(new StoredCommand(), result) : result;
    return messages ? copyWith(command, { update: { ...update, ...messages } }) : command;
  }
  if (result?.lc_direct_tool_output) return inMessage(result);
  return withEdit(result?.lc === 1 && result.kwargs?.tool_call_id ? result.kwargs.content : result);
}

/** What LangGraph's `interrupt()` throws. It knows one by its name, so that two copies of it can work together. */
function interruptFor({ call: { id, approval_id, tool, args, url }, message }: GuardError): Error {
  const interrupts = [{ id: digest(id).slice(0, 32), value: { id, approval_id, tool, args, url } }];
  return Object.assign(new Error(message), { name: "GraphInterrupt", is_bubble_up: true, interrupts });
}
