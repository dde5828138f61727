import type { Pinned } from "../domain/change.js";
import type { AgentDefinition } from "../domain/config.js";
import type { JsonObject } from "../domain/json.js";
import type { Models } from "../domain/model.js";
import type { PolicyStack } from "../domain/policy.js";
import type { RunRecord } from "../domain/run.js";
import type { ErrorInfo } from "../domain/schemas.js";
import type { Tool, ToolSpec } from "../domain/tool.js";
import type { CompiledSchema } from "../tools/schema.js";

/** What a run pins when it starts. Editing the config changes later runs only. */
export interface Definition {
  agent?: AgentDefinition;
  /** The tool set, with globs expanded. */
  tools: ToolSpec[];
  /** Why the tool set could not be worked out. The run fails with this. */
  unavailable?: ErrorInfo;
}

export interface ToolListing {
  tools: Tool[];
  /** The MCP servers that are down. */
  unavailable: { server: string; message: string }[];
}

/** One workspace's agents, tools, models and policy. */
export interface Catalogue {
  models: Models;
  agents(): Promise<ReadonlyMap<string, AgentDefinition>>;
  tools(): Promise<ToolListing>;
  /** The tool as it is now. Rejects with `tool_unavailable` while its server is down. */
  tool(name: string): Promise<Tool | undefined>;
  /** Reject with `not_found` for an unknown name. */
  pinAgent(name: string): Promise<Pinned>;
  pinTool(name: string): Promise<Pinned>;
  definitionOf(run: RunRecord): Promise<Definition>;
  /** Policy is not pinned: this is what applies to the run now. */
  policyOf(run: RunRecord): Promise<PolicyStack>;
  /** For an agent's output or a question's answer. */
  schema(jsonSchema: JsonObject): CompiledSchema;
}

export type Catalogues = (workspaceId: string) => Catalogue;
