import type { ToolSpec } from "../../../core/model/tool.js";
import { digest } from "../../../lib/digest.js";
import type { Json } from "../../../lib/json.js";
import { rankTools } from "../../agents/index.js";
import type { CellLanguage } from "../contract.js";

const PYTHON_KEYWORDS = new Set(
  `False None True and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);

/** A tool set, by the names that a cell spells under `tools`. */
export type ToolTable = ReadonlyMap<string, ToolSpec>;

/** Each language keeps some names for itself. */
function identifierOf(name: string, language: CellLanguage): string {
  const plain = name.replaceAll(/\W/g, "_").replace(/^\d/, "_$&");
  if (language === "javascript") return plain === "then" || plain === "toJSON" ? `${plain}_` : plain;
  return PYTHON_KEYWORDS.has(plain) ? `${plain}_` : plain.replace(/^__/, "tool__");
}

/**
 * Where names collapse to one identifier, only a tool that has that very name keeps it. The others get a suffix that
 * depends on their own name alone, so that adding a tool never points old code at another one.
 */
export function toolTable(tools: readonly ToolSpec[], language: CellLanguage): ToolTable {
  const claims = new Map<string, number>();
  const named = tools.map((spec) => ({ spec, plain: identifierOf(spec.name, language) }));
  for (const { plain } of named) claims.set(plain, (claims.get(plain) ?? 0) + 1);
  const table = new Map<string, ToolSpec>();
  for (const { spec, plain } of named) {
    let identifier = plain;
    if (claims.get(plain) !== 1 && plain !== spec.name) {
      identifier = `${plain}_${digest(spec.name).slice(0, 4)}`;
      while (claims.has(identifier) || table.has(identifier)) identifier += "_";
    }
    table.set(identifier, spec);
  }
  return table;
}

/** The best matches first. A word counts for more in a tool's name than in its description. */
export function searchTools(table: ToolTable, query: string): Json {
  return rankTools(table, query).map(([name, { description, side_effect, input_schema }]) => ({
    name,
    description,
    side_effect,
    input_schema,
  }));
}
