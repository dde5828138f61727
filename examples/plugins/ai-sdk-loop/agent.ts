// An ordinary AI SDK agent. It knows nothing of Onceover.
import { generateText, type LanguageModel, type ModelMessage, stepCountIs, type ToolSet } from "ai";

export async function answer(model: LanguageModel, tools: ToolSet, messages: ModelMessage[]): Promise<string> {
  const system = "You help at a support desk.";
  return (await generateText({ model, tools, system, messages, stopWhen: stepCountIs(20) })).text;
}
