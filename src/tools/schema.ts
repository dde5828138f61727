import type { StandardSchema } from "../domain/config.js";
import { messageOf, OnceoverError } from "../domain/errors.js";
import type { Json, JsonObject } from "../domain/json.js";
import { type Checked, formatProblem, type Problem } from "../domain/problems.js";
import type { Validation } from "../domain/tool.js";
import { compileJsonSchema } from "./schema/json-schema.js";
import { compileStandardSchema, isStandardSchema } from "./schema/standard-schema.js";
import { copyJson } from "./schema/values.js";

export interface CompiledSchema {
  json_schema: JsonObject;
  /** Never rejects. */
  validate(value: Json): Promise<Validation>;
  /** A private copy of a value that `validate` gave, as the user's code expects it. Rejects if the schema now refuses it. */
  parse(value: Json): Promise<unknown>;
}

const MOST_PROBLEMS = 8;
const LONGEST_PROBLEM = 400;

/** Throws if the schema is unusable. */
export function compileSchema(schema: JsonObject | StandardSchema): CompiledSchema {
  if (!isStandardSchema(schema)) {
    const { json_schema, check } = compileJsonSchema(schema);
    return { json_schema, validate: validatorOf(check), parse: async (value) => copyJson(value) };
  }
  const { json_schema, normalize, parse } = compileStandardSchema(schema);
  return {
    json_schema,
    validate: validatorOf(normalize),
    async parse(value) {
      const parsed = await parse(value);
      if (!parsed.ok) throw new OnceoverError("invalid_arguments", describe(parsed.problems));
      return parsed.value;
    },
  };
}

function validatorOf(check: (value: Json) => Checked<Json> | Promise<Checked<Json>>): CompiledSchema["validate"] {
  return async (value) => {
    try {
      const checked = await check(value);
      return checked.ok ? { ok: true, args: checked.value } : { ok: false, problem: describe(checked.problems) };
    } catch (error) {
      return { ok: false, problem: shorten(`the value could not be checked: ${messageOf(error)}`) };
    }
  };
}

function describe(problems: Problem[]): string {
  const shown = problems.slice(0, MOST_PROBLEMS).map((problem) => shorten(formatProblem(problem)).replace(/\.$/, ""));
  if (problems.length > shown.length) shown.push(`and ${problems.length - shown.length} more`);
  return shown.join("; ");
}

function shorten(text: string): string {
  return text.length > LONGEST_PROBLEM ? `${text.slice(0, LONGEST_PROBLEM)}…` : text;
}
