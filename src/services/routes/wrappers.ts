import type { Routes } from "./route.js";

export const WRAPPER_ROUTES = {
  "wrappers.list": { method: "GET", path: "/v1/wrappers" },
  "wrappers.delete": { method: "DELETE", path: "/v1/wrappers/{id}" },
} as const satisfies Routes;
