import type { Operation } from "../operation.js";
import { debugAgent } from "../operations/debug-agent.js";
import { listRunners, setPlugin } from "../operations/plugins.js";
import type { PLUGIN_ROUTES } from "../routes/plugins.js";

export const PLUGIN_OPERATIONS = {
  "runners.list": listRunners,
  "plugins.set": setPlugin,
  "agents.debug": debugAgent,
} satisfies Record<keyof typeof PLUGIN_ROUTES, Operation>;
