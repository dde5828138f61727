import { z } from "zod";
import { literalCredentials, USE_A_SECRET } from "../adapters/credentials.js";
import { compileTool } from "../adapters/tools/compile.js";
import { conditionProblems, templateProblems, toolsNamedIn } from "../adapters/tools/hook-templates.js";
import { sideEffectOf } from "../adapters/tools/http/http-tool.js";
import { connectionProblems, httpToolProblems } from "../adapters/tools/http/problems.js";
import { type FunctionToolConfig, type ToolOverride, WEBHOOK_OUT } from "../adapters/tools/tool-config.js";
import { type Policy, policySchema } from "../core/model/rules.js";
import { canMatchUnder, matchesGlob } from "../core/policy/policy.js";
import { policyProblems } from "../core/policy/problems.js";
import { messageOf } from "../lib/errors.js";
import { isJsonObject, type JsonObject, memberOf } from "../lib/json.js";
import { vetSchemas } from "../lib/json-schema/json-schema.js";
import { compileSchema } from "../lib/json-schema/schema.js";
import { checkKeywords } from "../lib/json-schema/well-formed.js";
import { at, type Checked, check, type Problem, quote, suggest, under } from "../lib/problems.js";
import { type AgentDefinition, languageProblem } from "./agent-config.js";
import { baseSchema, type Config, entriesOf, type Names, type Unchecked, wellShaped } from "./config.js";
import { namesRunner, type RunnerAgent, runnerAgentSchema, settingProblems, settingsOf } from "./runner-agent.js";
import { type DefinitionKind, STORED_SCHEMAS, type Stored } from "./stored-definitions.js";

const BUILT_IN_TOOLS = ["ask_user", "exec", "wait"];

const WRITE_ONLY_KEYS = [
  "target_key_namespace",
  "target_key_fields",
  "repeatable",
  "idempotent_for_seconds",
  "settles_within_seconds",
  "reconcile",
  "before",
  "undo",
] as const;

/** What is wrong beyond shape. */
export async function meaningProblems(input: Unchecked, names: Names, ofFeatures: Problem[]): Promise<Problem[]> {
  const { tools, mcp_servers, agents } = baseSchema.shape;
  const toolList: unknown[] = Array.isArray(input.tools) ? input.tools : [];
  const problems = toolNameProblems(names);
  for (const [index, tool] of wellShaped([...toolList.entries()], tools.unwrap().element)) {
    problems.push(
      ...under(
        ["tools", index],
        [...toolProblems(tool), ...calleeProblems(tool, toolList, names), ...(await conditionProblems(tool))],
      ),
    );
  }
  for (const [name, server] of wellShaped(entriesOf(input.mcp_servers), mcp_servers.unwrap().valueType)) {
    for (const [tool, override] of Object.entries(server.tools)) {
      problems.push(
        ...under(
          ["mcp_servers", name, "tools", tool],
          [...toolProblems(override), ...(await conditionProblems(override))],
        ),
      );
    }
  }
  for (const [name, agent] of wellShaped(entriesOf(input.agents), agents.unwrap().valueType)) {
    problems.push(...under(["agents", name], await agentProblems(agent, names)));
  }
  problems.push(...ofFeatures, ...under(["allowed_hosts"], await hostProblems(input.allowed_hosts)));
  return [...problems, ...under(["policy"], await ruleProblems(policySchema.safeParse(input.policy).data, names))];
}

async function hostProblems(hosts: unknown): Promise<Problem[]> {
  if (!Array.isArray(hosts) || hosts.length === 0) return [];
  const { parseAllowedHost } = await import("../adapters/tools/http/address.js");
  const message =
    'expected a name, an address or a CIDR range, with an optional port, such as "crm.internal:8443" or "10.0.0.0/8"';
  return hosts.flatMap((host, index) => at([index], typeof host === "string" && !parseAllowedHost(host) && message));
}

function toolNameProblems({ tools, servers }: Names): Problem[] {
  const fault = (name: string, index: number) => {
    const first = tools.indexOf(name);
    if (first < index) return `tools[${first}] is also named ${quote(name)}. Rename one of them.`;
    if (name === "ask_user" || name === WEBHOOK_OUT)
      return `"${name}" is the name of a built-in tool. Choose another name.`;
    const server = servers.find((one) => name.startsWith(`${one}.`));
    return server && `names that start with "${server}." belong to the MCP server "${server}". Choose another name.`;
  };
  return tools.flatMap((name, index) => at(["tools", index, "name"], name && fault(name, index)));
}

export function toolProblems(tool: ToolOverride | FunctionToolConfig): Problem[] {
  const given: Record<string, unknown> = tool;
  const misplaced = tool.side_effect === "read" ? WRITE_ONLY_KEYS.filter((key) => given[key] !== undefined) : [];
  const { fields, fault } = inspectSchema(tool.input_schema);
  const unknownField = (field: string) =>
    fields && !fields.includes(field) && `input_schema has no property ${quote(field)}. ${suggest(field, fields)}`;
  return [
    ...misplaced.flatMap((key) => at([key], `only a write takes ${key}. Remove it, or set side_effect to "write".`)),
    ...at(["input_schema"], fault),
    ...templateProblems(tool, fields),
    ...(tool.target_key_fields ?? []).flatMap((field, index) => at(["target_key_fields", index], unknownField(field))),
  ];
}

/** The tools that a function tool's hooks name must exist, and all but its undo must be reads. */
function calleeProblems(tool: FunctionToolConfig, others: unknown[], names: Names): Problem[] {
  return toolsNamedIn(tool).flatMap(([key, name]) => {
    const callee = others.find((other) => memberOf(other, "name") === name);
    const isWrite = callee !== undefined && key !== "undo" && memberOf(callee, "side_effect") !== "read";
    const fault = `${quote(name)} is a write. If it changes nothing, set its side_effect to "read".`;
    return at([key, "tool"], unmatched(name, names) ?? (isWrite && fault));
  });
}

function inspectSchema(schema: FunctionToolConfig["input_schema"]): { fields?: string[]; fault?: string } {
  if (!schema) return {};
  try {
    checkKeywords(schema);
    return { fields: declaredFields(compileSchema(schema).json_schema) };
  } catch (error) {
    return { fault: messageOf(error) };
  }
}

/** Undefined where `properties` is not the whole list. */
function declaredFields(schema: JsonObject): string[] | undefined {
  const hasOthers = ["allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"].some((key) => key in schema);
  return isJsonObject(schema.properties) && !hasOthers ? Object.keys(schema.properties) : undefined;
}

async function agentProblems(agent: Config["agents"][string], names: Names): Promise<Problem[]> {
  if ("runner" in agent) return runnerAgentProblems(agent, names);
  return [
    ...at(["model"], unknownProvider(agent.model, names)),
    ...agent.fallback_models.flatMap((model, index) => at(["fallback_models", index], unknownProvider(model, names))),
    ...agent.tools.flatMap((glob, index) => at(["tools", index], unmatched(glob, names))),
    ...agent.excluded_tools.flatMap((glob, index) => at(["excluded_tools", index], unmatched(glob, names))),
    ...subAgentProblems(agent, names),
    ...at(["code_language"], languageProblem(agent)),
    ...at(["output_schema"], inspectSchema(agent.output_schema).fault),
    ...under(["policy"], await ruleProblems(agent.policy, names)),
  ];
}

async function runnerAgentProblems(agent: RunnerAgent, names: Names): Promise<Problem[]> {
  const found = names.runners?.(agent.runner.id) ?? [];
  const byVersion = typeof found === "string" ? [] : found.map((spec) => settingProblems(spec, settingsOf(agent)));
  const [misfits = []] = byVersion.every((problems) => problems.length > 0) ? byVersion : [];
  return [
    ...at(["runner", "id"], typeof found === "string" && found),
    ...under(["runner_config", agent.runner.id], misfits),
    ...agent.allowed_tools.flatMap((glob, index) => at(["allowed_tools", index], unmatched(glob, names))),
    ...under(["policy"], await ruleProblems(agent.policy, names)),
  ];
}

export async function ruleProblems(policy: Policy | undefined, names: Names): Promise<Problem[]> {
  if (!policy?.rules) return [];
  const ruled = { ...names, tools: [...names.tools, WEBHOOK_OUT], servers: [...names.servers, ...(names.apps ?? [])] };
  return policyProblems(policy, (glob) => unmatched(glob, ruled), names.channels);
}

function unknownProvider(model: string, { providers }: Names): string | undefined {
  const [provider = ""] = model.split(":");
  if (providers.includes(provider)) return undefined;
  return `unknown provider ${quote(provider)}. ${suggest(provider, providers)} Others are declared under "providers".`;
}

/** An MCP server's tools are known only once it runs, so any name under its prefix may match. */
export function unmatched(glob: string, { tools, servers }: Pick<Names, "tools" | "servers">): string | undefined {
  const known = tools.filter((name) => name !== undefined);
  if (glob === "*" || known.some((name) => matchesGlob(glob, name))) return undefined;
  if (/^\s|\s$|[?[\]{}|,]/.test(glob)) {
    return `expected one tool name, with * as the only wildcard and no space around it, not ${quote(glob)}`;
  }
  if (servers.some((server) => canMatchUnder(glob, `${server}.`))) return undefined;
  if (glob === "ask_user") return '"ask_user" is not listed or ruled as a tool: an agent gets it by "ask_user: true".';
  const rest = glob.includes(".") ? glob.slice(glob.indexOf(".") + 1) : "*";
  const hint = suggest(glob, [...known, ...servers.map((server) => `${server}.${rest || "*"}`)]);
  return `${quote(glob)} matches no tool. ${hint}${servers.length > 0 ? " An MCP tool is named server.tool." : ""}`;
}

function subAgentProblems(agent: Omit<AgentDefinition, "output_schema">, names: Names): Problem[] {
  const { agents = [], tools, excluded_tools } = agent;
  const fault = (name: string, index: number) => {
    if (!names.agents.includes(name)) return `unknown agent ${quote(name)}. ${suggest(name, names.agents)}`;
    if (agents.indexOf(name) < index) return `${quote(name)} is listed twice`;
    const isIn = (globs: string[]) => globs.some((glob) => matchesGlob(glob, name));
    const isTaken =
      BUILT_IN_TOOLS.includes(name) || (names.tools.includes(name) && isIn(tools) && !isIn(excluded_tools));
    return isTaken && `a model calls a sub-agent by name, and ${quote(name)} is also a tool's. Rename the agent.`;
  };
  return agents.flatMap((name, index) => at(["agents", index], fault(name, index)));
}

type Meaning<Kind extends DefinitionKind> = (config: Stored<Kind>, names: Names) => Problem[] | Promise<Problem[]>;

const MEANINGS: { [Kind in DefinitionKind]: Meaning<Kind> } = {
  agent: agentProblems,
  async tool(tool) {
    const general = toolProblems({ ...tool, side_effect: sideEffectOf(tool) });
    return [
      ...(general.length > 0 ? general : schemaProblems(tool)),
      ...httpToolProblems(tool),
      ...(await conditionProblems(tool)),
    ];
  },
  provider(provider) {
    const { type, base_url, api_key } = provider;
    const isLiteral = api_key !== undefined && !/^secret:\/\/(me\/)?\w[\w.-]*$/.test(api_key);
    return [
      ...at(["base_url"], type === "openai-compatible" && !base_url && "is required"),
      ...at(["api_key"], type !== "openai-compatible" && api_key === undefined && `is required. ${USE_A_SECRET}`),
      ...at(["api_key"], isLiteral && `a key cannot be stored as it is. ${USE_A_SECRET}`),
      ...connectionProblems(provider, base_url, "base_url"),
    ];
  },
  mcp_server: async ({ url, headers, oauth, tools }) => [
    ...literalCredentials(oauth, ["oauth"]),
    ...connectionProblems({ headers }, url, "url"),
    ...Object.entries(tools).flatMap(([name, override]) => under(["tools", name], toolProblems(override))),
    ...(
      await Promise.all(
        Object.entries(tools).map(async ([name, one]) => under(["tools", name], await conditionProblems(one))),
      )
    ).flat(),
  ],
};

/** Every problem of a definition that came through the API. Paths start at `{name, config}`. */
export async function checkStored<Kind extends DefinitionKind>(
  kind: Kind,
  name: string,
  config: JsonObject,
  names: Names,
): Promise<Checked<Stored<Kind>>> {
  const schema: z.ZodObject = kind === "agent" && namesRunner(config) ? runnerAgentSchema : STORED_SCHEMAS[kind];
  const shaped = check(schema, config);
  const wrong = shaped.ok ? [] : shaped.problems;
  // A key of the wrong shape is left out, so that what the other keys mean is still checked.
  const sound = Object.entries(config).filter(([key]) => !wrong.some(({ path }) => path[0] === key));
  const rest = z.object(schema.shape).safeParse(Object.fromEntries(sound)).data as Stored<Kind> | undefined;
  // An agent may name itself as a sub-agent.
  const known = kind === "agent" ? { ...names, agents: [...names.agents, name] } : names;
  await vetSchemas(config.input_schema, config.output_schema);
  const meant = rest ? await MEANINGS[kind](rest, known) : [];
  const unrepeated = meant.filter(({ path }) => !wrong.some((one) => one.path[0] === path[0]));
  const problems = [...at(["name"], nameProblem(kind, name, names)), ...under(["config"], [...wrong, ...unrepeated])];
  return rest && problems.length === 0 ? { ok: true, value: rest } : { ok: false, problems };
}

function nameProblem(kind: DefinitionKind, name: string, { tools, servers, wrappers }: Names): string | undefined {
  if (kind !== "tool") {
    if (!/^[\w-]{1,64}$/.test(name)) return "expected 1 to 64 letters, digits, dashes or underscores";
    if (kind === "mcp_server" && wrappers?.includes(name)) return "this name belongs to a wrapper. Choose another.";
    const owned = kind === "mcp_server" ? tools.find((tool) => tool?.startsWith(`${name}.`)) : undefined;
    return owned && `the tool ${quote(owned)} already has a name under this one. Choose another.`;
  }
  if (!/^[\w-][\w.-]{0,127}$/.test(name)) return "expected 1 to 128 letters, digits, dots, dashes or underscores";
  if (name === WEBHOOK_OUT || name === "ask_user") return `${quote(name)} is a built-in tool. Choose another name.`;
  const server = servers.find((one) => name.startsWith(`${one}.`));
  return server && `names that start with "${server}." belong to that MCP server. Choose another.`;
}

function schemaProblems({ input_schema }: Stored<"tool">): Problem[] {
  try {
    compileTool({ name: "", input_schema });
    return [];
  } catch (error) {
    return at(["input_schema"], messageOf(error));
  }
}
