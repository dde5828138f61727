import type { AgentDefinition } from "../../domain/config.js";
import type { Message, MessageRecord } from "../../domain/message.js";
import type { ModelTool } from "../../domain/model.js";
import type { RunContext } from "../../engine/context.js";
import { briefingOf, earlierMessages } from "../briefing.js";
import type { Runtime } from "../runtime.js";
import { messageFact, messageOfFact } from "./history.js";
import { followUpKey, inputKey } from "./keys.js";
import { outputInstructions } from "./output.js";

/** One run's messages, and its line to the model. Each message is recorded once, as a fact. */
export class Conversation {
  private readonly messages: MessageRecord[] = [];
  /** The instructions and the thread's earlier turns. Read only when the model is really asked. */
  private opening: MessageRecord[] | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly context: RunContext,
    private readonly agent: AgentDefinition,
    private readonly tools: readonly ModelTool[],
  ) {
    for (let fact = context.peek(inputKey(0)); fact; fact = context.peek(inputKey(this.messages.length))) {
      this.messages.push(messageOfFact(fact));
    }
  }

  async askModel(key: string): Promise<MessageRecord> {
    const { context, agent } = this;
    const models = [agent.model, ...agent.fallback_models];
    const fact = await this.runtime.gate.modelStep(context, { key, models }, async (signal) => {
      this.opening ??= await this.readOpening();
      const reply = await this.runtime.catalogues(context.run.workspace_id).models.ask({
        models,
        messages: this.opening.concat(this.messages),
        tools: this.tools,
        params: agent.model_params,
        output_schema: agent.output_schema ?? null,
        signal,
        onDelta: (text) => context.emit({ type: "delta", text }),
        onReset: () => context.emit({ type: "reset" }),
      });
      const usage = { input_tokens: reply.input_tokens, output_tokens: reply.output_tokens };
      return { usage, ...messageFact(reply.message, { model: reply.model, usage }) };
    });
    const message = messageOfFact(fact);
    this.messages.push(message);
    return message;
  }

  /** Adds what follows a reply. All of it is recorded or none, and a replay keeps the wording that the model saw. */
  followUp(reply: string, messages: readonly Message[]): void {
    const { context } = this;
    const facts = messages.map((message, index) => ({
      run_id: context.run.id,
      key: followUpKey(reply, index),
      ...messageFact(message),
    }));
    if (!this.hasFollowUp(reply)) void context.append({ facts });
    for (const fact of facts) this.messages.push(messageOfFact(context.peek(fact.key) ?? fact));
  }

  hasFollowUp(reply: string): boolean {
    return this.context.peek(followUpKey(reply, 0)) !== undefined;
  }

  private async readOpening(): Promise<MessageRecord[]> {
    const { output_schema } = this.agent;
    const instructions = briefingOf(this.context).instructions ?? this.agent.instructions;
    const content = [instructions, output_schema && outputInstructions(output_schema)].filter(Boolean).join("\n\n");
    const earlier = await earlierMessages(this.runtime, this.context);
    return content ? [{ role: "system", content }, ...earlier] : earlier;
  }
}
