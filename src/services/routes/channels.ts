import type { Routes } from "./route.js";

export const CHANNEL_ROUTES = {
  "channels.list": { method: "GET", path: "/v1/channels" },
  "callbacks.deliver": { method: "POST", path: "/v1/channels/{name}/callback", open: true, raw: true },
} as const satisfies Routes;
