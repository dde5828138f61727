import type { z } from "zod";
import type { Catalogue } from "../../catalogue/catalogue.js";
import { OnceoverError } from "../../domain/errors.js";
import type { Json, JsonObject } from "../../domain/json.js";
import type { ModelTool } from "../../domain/model.js";
import { check, formatProblem } from "../../domain/problems.js";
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

export function paramsOf<Schema extends z.ZodType>(schema: Schema, params: JsonObject): z.output<Schema> {
  const checked = check(schema, params);
  if (checked.ok) return checked.value;
  throw new OnceoverError("invalid_request", checked.problems.map(formatProblem).join("; "));
}
