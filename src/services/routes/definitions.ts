import type { Routes } from "./route.js";

export const DEFINITION_ROUTES = {} as const satisfies Routes;
