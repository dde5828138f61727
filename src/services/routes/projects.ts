import type { Routes } from "./route.js";

const WORKFLOW = "/v1/projects/{id}/workflows/{workflow_id}";

export const PROJECT_ROUTES = {
  "projects.create": { method: "POST", path: "/v1/projects" },
  "projects.list": { method: "GET", path: "/v1/projects" },
  "projects.get": { method: "GET", path: "/v1/projects/{id}" },
  "projects.update": { method: "PATCH", path: "/v1/projects/{id}" },
  "projects.delete": { method: "DELETE", path: "/v1/projects/{id}" },
  "projects.run": { method: "POST", path: "/v1/projects/{id}/run" },
  "workflows.create": { method: "POST", path: "/v1/projects/{id}/workflows" },
  "workflows.list": { method: "GET", path: "/v1/projects/{id}/workflows" },
  "workflows.get": { method: "GET", path: WORKFLOW },
  "workflows.update": { method: "PUT", path: WORKFLOW },
  "workflows.delete": { method: "DELETE", path: WORKFLOW },
  "workflows.versions": { method: "GET", path: `${WORKFLOW}/versions` },
  "workflows.version": { method: "GET", path: `${WORKFLOW}/versions/{version}` },
  "workflows.restore": { method: "POST", path: `${WORKFLOW}/versions/{version}/restore` },
  "triggers.list": { method: "GET", path: "/v1/triggers" },
  "hooks.deliver": { method: "POST", path: "/v1/hooks/{key}", open: true, raw: true },
} as const satisfies Routes;
