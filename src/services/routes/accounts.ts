import type { Routes } from "./route.js";

export const ACCOUNT_ROUTES = {} as const satisfies Routes;
