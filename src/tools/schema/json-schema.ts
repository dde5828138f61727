import { type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import { type Json, type JsonObject, stringifyJson, toJson } from "../../domain/json.js";
import type { Checked } from "../../domain/problems.js";
import { withinTime } from "../../domain/time-limit.js";
import { isBeyondDoubles, withStandIns } from "./big-integers.js";
import { someLeaf } from "./values.js";
import { prepare, subschemasOf } from "./well-formed.js";
import { problemsOf } from "./wording.js";

/** A longer value is told only its first fault, since listing all of them has no bound. */
const LONGEST_FULLY_EXPLAINED = 20_000;

export function compileJsonSchema(given: JsonObject) {
  const json_schema = toJson(given) as JsonObject;
  const usual = checkerOf(withStandIns(json_schema, null));
  try {
    usual(null);
  } catch {
    throw new Error("Not a valid JSON Schema: a $ref leads back to itself");
  }

  function check(value: Json): Checked<Json> {
    const swapped = someLeaf(value, isBeyondDoubles) ? withStandIns(json_schema, value) : undefined;
    const problems = swapped ? checkerOf(swapped)(swapped.value) : usual(value);
    return problems.length === 0 ? { ok: true, value } : { ok: false, problems };
  }
  return { json_schema, check };
}

function checkerOf({ schema, restore }: ReturnType<typeof withStandIns>) {
  const lookup = prepare(schema);
  const draft = /draft-0[467]/.test(String(schema.$schema)) ? "7" : "2020-12";
  const faultsOf = (value: Json, firstOnly: boolean): OutputUnit[] => {
    try {
      return validate(value, schema as Schema, draft, lookup, firstOnly).errors;
    } catch (error) {
      // The validator writes each key into a URL.
      throw error instanceof URIError ? new Error("a key holds half of a Unicode character") : error;
    }
  };

  function problemsIn(value: Json) {
    const first = faultsOf(value, true);
    if (first.length === 0) return [];
    const faults = stringifyJson(value).length > LONGEST_FULLY_EXPLAINED ? first : faultsOf(value, false);
    return problemsOf(faults, schema, lookup, value).map(({ path, message }) => ({ path, message: restore(message) }));
  }

  // A pattern such as (a+)+$ can backtrack for years over a short text.
  const hasPattern = [...subschemasOf(schema, [])].some(([node]) => node.pattern || node.patternProperties);
  return hasPattern ? (value: Json) => withinTime(() => problemsIn(value)) : problemsIn;
}
