// Tools in the form that MCP clients can pass on to their models. One that does not fit is hidden by Cursor, and fails
// every request of Claude Code's.

import type { Tool } from "@modelcontextprotocol/server";
import { PROFILES } from "../../adapters/models/profiles.js";
import { mapValues } from "../../adapters/models/schema-forms.js";
import { shapeOf } from "../../adapters/models/sdk/wire-tools.js";
import type { ToolSpec } from "../../core/model/tool.js";
import { digest } from "../../lib/digest.js";
import { isJsonObject, type JsonObject } from "../../lib/json.js";

/** Clients put the server's name in front: `mcp__onceover__` within 64 characters, or `onceover` within 60. */
const LONGEST_NAME = 48;
const HASH_LENGTH = 8;
const HEAD_LENGTH = 20;

/** Both ends are kept, since the names of one server's tools often differ only at the end. */
export function shortened(alias: string): string {
  if (alias.length <= LONGEST_NAME) return alias;
  const tail = alias.slice(HEAD_LENGTH + HASH_LENGTH + 2 - LONGEST_NAME);
  return `${alias.slice(0, HEAD_LENGTH)}_${digest(alias).slice(0, HASH_LENGTH)}_${tail}`;
}

export function listedTool(name: string, spec: ToolSpec): Tool {
  const { schema } = shapeOf(spec, PROFILES.anthropic);
  // The official clients refuse a whole list for a property whose schema is `true` or `false`.
  const properties = mapValues(schema.properties as JsonObject, (one) =>
    isJsonObject(one) ? one : one ? {} : { not: {} },
  );
  return {
    name,
    description: spec.description,
    inputSchema: { ...schema, type: "object", properties } as Tool["inputSchema"],
    annotations: { readOnlyHint: spec.side_effect === "read" },
  };
}

/** Gives back their real names to the arguments that were listed under an alias. */
export function realArguments(spec: ToolSpec, args: JsonObject): JsonObject {
  return shapeOf(spec, PROFILES.anthropic).names.fromWire(args) as JsonObject;
}
