import type { Operation } from "../operation.js";
import type { ACCOUNT_ROUTES } from "../routes/accounts.js";

export const ACCOUNT_OPERATIONS = {} satisfies Record<keyof typeof ACCOUNT_ROUTES, Operation>;
