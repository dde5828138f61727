import type { Routes } from "./route.js";

export const ACCOUNT_ROUTES = {
  "auth.register": { method: "POST", path: "/v1/auth/register", open: true },
  "auth.login": { method: "POST", path: "/v1/auth/login", open: true },
  "auth.logout": { method: "POST", path: "/v1/auth/logout" },
  "auth.me": { method: "GET", path: "/v1/auth/me" },
  "auth.options": { method: "GET", path: "/v1/auth/options", open: true },
  "auth.changePassword": { method: "POST", path: "/v1/auth/password" },
  "auth.resetPassword": { method: "POST", path: "/v1/auth/reset-password" },
  "invites.create": { method: "POST", path: "/v1/invites" },
  "invites.list": { method: "GET", path: "/v1/invites" },
  "invites.delete": { method: "DELETE", path: "/v1/invites/{id}" },
  "members.list": { method: "GET", path: "/v1/members" },
  "members.update": { method: "PATCH", path: "/v1/members/{id}" },
  "members.delete": { method: "DELETE", path: "/v1/members/{id}" },
  "apiKeys.create": { method: "POST", path: "/v1/api-keys" },
  "apiKeys.list": { method: "GET", path: "/v1/api-keys" },
  "apiKeys.delete": { method: "DELETE", path: "/v1/api-keys/{id}" },
  "audit.list": { method: "GET", path: "/v1/audit" },
} as const satisfies Routes;
