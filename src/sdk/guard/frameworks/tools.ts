// `guard.tools`: finds out whose tool each one is by its shape, so that no framework is imported.

import { z } from "zod";
import { OnceoverError } from "../../../lib/errors.js";
import { checkedInput, quote, suggest } from "../../../lib/problems.js";
import type { Untyped } from "../tool.js";
import { guardAiSdkTool } from "./ai-sdk.js";
import { FramedTool, type GuardToolsOptions, type Host, type Override } from "./framed.js";
import { guardLangChainTool } from "./langchain.js";
import { guardAgentsTool } from "./openai-agents.js";

type InputOf<Tool> = Tool extends { execute?: ((...given: never[]) => unknown) | undefined; inputSchema: unknown }
  ? Parameters<NonNullable<Tool["execute"]>>[0]
  : Untyped;

/** By each tool's name: any key of `guard.tool` but its code and schema, or false to leave it unguarded. */
export type Overrides<Tools> = Tools extends readonly unknown[]
  ? Record<string, Override | false>
  : { [Name in keyof Tools]?: Override<InputOf<Tools[Name]>> | false };

const optionsSchema = z.strictObject({
  session: z.unknown().optional(),
  actor: z.unknown().optional(),
  why: z.unknown().optional(),
  wait_seconds: z.union([z.number().nonnegative(), z.literal(Number.POSITIVE_INFINITY)]).optional(),
  on_pending: z.custom((value) => typeof value === "function", "expected a function").optional(),
});

const misfit = (message: string) => new OnceoverError("invalid_config", `guard.tools: ${message}`);

function wrapperOf(tool: Untyped): ((tool: Untyped, framed: FramedTool) => unknown) | undefined {
  if (typeof tool?._call === "function" && typeof tool.call === "function") return guardLangChainTool;
  if (tool?.type === "function" && typeof tool.invoke === "function") return guardAgentsTool;
  if (typeof tool?.execute === "function" && "inputSchema" in tool) return guardAiSdkTool;
  return undefined;
}

/** A provider or the app's own client runs it, so this process never sees its calls. */
const runsElsewhere = (tool: Untyped) =>
  tool?.type === "hosted_tool" || (tool && !tool.execute && ("inputSchema" in tool || /^provider/.test(tool.type)));

export function guardTools<Tools extends object>(
  tools: Tools,
  overrides: object | undefined,
  options: GuardToolsOptions | undefined,
  host: Host,
): Tools {
  if (typeof tools !== "object" || tools === null || tools instanceof Promise || wrapperOf(tools))
    throw misfit("expected a list of tools, or an object of tools by name.");
  checkedInput(optionsSchema, options ?? {});
  const entries = Object.entries(tools as Record<string, Untyped>).map(([key, tool]) => {
    const isNamedByKey = !Array.isArray(tools) && wrapperOf(tool) === guardAiSdkTool;
    return { key, tool, name: String(isNamedByKey ? key : (tool?.name ?? key)) };
  });
  const known = entries.flatMap(({ key, name }) => (Array.isArray(tools) ? [name] : [key, name]));
  const byName = new Map(Object.entries(overrides ?? {}) as [string, Override | false | undefined][]);
  for (const name of byName.keys())
    if (!known.includes(name)) throw misfit(`the override ${quote(name)} names no tool. ${suggest(name, known)}`);

  const taken = new Set<string>();
  function guardOne({ key, name, tool }: (typeof entries)[number]): unknown {
    const override = byName.get(name) ?? byName.get(key);
    const wrap = wrapperOf(tool);
    if (override === false) return tool;
    const leave = `To keep it unguarded, give the override { ${quote(name)}: false }.`;
    if (!wrap && typeof tool === "object" && runsElsewhere(tool)) {
      const cause = `${quote(name)} does not run in this process, so it cannot be guarded.`;
      if (override) throw misfit(`${cause} ${leave}`);
      process.emitWarning(`guard.tools: ${cause} ${leave}`);
      return tool;
    }
    if (!wrap)
      throw misfit(`${quote(name)} is not a function tool of the AI SDK, LangChain or the OpenAI Agents SDK. ${leave}`);
    if (wrap === guardAiSdkTool && Array.isArray(tools))
      throw misfit("give the AI SDK's tools by name, as in { refund }.");
    const declared = {
      name,
      ...(typeof tool.description === "string" && { description: tool.description }),
      ...(tool.timeoutMs && { timeout_seconds: tool.timeoutMs / 1000 }),
      ...Object.fromEntries(Object.entries(override ?? {}).filter(([, value]) => value !== undefined)),
    };
    for (const own of ["execute", "input_schema"])
      if (own in declared) throw misfit(`the override of ${quote(name)} cannot set ${own}, which is the tool's own.`);
    if (taken.has(declared.name))
      throw misfit(`two tools are named ${quote(declared.name)}, so rules could not tell them apart.`);
    taken.add(declared.name);
    return wrap(tool, new FramedTool(host, declared, options ?? {}));
  }
  if (Array.isArray(tools)) return entries.map(guardOne) as Tools;
  return Object.fromEntries(entries.map((entry) => [entry.key, guardOne(entry)])) as Tools;
}
