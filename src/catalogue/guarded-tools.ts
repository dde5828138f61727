import { LRUCache } from "lru-cache";
import { type Declared, guardedTool } from "../adapters/tools/guarded.js";
import type { ToolOverride } from "../adapters/tools/tool-config.js";
import type { Pinned } from "../core/model/change.js";
import type { WorkspaceReader } from "../core/model/reader.js";
import type { Tool, ToolSpec } from "../core/model/tool.js";
import { digest } from "../lib/digest.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { memberOf } from "../lib/json.js";
import { vetSchemas } from "../lib/json-schema/json-schema.js";
import { keptIn } from "../lib/once-per.js";
import { quote } from "../lib/problems.js";
import { pin } from "./pins.js";
import type { ToolGroups } from "./toolbox.js";

/** An entity for each app that has proposed a call, so that stored rules may name its tools. */
export const APP_KIND = "guarded_app";

export type AppOverrides = Record<string, { tools: Record<string, ToolOverride> }>;

/** The tools that guarded apps declare. Each belongs to the runs that pinned it, and no agent is offered one. */
export class GuardedTools {
  private readonly compiled = new LRUCache<string, Tool>({ max: 1024 });

  constructor(
    private readonly apps: AppOverrides,
    private readonly reader: WorkspaceReader,
  ) {}

  /** With what the config says of it now. */
  tool(declared: Declared): Tool {
    return keptIn<string, Tool>(this.compiled, digest(declared), () => {
      const override = memberOf(memberOf(memberOf(this.apps, declared.app), "tools"), declared.tool.name);
      return guardedTool(declared, override as ToolOverride | undefined, this.reader);
    });
  }

  async pin(declared: Declared, among: ToolGroups): Promise<Pinned & { spec: ToolSpec }> {
    // Otherwise the app would get the rules and grants that were meant for another's tool.
    if (among.claims("tool", `${declared.app}.${declared.tool.name}`)) {
      const taken = `The name ${quote(declared.app)} is taken by a server or tool of this workspace.`;
      throw new OnceoverError("conflict", `${taken} Give the app another.`);
    }
    await vetSchemas(declared.tool.input_schema);
    try {
      const { spec } = this.tool(declared);
      return { ...pin({ tools: [spec], guarded: declared }), spec };
    } catch (error) {
      throw new OnceoverError("invalid_request", `tool.input_schema: ${messageOf(error)}`);
    }
  }
}
