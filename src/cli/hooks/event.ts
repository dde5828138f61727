// What Claude Code and Codex write to a hook's standard input. Both add fields freely, so unknown ones are dropped.

import { buffer } from "node:stream/consumers";
import { z } from "zod";
import { decodeText } from "../../lib/decode.js";
import { messageOf } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../../lib/json.js";
import { usageError } from "../output.js";

const text = z.string().min(1);
const maybeText = z
  .string()
  .nullish()
  .transform((value) => value || undefined);

const eventSchema = z.object({
  hook_event_name: text,
  session_id: text,
  cwd: maybeText,
  transcript_path: maybeText,
  permission_mode: maybeText,
  /** Only inside a subagent, which has its parent's session. */
  agent_id: maybeText,
  agent_type: maybeText,
});

const toolEventSchema = eventSchema.extend({
  tool_name: text,
  tool_use_id: text,
  tool_input: z.custom<JsonObject>(isJsonObject, "expected an object"),
  tool_response: z.custom<Json>().optional(),
  /** Of PostToolUseFailure. */
  error: maybeText,
  /** Of PermissionDenied. */
  reason: maybeText,
});

export type HookEvent = z.output<typeof eventSchema>;
export type ToolEvent = z.output<typeof toolEventSchema>;

export async function readInput(): Promise<JsonObject> {
  const fix = 'It reads one hook event on standard input. To set the hook up, use "onceover hook install".';
  if (process.stdin.isTTY) throw usageError(`This command is for a coding agent to run. ${fix}`);
  try {
    const input = parseJson(decodeText(await buffer(process.stdin)));
    if (isJsonObject(input)) return input;
    throw new Error("it is not an object");
  } catch (error) {
    throw usageError(`The hook's input is not an event in JSON: ${messageOf(error)}. ${fix}`);
  }
}

function parse<Schema extends z.ZodType>(schema: Schema, input: JsonObject): z.output<Schema> {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw usageError(`The hook's event is not as documented (${problems.join("; ")}).`);
}

export const asEvent = (input: JsonObject) => parse(eventSchema, input);
export const asToolEvent = (input: JsonObject) => parse(toolEventSchema, input);
