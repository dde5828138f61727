// Tools in the form that a provider accepts. The gate still checks each call against the real schema.

import type { LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import type { ModelRequest, ModelTool, ToolCall } from "../../../core/model/message.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../lib/json.js";
import { keptIn, oncePer } from "../../../lib/once-per.js";
import { headOf } from "../../../lib/text.js";
import { type Profile, SHORT_DESCRIPTION } from "../profiles.js";
import { COMBINATORS, formsOf, mapSchemas, mapValues, targetOf } from "../schema-forms.js";
import { toolNamesOf } from "../tool-calls.js";
import { type PropertyNames, propertyNamesOf } from "./property-names.js";
import { wireObject, wireText } from "./wire-values.js";

const shapesOf = oncePer((_: ModelTool) => new Map<RegExp, { names: PropertyNames; schema: JsonObject }>());

export function shapeOf(tool: ModelTool, { property_name }: Profile) {
  return keptIn(shapesOf(tool), property_name, () => {
    const names = propertyNamesOf(tool.input_schema, property_name);
    return { names, schema: withPlainRoot(mapSchemas(withoutRootReference(names.schema), inOneDraft)) };
  });
}

/** A request's tools as one provider gets them, and its calls in both directions. */
export class WireTools {
  /** Those that the model is shown. */
  readonly shown: readonly ModelTool[];
  readonly aliasOf: (name: string) => string;

  constructor(
    private readonly request: ModelRequest,
    private readonly profile: Profile,
  ) {
    const { tools, shortlist } = request;
    this.shown = tools.length > profile.most_tools && shortlist ? shortlist(profile.most_tools) : tools;
    this.aliasOf = toolNamesOf(tools).aliasOf;
  }

  declarations(isLoose: (tool: ModelTool) => boolean): LanguageModelV3FunctionTool[] {
    return this.shown.map((tool) => {
      const { schema } = shapeOf(tool, this.profile);
      const { description, input_schema } = isLoose(tool) ? loosened(tool, schema) : { ...tool, input_schema: schema };
      return {
        type: "function",
        name: this.aliasOf(tool.name),
        description: wireText(description) || undefined,
        inputSchema: wireObject(input_schema),
      };
    });
  }

  wireArguments(call: ToolCall): Json {
    return this.namesFor(call)?.toWire(call.args) ?? call.args;
  }

  realCall(call: ToolCall): ToolCall {
    return { ...call, args: this.namesFor(call)?.fromWire(call.args) ?? call.args };
  }

  private namesFor({ name }: ToolCall): PropertyNames | undefined {
    const tool = this.request.tools.find((one) => one.name === name);
    return tool && shapeOf(tool, this.profile).names;
  }
}

const REFUSED_AT_ROOT = [...COMBINATORS, "enum", "const", "not"];

function withoutRootReference(schema: JsonObject): JsonObject {
  const { $ref, ...rest } = schema;
  const target = targetOf($ref, schema);
  return isJsonObject(target) ? { ...target, ...rest } : schema;
}

/**
 * OpenAI and Anthropic want a plain object at the root, and one tool without it fails the whole request.
 * What they refuse there is told to the model in words.
 */
function withPlainRoot({ $schema: _dialect, ...schema }: JsonObject): JsonObject {
  const entries = Object.entries(schema);
  const refused = entries.filter(([key]) => REFUSED_AT_ROOT.includes(key));
  const branches = COMBINATORS.flatMap((key) => schema[key] ?? []).filter(isJsonObject);
  const properties = [...branches, schema].flatMap((part) => Object.entries(part.properties ?? {}));
  const root: JsonObject = {
    ...Object.fromEntries(entries.filter(([key]) => !REFUSED_AT_ROOT.includes(key))),
    type: "object",
    properties: mergeProperties(properties, schema.properties),
  };
  if (refused.length === 0) return root;
  const rule = `The arguments must also match this JSON Schema: ${stringifyJson(Object.fromEntries(refused))}`;
  return { ...root, description: [schema.description, rule].filter(Boolean).join("\n") };
}

/** A property that the branches describe differently may take any of their forms, unless the root describes it. */
function mergeProperties(properties: [string, Json][], own: Json | undefined): JsonObject {
  const formsByName = new Map<string, Json[]>();
  for (const [name, form] of properties) formsByName.set(name, [...(formsByName.get(name) ?? []), form]);
  const merged = [...formsByName].map(([name, forms]) => [name, forms.length === 1 ? forms[0] : { anyOf: forms }]);
  return { ...Object.fromEntries(merged), ...(isJsonObject(own) && own) };
}

/** Anthropic takes only the draft 2020-12. OpenAI and Gemini refuse an array whose `items` are not stated. */
function inOneDraft(given: JsonObject): JsonObject {
  const schema = { ...given };
  if (Array.isArray(schema.items)) {
    Object.assign(schema, { prefixItems: schema.items, items: schema.additionalItems ?? {} });
    delete schema.additionalItems;
  }
  if ([schema.type].flat().includes("array")) schema.items ??= {};
  if (typeof schema.required === "boolean") delete schema.required;
  for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (typeof schema[exclusive] !== "boolean") continue;
    const limit = schema[exclusive] ? schema[bound] : undefined;
    if (limit === undefined) delete schema[exclusive];
    else schema[exclusive] = limit;
  }
  return schema;
}

/** For a tool that a provider has refused: only the names and types of its arguments, and the rest in words. */
function loosened({ description }: ModelTool, schema: JsonObject): Omit<ModelTool, "name"> {
  const properties = mapValues(isJsonObject(schema.properties) ? schema.properties : {}, (property) => {
    const types = formsOf([property], schema).flatMap(({ type }) => type ?? []);
    const type = types.find((one) => one !== "null") ?? "string";
    return inOneDraft({ type });
  });
  const required = [schema.required].flat().filter((key) => typeof key === "string" && Object.hasOwn(properties, key));
  const rule = `The arguments must match this JSON Schema: ${stringifyJson(schema)}`;
  const head = headOf(description, SHORT_DESCRIPTION);
  const words = head === description ? rule : `${description}\n${rule}`;
  return {
    description: head,
    input_schema: { type: "object", description: words, properties, required: required as string[] },
  };
}
