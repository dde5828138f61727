import type { Routes } from "./route.js";

export const WORKFLOW_LOOKUP_ROUTES = {
  "workflows.all": { method: "GET", path: "/v1/workflows" },
  "workflows.check": { method: "POST", path: "/v1/workflows/check" },
  "workflows.find": { method: "GET", path: "/v1/workflows/{id}" },
  "workflows.schema": { method: "GET", path: "/v1/workflow-schema" },
  "runs.workflow": { method: "GET", path: "/v1/runs/{id}/workflow" },
} as const satisfies Routes;
