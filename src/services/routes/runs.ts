import type { Routes } from "./route.js";

export const RUN_ROUTES = {
  "runs.create": { method: "POST", path: "/v1/runs" },
  "runs.list": { method: "GET", path: "/v1/runs" },
  "runs.get": { method: "GET", path: "/v1/runs/{id}" },
  "runs.events": { method: "GET", path: "/v1/runs/{id}/events", streams: true },
  "runs.journal": { method: "GET", path: "/v1/runs/{id}/journal" },
  "runs.actions": { method: "GET", path: "/v1/runs/{id}/actions" },
  "runs.resume": { method: "POST", path: "/v1/runs/{id}/resume" },
  "runs.cancel": { method: "POST", path: "/v1/runs/{id}/cancel" },
  "approvals.list": { method: "GET", path: "/v1/approvals" },
  "approvals.get": { method: "GET", path: "/v1/approvals/{id}" },
  "approvals.decide": { method: "POST", path: "/v1/approvals/{id}/decision" },
  "actions.list": { method: "GET", path: "/v1/actions" },
  "actions.get": { method: "GET", path: "/v1/actions/{id}" },
  "actions.resolve": { method: "POST", path: "/v1/actions/{id}/resolution" },
  "threads.get": { method: "GET", path: "/v1/threads/{id}" },
  "threads.delete": { method: "DELETE", path: "/v1/threads/{id}" },
  "tools.list": { method: "GET", path: "/v1/tools" },
  events: { method: "GET", path: "/v1/events", streams: true },
  stats: { method: "GET", path: "/v1/stats" },
} as const satisfies Routes;
