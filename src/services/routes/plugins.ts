import type { Routes } from "./route.js";

export const PLUGIN_ROUTES = {
  "runners.list": { method: "GET", path: "/v1/runners" },
  "plugins.set": { method: "PUT", path: "/v1/plugins/{author}/{name}" },
  "agents.debug": { method: "POST", path: "/v1/agents/{id}/debug" },
} as const satisfies Routes;
