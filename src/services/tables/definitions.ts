import type { Operation } from "../operation.js";
import type { DEFINITION_ROUTES } from "../routes/definitions.js";

export const DEFINITION_OPERATIONS = {} satisfies Record<keyof typeof DEFINITION_ROUTES, Operation>;
