import type { Routes } from "./route.js";

export const PROJECT_ROUTES = {} as const satisfies Routes;
