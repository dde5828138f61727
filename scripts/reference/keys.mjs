// Turns the JSON Schema of an object into a table of its keys.
import { z } from "zod";
import { code, codes, prose, table } from "./markdown.mjs";

const MIB = 1024 * 1024;
const TEN_YEARS = 10 * 365 * 86_400;
const WORDS = { string: "text", integer: "integer", number: "number", boolean: "boolean", null: "null" };
/** A default that is applied after parsing is the last sentence of its key's description. */
const STATED_DEFAULT = /\s*Default: (.*)\.$/;

export const jsonSchemaOf = (schema) => z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });

const amount = (number) => (number >= MIB && number % MIB === 0 ? `${number / MIB} MiB` : String(number));

function rangeOf({ minimum, maximum }) {
  const least = minimum > 1 ? ` from ${amount(minimum)}` : "";
  const isBounded = maximum !== undefined && ![TEN_YEARS, Number.MAX_SAFE_INTEGER].includes(maximum);
  return isBounded ? `${least} up to ${amount(maximum)}` : least;
}

function typeOf(schema, meaning = schema["x-text"]) {
  const choices = schema.enum ?? (schema.const && [schema.const]);
  if (choices) return codes(choices);
  if (schema.title) return schema.title;
  if (schema.anyOf) return schema.anyOf.map((one) => typeOf(one)).join(" or ");
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
  if (schema.properties) return code(`{${Object.keys(schema.properties).join(", ")}}`);
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties, meaning)}`;
  return meaning ?? (schema.type ? (WORDS[schema.type] ?? schema.type) + rangeOf(schema) : "any");
}

function defaultOf({ default: value, description, enum: choices = [] }) {
  const [, stated] = STATED_DEFAULT.exec(description) ?? [];
  if (stated) return [...choices, "true", "false"].includes(stated) ? code(stated) : prose(stated);
  if (typeof value === "number") return amount(value);
  return typeof value === "boolean" || (typeof value === "string" && value) ? code(value) : "";
}

/** `types` replaces the second column, for keys whose values have a section of their own. */
export function keyTable({ properties, required = [] }, { types = {}, without = [] } = {}) {
  const keys = Object.entries(properties).filter(([key]) => !without.includes(key));
  const rows = keys.map(([key, schema]) => {
    if (!schema.description) throw new Error(`The key "${key}" needs a .describe("…") in its schema.`);
    const initial = required.includes(key) ? "required" : defaultOf(schema);
    return [code(key), types[key] ?? typeOf(schema), initial, prose(schema.description.replace(STATED_DEFAULT, ""))];
  });
  return table(["Key", "Value", "Default", "Meaning"], rows);
}

export const keysOf = ({ properties }) => Object.keys(properties);
