// An agent may have more tools than a provider takes. Its model is then shown some of them, and can search for the rest.

import { toolNamesOf } from "../../adapters/models/tool-calls.js";
import type { Message, ModelTool } from "../../core/model/message.js";
import { type Json, memberOf, stringifyJson } from "../../lib/json.js";
import { clip } from "../../lib/text.js";
import { failure, type Told } from "./results.js";

const MOST_FOUND = 10;
const MOST_WORDS = 32;
const LONGEST_DESCRIPTION = 300;
/** So that the whole description stays within what every provider takes. */
const LONGEST_INDEX = 800;

/** The tools that best match a query, each with the name that its caller knows it by. */
export function rankTools<Tool extends Pick<ModelTool, "name" | "description">>(
  named: Iterable<readonly [string, Tool]>,
  query: string,
): (readonly [string, Tool])[] {
  const wanted = query.trim().toLowerCase();
  const words = [...new Set(wanted.match(/[\p{L}\p{N}]+/gu))].slice(0, MOST_WORDS);
  const scored = [...named].map((entry) => {
    const [name, tool] = entry;
    const [title, description] = [name.toLowerCase(), tool.description.toLowerCase()];
    const isExact = wanted === title || wanted === tool.name.toLowerCase();
    const points = words.map((word) => 3 * Number(title.includes(word)) + Number(description.includes(word)));
    return { entry, score: points.reduce((sum, more) => sum + more, isExact ? 1000 : 0) };
  });
  return scored
    .filter(({ score }) => score > 0 || wanted === "")
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_FOUND)
    .map(({ entry }) => entry);
}

const SEARCH_INPUT = {
  type: "object",
  properties: { query: { type: "string", description: "A tool's name, or a few words for what it does." } },
  required: ["query"],
};

export class ToolSearch {
  /** No tool of the agent's has it. */
  readonly name: string = "search_tools";
  private readonly byAlias: Map<string, ModelTool>;

  constructor(
    private readonly tools: readonly ModelTool[],
    /** These are shown before any others that the model has not asked for. */
    private readonly favoured: readonly string[],
  ) {
    const { aliasOf } = toolNamesOf(tools);
    this.byAlias = new Map(tools.map((tool) => [aliasOf(tool.name), tool]));
    while (this.byAlias.has(this.name)) this.name += "_";
  }

  answer(args: Json): Told {
    if (typeof memberOf(args, "query") !== "string") return failure("Give a query, as text.");
    const found = this.find(args).map(([name, { description }]) => ({
      name,
      description: clip(description, LONGEST_DESCRIPTION),
    }));
    if (found.length === 0) return { text: "No tool matches. Try other words.", isError: false };
    return { text: `You can now call these tools: ${stringifyJson(found)}`, isError: false };
  }

  /** What was found or called lately comes first. It is read from the messages, so a replay shows the same tools. */
  shortlistAfter(messages: readonly Message[]): (most: number) => ModelTool[] {
    return (most) => {
      const wanted = new Set<string>();
      for (const { name, args } of messages.flatMap(({ tool_calls = [] }) => tool_calls).reverse()) {
        if (wanted.size >= most) break;
        if (name === this.name) for (const [, tool] of this.find(args)) wanted.add(tool.name);
        else wanted.add(name);
      }
      const names = new Set(this.tools.map(({ name }) => name));
      const ranked = [...new Set([...wanted, ...this.favoured, ...names])].filter((name) => names.has(name));
      const shown = new Set(ranked.slice(0, most - 1));
      const hidden = [...this.byAlias].filter(([, { name }]) => !shown.has(name)).map(([alias]) => alias);
      const description =
        `You have ${hidden.length} more tools than are listed here. Search for one, and you can then call it. ` +
        `They are: ${clip(hidden.join(", "), LONGEST_INDEX)}`;
      const search = { name: this.name, description, input_schema: SEARCH_INPUT };
      return [search, ...this.tools.filter(({ name }) => shown.has(name))];
    };
  }

  private find(args: Json) {
    const query = memberOf(args, "query");
    return typeof query === "string" ? rankTools(this.byAlias, query) : [];
  }
}
