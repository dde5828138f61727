import type { Operation } from "../operation.js";
import type { PROJECT_ROUTES } from "../routes/projects.js";

export const PROJECT_OPERATIONS = {} satisfies Record<keyof typeof PROJECT_ROUTES, Operation>;
