// Mends the slips that models habitually make in arguments, where a slip has only one meaning. It is done before the
// reply is recorded, so that policy, the approver, the tool and a replay all see the same call.

import type { MessageRecord, ModelRequest, ToolCall } from "../../core/model/message.js";
import {
  DEFAULT_JSON_DEPTH,
  isJsonObject,
  isNestedDeeperThan,
  type Json,
  type JsonObject,
  parseJson,
} from "../../lib/json.js";
import { compileSchema } from "../../lib/json-schema/schema.js";
import { oncePer } from "../../lib/once-per.js";
import { declares, formsAt, formsOf } from "./schema-forms.js";

export async function withMendedCalls(message: MessageRecord, request: ModelRequest): Promise<MessageRecord> {
  const tool_calls: ToolCall[] = [];
  for (const call of message.tool_calls ?? []) {
    const tool = call.problem ? undefined : request.tools.find(({ name }) => name === call.name);
    tool_calls.push(tool ? { ...call, args: await mended(call.args, tool.input_schema) } : call);
  }
  return { ...message, tool_calls };
}

/** Arguments that the schema accepts are never changed, whatever they look like. */
export async function mended(given: Json, schema: JsonObject): Promise<Json> {
  const args = mendArguments(given, schema);
  return args !== given && (await refuses(schema, given)) ? args : given;
}

const compiled = oncePer((schema: JsonObject) => compileSchema(schema));

async function refuses(schema: JsonObject, args: Json): Promise<boolean> {
  try {
    return !(await compiled(schema).validate(args)).ok;
  } catch {
    // A runner may describe a tool of its own with any schema.
    return false;
  }
}

/** Gives the very same value if there is nothing to mend. */
function mendArguments(args: Json, root: JsonObject): Json {
  function mend(given: Json, forms: JsonObject[], room: number): Json {
    if (forms.length === 0 || room === 0) return given;
    const value = typeof given === "string" ? unquoted(given, forms) : given;
    if (Array.isArray(value)) {
      const items = value.map((item, index) => mend(item, formsAt(forms, index, root), room - 1));
      return items.some((item, index) => item !== value[index]) ? items : value;
    }
    if (!isJsonObject(value)) return value;
    const entries = Object.entries(value);
    const mended = entries.flatMap(([key, inner]) => {
      const own = formsAt(forms, key, root);
      const isAbsent = inner === null && forbids(own, "null") && declares(forms, key) && !isRequired(forms, key);
      return isAbsent ? [] : [[key, mend(inner, own, room - 1)] as const];
    });
    const isSame = mended.length === entries.length && mended.every(([key, inner]) => inner === value[key]);
    return isSame ? value : Object.fromEntries(mended);
  }
  // Null for the whole stands for "no arguments", which only a tool that requires none can mean.
  const needsNone = [root.required ?? []].flat().length === 0;
  return args === null && needsNone ? {} : mend(args, formsOf([root], root), DEFAULT_JSON_DEPTH);
}

/** A number, a boolean, a list or an object that was written as JSON text, where no text is allowed. */
function unquoted(text: string, forms: JsonObject[]): Json {
  if (!forbids(forms, "string")) return text;
  try {
    const value = parseJson(text);
    const isRounded = typeof value === "number" && String(value) !== text.replace(/(\.\d*[1-9])0+$|\.0+$/, "$1");
    const fits = value !== null && !forbids(forms, typeOf(value)) && !isNestedDeeperThan(value, DEFAULT_JSON_DEPTH);
    return fits && !isRounded ? value : text;
  } catch {
    return text;
  }
}

function isRequired(forms: JsonObject[], key: string): boolean {
  return forms.some(({ required }) => Array.isArray(required) && required.includes(key));
}

/** Whether the forms name some types, and not this one. */
function forbids(forms: JsonObject[], type: string): boolean {
  const named = forms.flatMap((form) => [
    ...[form.type ?? []].flat().map((one) => (one === "integer" ? "number" : one)),
    ...(Array.isArray(form.enum) ? form.enum.map(typeOf) : []),
    ...(form.const === undefined ? [] : [typeOf(form.const)]),
    ...(form.nullable === true ? ["null"] : []),
  ]);
  return named.length > 0 && !named.includes(type) && !forms.some(hasOpenBranch);
}

const TELLS_TYPE = ["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"];

/** A branch that names no type allows any, unless the form itself names one. */
function hasOpenBranch({ type, anyOf = [], oneOf = [] }: JsonObject): boolean {
  const isOpen = (branch: Json) =>
    branch === true || (isJsonObject(branch) && !TELLS_TYPE.some((key) => key in branch));
  return type === undefined && [anyOf, oneOf].flat().some(isOpen);
}

function typeOf(value: Json): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value === "bigint" ? "number" : typeof value;
}
