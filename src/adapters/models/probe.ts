// One small call that shows whether a model can be reached, and can call a tool.

import type { ModelParams, Models } from "../../core/model/message.js";
import { messageOf } from "../../lib/errors.js";
import { memberOf, stringifyJson } from "../../lib/json.js";
import { clip } from "../../lib/text.js";

const LONGEST_WAIT_SECONDS = 120;
const LONGEST_QUOTE = 200;
const WORD = "hello";

const ECHO = {
  name: "echo",
  description: "Repeat a word.",
  input_schema: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
};

export interface Probe {
  model: string;
  ok: boolean;
  problem: string | null;
}

/** The tool is only described, so nothing runs. Without `needsTools`, any answer will do. */
export async function probeModel(
  models: Models,
  model: string,
  params: ModelParams = {},
  needsTools = true,
): Promise<Probe> {
  const signal = AbortSignal.timeout(LONGEST_WAIT_SECONDS * 1000);
  const found = (problem: string | null) => ({ model, ok: problem === null, problem });
  try {
    const { message } = await models.ask({
      run: { id: "probe", root_run_id: "probe", thread_id: null },
      models: [model],
      attempts: 1,
      messages: [
        { role: "user", content: needsTools ? `Call the tool echo with the word "${WORD}".` : `Say ${WORD}.` },
      ],
      tools: needsTools ? [ECHO] : [],
      params,
      output_schema: null,
      signal,
      onDelta() {},
      onReset() {},
    });
    const [call] = message.tool_calls ?? [];
    if (!needsTools || (call?.name === ECHO.name && typeof memberOf(call.args, "word") === "string"))
      return found(null);
    if (call) return found(`It made a call that does not fit the tool: ${clip(stringifyJson(call), LONGEST_QUOTE)}`);
    const fix = "Choose a model that takes tools, and turn on its server's support for them.";
    return found(`It answered, but called no tool. ${fix} It said: ${clip(message.content, LONGEST_QUOTE)}`);
  } catch (error) {
    if (signal.aborted) return found(`It gave no answer in ${LONGEST_WAIT_SECONDS} s.`);
    return found([messageOf(error), ADVICE[Object(error).details?.failures?.[0]?.status]].filter(Boolean).join("\n"));
  }
}

const ADVICE: Record<number, string> = {
  401: "Check the provider's API key.",
  403: "Check that the key may use this model.",
  404: "Check the model's name, and the provider's base_url.",
};
