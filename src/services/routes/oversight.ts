import type { Routes } from "./route.js";

export const OVERSIGHT_ROUTES = {
  "grants.list": { method: "GET", path: "/v1/grants" },
  "grants.revoke": { method: "DELETE", path: "/v1/grants/{id}" },
  "budget.get": { method: "GET", path: "/v1/budget" },
  "budget.set": { method: "PUT", path: "/v1/budget" },
  "hold.get": { method: "GET", path: "/v1/hold" },
  "hold.lift": { method: "DELETE", path: "/v1/hold" },
  "policy.test": { method: "POST", path: "/v1/policy/test" },
} as const satisfies Routes;
