import type { MessageRecord, ModelRequest, ModelTool, ToolCall } from "../../core/model/message.js";
import { digest } from "../../lib/digest.js";
import { messageOf } from "../../lib/errors.js";
import { isNestedDeeperThan, parseJson } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import { TOOL_NAME } from "./profiles.js";

const DEEPEST_ARGUMENTS = 512;
const TOO_DEEP = `The arguments are nested more than ${DEEPEST_ARGUMENTS} levels deep.`;

/** A call as the model wrote it. */
export interface WrittenCall {
  id?: string;
  name: string;
  argsText: string;
  /** Why it must not run, even if its arguments parse. */
  problem?: string;
}

export function assistantMessage(content: string, calls: WrittenCall[], request: ModelRequest): MessageRecord {
  if (calls.length === 0) return { role: "assistant", content };
  const names = toolNamesOf(request.tools);
  const tool_calls = calls.map((call, position) => ({
    id: call.id || `call_${request.messages.length}_${position}`,
    name: names.realNameOf(call.name),
    ...readArguments(call),
  }));
  return { role: "assistant", content, tool_calls };
}

function readArguments({ argsText, problem }: WrittenCall): Pick<ToolCall, "args" | "problem"> {
  if (problem) return { args: argsText, problem };
  if (argsText.trim() === "") return { args: {} };
  try {
    const args = parseJson(argsText);
    return isNestedDeeperThan(args, DEEPEST_ARGUMENTS) ? { args: argsText, problem: TOO_DEEP } : { args };
  } catch (error) {
    // The parser for big integers recurses, so great depth overflows its stack.
    if (error instanceof RangeError) return { args: argsText, problem: TOO_DEEP };
    return { args: argsText, problem: `The arguments are not valid JSON: ${messageOf(error)}.` };
  }
}

const HASH_LENGTH = 8;
const STEM_LENGTH = 64 - HASH_LENGTH - 1;

export interface ToolNames {
  /** Also for a name outside the set, whose alias is then no present tool's. */
  aliasOf(name: string): string;
  /** What the model wrote, if it is no tool's alias. */
  realNameOf(alias: string): string;
}

export const toolNamesOf = oncePer((tools: readonly ModelTool[]): ToolNames => {
  const names = tools.map((tool) => tool.name);
  const nameByAlias = new Map(names.filter((name) => TOOL_NAME.test(name)).map((name) => [name, name]));

  function freeAlias(name: string): string {
    let alias = name.replaceAll(".", "__");
    for (let salt = 0; !TOOL_NAME.test(alias) || nameByAlias.has(alias); salt++) alias = hashedAlias(name, salt);
    return alias;
  }

  // Sorted, so that the order of the tools does not decide who gets a contested alias.
  for (const name of names.filter((other) => !TOOL_NAME.test(other)).sort()) nameByAlias.set(freeAlias(name), name);
  const aliasByName = new Map([...nameByAlias].map(([alias, name]) => [name, alias]));
  return {
    aliasOf: (name) => aliasByName.get(name) ?? freeAlias(name),
    realNameOf: (alias) => nameByAlias.get(alias) ?? alias,
  };
});

/** A name that is legal for any tool or property, but for the dashes that it keeps. */
export function hashedAlias(name: string, salt: number): string {
  const plain = name.replaceAll(".", "__").replaceAll(/[^\w-]/g, "_");
  const stem = /^[A-Za-z_]/.test(plain) ? plain : `_${plain}`;
  return `${stem.slice(0, STEM_LENGTH)}_${digest([name, salt]).slice(0, HASH_LENGTH)}`;
}
