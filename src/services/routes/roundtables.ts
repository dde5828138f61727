import type { Routes } from "./route.js";

export const ROUNDTABLE_ROUTES = {
  "roundtables.create": { method: "POST", path: "/v1/roundtables" },
  "roundtables.list": { method: "GET", path: "/v1/roundtables" },
  "roundtables.get": { method: "GET", path: "/v1/roundtables/{id}" },
  "roundtables.update": { method: "PATCH", path: "/v1/roundtables/{id}" },
  "roundtables.delete": { method: "DELETE", path: "/v1/roundtables/{id}" },
  "roundtables.run": { method: "POST", path: "/v1/roundtables/{id}/runs" },
} as const satisfies Routes;
