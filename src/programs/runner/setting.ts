import type { Catalogue } from "../../catalogue/catalogue.js";
import type { Json, JsonObject } from "../../domain/json.js";
import type { ModelTool } from "../../domain/model.js";
import type { PinnedRunner } from "../../domain/runner-agent.js";
import type { RunContext } from "../../engine/context.js";
import type { Runtime } from "../runtime.js";
import type { KeyedCalls } from "./keyed-calls.js";

/** One runner's run, as the host's methods see it. */
export interface Setting {
  runtime: Runtime;
  context: RunContext;
  catalogue: Catalogue;
  runner: PinnedRunner;
  /** The tool set, and the platform's tools. */
  tools: ModelTool[];
  calls: KeyedCalls;
  /** The thread of the run's tree. */
  threadId: string | null;
}

export type Method = (params: JsonObject) => Promise<Json>;
