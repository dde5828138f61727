import { z } from "zod";
import type { ModelTool } from "../../core/model/message.js";
import type { ToolSpec } from "../../core/model/tool.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../lib/json.js";
import { jsonSchemaOf } from "../agents/index.js";
import { type ToolTable, toolTable } from "./cell/tool-table.js";
import { type CellLanguage, yieldTimeSchema } from "./contract.js";

/** About 6,000 tokens, sent with every model call. Past it, the tools are only named. */
const MOST_CHARACTERS = 24_000;

interface Dialect {
  opening: string;
  commentMark: string;
  together: string;
  declare(name: string, spec: ToolSpec): string;
  frame(declarations: string[]): string;
}

const about = ({ description, side_effect }: ToolSpec) => `${description} (${side_effect})`.trim();

const DIALECTS: Record<CellLanguage, Dialect> = {
  javascript: {
    opening: "Run JavaScript or TypeScript, with top-level await. There are no modules, files or network.",
    commentMark: "//",
    together: "Promise.all",
    declare: (name, spec) => `  ${comment(about(spec))}${name}(input: ${typeOf(spec.input_schema)}): Promise<unknown>;`,
    frame: (declarations) => ["declare const tools: {", ...declarations, "};"].join("\n"),
  },
  python: {
    opening: "Run Python 3, with top-level await and the standard library. There are no packages, files or network.",
    commentMark: "#",
    together: "asyncio.gather",
    declare: (name, spec) =>
      `await tools.${name}(input)\n${about(spec)}\nInput JSON Schema: ${stringifyJson(spec.input_schema)}`,
    frame: (declarations) => ["A tool takes one dict, or keyword arguments.", ...declarations].join("\n\n"),
  },
};

export const execInputSchema = z.strictObject({ source: z.string().describe("The code, with no Markdown fence.") });

export const waitInputSchema = z.strictObject({
  cell_id: z.string(),
  yield_time_ms: yieldTimeSchema.optional().describe("Return after this long if the cell is still running."),
});

export const WAIT: ModelTool = {
  name: "wait",
  description: "Wait, for days if need be, until a cell that exec left running or waiting ends. Gives its new output.",
  input_schema: jsonSchemaOf(waitInputSchema),
};

const PLANS =
  "\n- await tools.submit_plan(plan) takes what the tool submit_plan does. It gives {steps: [{id, status, result}]}, or raises ToolError if the plan stops.";

export function execTool(tools: readonly ToolSpec[], language: CellLanguage, hasPlans = false): ModelTool {
  const dialect = DIALECTS[language];
  const { opening, commentMark, together } = dialect;
  const description = `${opening}
- You see only what you print or pass to text(value).
- Variables end with the cell. store(key, value) and load(key) keep JSON for later cells.
- A call may wait for a person's approval, and the cell then goes on. Calls in one ${together} are approved together.${hasPlans ? PLANS : ""}
- A call that is rejected or fails raises ToolError. Nothing is undone: the result's "calls" lists every write after an error, and otherwise those that did not go as you wrote them or outlasted a timer or a failure. A timeout withdraws no call.
- exec returns when the cell ends. To return sooner and use wait, or to cap the output, make the first line:
${commentMark} @exec: {"yield_time_ms": 10000, "max_output_tokens": 1000}

${listTools(toolTable(tools, language), dialect)}`;
  const definition = `start: OPTIONS? CODE\nOPTIONS: /${commentMark.replaceAll("/", "\\/")} @exec:[^\\n]*\\n/\nCODE: /[\\s\\S]+/\n`;
  return {
    name: "exec",
    description,
    input_schema: jsonSchemaOf(execInputSchema),
    grammar: { syntax: "lark", definition },
  };
}

function listTools(table: ToolTable, { declare, frame }: Dialect): string {
  const declarations = fitting(table, declare);
  if (declarations.length === table.size) return frame(declarations);
  const names = fitting(table, (name) => name);
  const rest = names.length < table.size ? `, and ${table.size - names.length} more` : "";
  const lookUp = "First print search_tools(query), which gives the best matches with their input schemas.";
  return `Call a tool as await tools.NAME(input). ${lookUp}\nTools: ${names.join(", ")}${rest}`;
}

function fitting(table: ToolTable, word: Dialect["declare"]): string[] {
  const texts: string[] = [];
  let room = MOST_CHARACTERS;
  for (const [name, spec] of table) {
    const text = word(name, spec);
    room -= text.length + 2;
    if (room < 0) break;
    texts.push(text);
  }
  return texts;
}

const PLAIN_TYPES = new Map<Json, string>([
  ["string", "string"],
  ["number", "number"],
  ["integer", "number"],
  ["boolean", "boolean"],
  ["null", "null"],
]);

/** What a type cannot say, and a comment can. */
const REMARKED = [
  "format",
  "pattern",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "default",
];

/** References can make a small schema spell a vast type. Past this many parts, the rest is `unknown`. */
const MOST_PARTS = 2000;

function comment(text: string): string {
  return text ? `/** ${text.replaceAll("*/", "* /")} */ ` : "";
}

/** A JSON Schema as a type for a model to read. It is never stricter than the schema, which the gate applies. */
export function typeOf(root: JsonObject): string {
  let parts = 0;

  function spell(schema: Json | undefined, within: readonly string[]): string {
    if (!isJsonObject(schema) || ++parts > MOST_PARTS) return "unknown";
    const { $ref, allOf } = schema;
    if (typeof $ref === "string") return within.includes($ref) ? "unknown" : spell(find($ref), [...within, $ref]);
    if (schema.const !== undefined) return stringifyJson(schema.const);
    if (Array.isArray(schema.enum)) return schema.enum.map((value) => stringifyJson(value)).join(" | ");
    const types = [schema.type ?? (schema.properties ? "object" : [])].flat();
    const all = [
      types.map((type) => PLAIN_TYPES.get(type) ?? spellCompound(type, schema, within)).join(" | "),
      ...[schema.anyOf, schema.oneOf].map((choices) =>
        Array.isArray(choices) ? choices.map((choice) => spell(choice, within)).join(" | ") : "",
      ),
      ...(Array.isArray(allOf) ? allOf.map((part) => spell(part, within)) : []),
    ].filter(Boolean);
    return all.length > 1 ? all.map((part) => `(${part})`).join(" & ") : (all[0] ?? "unknown");
  }

  function spellCompound(type: Json, schema: JsonObject, within: readonly string[]): string {
    if (type === "array") return `Array<${spell(schema.prefixItems ? true : schema.items, within)}>`;
    const required = new Set(Array.isArray(schema.required) ? schema.required : []);
    const members = Object.entries(isJsonObject(schema.properties) ? schema.properties : {}).map(([key, inner]) => {
      const name = /^[A-Za-z_$][\w$]*$/.test(key) ? key : JSON.stringify(key);
      return `${comment(remarksOn(inner))}${name}${required.has(key) ? "" : "?"}: ${spell(inner, within)}`;
    });
    const { additionalProperties: others } = schema;
    if (others || (others === undefined && !schema.properties)) members.push(`[key: string]: ${spell(others, within)}`);
    return `{ ${members.join("; ")} }`;
  }

  function find(pointer: string): Json | undefined {
    const steps = pointer.split("/").slice(1);
    return steps.reduce<Json | undefined>((at, step) => (isJsonObject(at) ? at[step] : undefined), root);
  }

  return spell(root, ["#"]);
}

function remarksOn(schema: Json): string {
  if (!isJsonObject(schema)) return "";
  const bounds = REMARKED.filter((key) => key in schema).map((key) => `${key} ${stringifyJson(schema[key])}`);
  return [schema.description, schema.type === "integer" && "integer", ...bounds].filter(Boolean).join(", ");
}
