import type { Operation } from "../operation.js";
import type { OVERSIGHT_ROUTES } from "../routes/oversight.js";

export const OVERSIGHT_OPERATIONS = {} satisfies Record<keyof typeof OVERSIGHT_ROUTES, Operation>;
