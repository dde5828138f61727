// Hands the agent a model and tools that call the host. Each call has a key, so the loop replays after a pause.
import { dynamicTool, jsonSchema, type ModelMessage } from "ai";
import { type Run, servePlugin } from "onceover/plugin";
import { answer } from "./agent.js";
import { hostModel } from "./model.js";

function hostTools(run: Run) {
  const entries = run.context.tools.map(({ name, description, input_schema }) => {
    async function execute(args: unknown, { toolCallId }: { toolCallId: string }) {
      const { text, is_error } = await run.callTool(toolCallId, name, args);
      if (is_error) throw new Error(text);
      return text;
    }
    return [name, dynamicTool({ description, inputSchema: jsonSchema(input_schema), execute })] as const;
  });
  return Object.fromEntries(entries);
}

servePlugin({
  async loop(run) {
    const { messages: earlier } = await run.history();
    const said = [...earlier, ...run.context.input.messages].filter(({ role, content }) => role !== "tool" && content);
    const messages = said.map(({ role, content }) => ({ role, content }) as ModelMessage);
    return answer(hostModel(run), hostTools(run), messages);
  },
});
