import type { Routes } from "./route.js";

export const OVERSIGHT_ROUTES = {} as const satisfies Routes;
