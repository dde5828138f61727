import type { JsonObject } from "../../../src/lib/json.ts";
import { objectIn, textIn, without } from "../editor/values.ts";
import { draftOf, policyOf } from "../policy/draft.ts";

export const MODEL_KEYS = ["fallback_models", "model_params", "context_tokens", "output_schema"];
const TOOL_KEYS = ["tools", "excluded_tools", "agents", "ask_user", "plans", "tool_mode", "code_language"];
const BUILT_IN_KEYS = ["model", "instructions", ...TOOL_KEYS, ...MODEL_KEYS];
const RUNNER_KEYS = ["runner", "runner_config", "allowed_tools", "allowed_platform_tools"];

/** The keys that have fields. */
export const AGENT_KEYS = ["description", "max_steps", "budget", "policy", ...BUILT_IN_KEYS, ...RUNNER_KEYS];

/** Empty for the built-in loop. */
export const runnerOf = (config: JsonObject) => textIn(objectIn(config.runner).id);

/** The form keeps the keys of both kinds of loop, so that looking at the other loses nothing. The server takes one's. */
export function agentToStore(config: JsonObject): JsonObject {
  const unused = runnerOf(config) ? BUILT_IN_KEYS : RUNNER_KEYS;
  const kept = without(config, config.tool_mode === "code" ? unused : [...unused, "code_language"]);
  return kept.policy ? { ...kept, policy: policyOf(draftOf(objectIn(kept.policy)), {}) } : kept;
}
