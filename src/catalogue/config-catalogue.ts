import { LRUCache } from "lru-cache";
import type { Pinned } from "../domain/change.js";
import type { AgentDefinition, Config } from "../domain/config.js";
import { digest } from "../domain/digest.js";
import { invariant, OnceoverError } from "../domain/errors.js";
import { type JsonObject, toJson } from "../domain/json.js";
import type { Models } from "../domain/model.js";
import { type CompiledPolicy, compilePolicy, type PolicyScope, type PolicyStack } from "../domain/policy.js";
import type { Policy } from "../domain/policy-schema.js";
import { quote, suggest } from "../domain/problems.js";
import type { RunRecord } from "../domain/run.js";
import type { Tool } from "../domain/tool.js";
import type { WorkspaceReader } from "../store/store.js";
import { type CompiledSchema, compileSchema } from "../tools/schema.js";
import type { Catalogue, Definition, ToolListing } from "./catalogue.js";
import { selectTools, type Toolbox, type ToolMap } from "./toolbox.js";

const CACHED = { max: 256 };

/** The catalogue of the workspace that the config describes. */
export class ConfigCatalogue implements Catalogue {
  private readonly agentsByName = new Map<string, AgentDefinition>();
  private readonly outputSchemas = new Map<string, CompiledSchema>();
  private readonly pinnedAgents = new Map<string, { groups: ToolMap[]; pinned: Pinned }>();
  private readonly pinnedTools = new WeakMap<Tool, Pinned>();
  private readonly definitions = new LRUCache<string, Definition>(CACHED);
  private readonly policies = new LRUCache<string, Promise<CompiledPolicy>>(CACHED);
  private readonly workspacePolicy: Promise<CompiledPolicy>;

  constructor(
    config: Config,
    readonly models: Models,
    private readonly toolbox: Toolbox,
    private readonly reader: WorkspaceReader,
  ) {
    this.workspacePolicy = compilePolicy(config.policy, "workspace");
    for (const [name, { output_schema, ...agent }] of Object.entries(config.agents)) {
      const schema = output_schema && compileSchema(output_schema);
      // A Standard Schema can check more than its JSON form says, so it is kept for as long as that form is the same.
      if (schema) this.outputSchemas.set(digest(schema.json_schema), schema);
      this.agentsByName.set(name, { ...agent, output_schema: schema?.json_schema });
    }
  }

  async agents(): Promise<ReadonlyMap<string, AgentDefinition>> {
    return this.agentsByName;
  }

  tools(): Promise<ToolListing> {
    return this.toolbox.list();
  }

  async tool(name: string): Promise<Tool | undefined> {
    return (await this.toolbox.around(name)).get(name);
  }

  async pinAgent(name: string): Promise<Pinned> {
    const agent = this.agentsByName.get(name);
    if (!agent) throw notFound("agent", name, this.agentsByName.keys());
    try {
      const groups = await this.toolbox.groupsFor(agent.tools, agent.excluded_tools);
      const known = this.pinnedAgents.get(name);
      if (known?.groups.every((group, index) => group === groups[index])) return known.pinned;
      const tools = selectTools(groups, agent.tools, agent.excluded_tools).map(({ spec }) => spec);
      const pinned = this.pin({ agent, tools });
      this.pinnedAgents.set(name, { groups, pinned });
      return pinned;
    } catch (error) {
      return this.pinUnavailable(error);
    }
  }

  async pinTool(name: string): Promise<Pinned> {
    try {
      const tools = await this.toolbox.around(name);
      const tool = tools.get(name);
      if (!tool) throw notFound("tool", name, tools.keys());
      const pinned = this.pinnedTools.get(tool) ?? this.pin({ tools: [tool.spec] });
      this.pinnedTools.set(tool, pinned);
      return pinned;
    } catch (error) {
      return this.pinUnavailable(error);
    }
  }

  async definitionOf({ definition: hash }: RunRecord): Promise<Definition> {
    const definition = this.definitions.get(hash) ?? ((await this.reader.definition(hash)) as Definition | undefined);
    invariant(definition, `the pinned definition ${hash} is not in the store`);
    this.definitions.set(hash, definition);
    return definition;
  }

  async policyOf(run: RunRecord): Promise<PolicyStack> {
    const agents = run.chain.map((name) => this.agentsByName.get(name));
    // Removing an agent from the config must not loosen its paused runs.
    if (run.agent !== null && !agents.at(-1)) agents.push((await this.definitionOf(run)).agent);
    const tighter = [
      ...agents.flatMap((agent) => (agent?.policy ? this.compiled(agent.policy, "agent") : [])),
      ...run.policies.map((policy) => this.compiled(policy, "run")),
    ];
    return [await this.workspacePolicy, ...(await Promise.all(tighter))];
  }

  schema(jsonSchema: JsonObject): CompiledSchema {
    return this.outputSchemas.get(digest(jsonSchema)) ?? compileSchema(jsonSchema);
  }

  private compiled(policy: Policy, scope: PolicyScope): Promise<CompiledPolicy> {
    const key = digest([scope, policy]);
    const compiled = this.policies.get(key) ?? compilePolicy(policy, scope);
    this.policies.set(key, compiled);
    return compiled;
  }

  private pin(definition: Definition): Pinned {
    const body = toJson(definition) as JsonObject;
    return { hash: digest(body), body };
  }

  private pinUnavailable(error: unknown): Pinned {
    if (!(error instanceof OnceoverError && error.code === "tool_unavailable")) throw error;
    return this.pin({ tools: [], unavailable: { code: error.code, message: error.message } });
  }
}

function notFound(kind: string, name: string, known: Iterable<string>): OnceoverError {
  return new OnceoverError("not_found", `There is no ${kind} named ${quote(name)}. ${suggest(name, known)}`);
}
