import type { Operation } from "../operation.js";
import { deleteWrapper, listWrappers } from "../operations/wrappers.js";
import type { WRAPPER_ROUTES } from "../routes/wrappers.js";

export const WRAPPER_OPERATIONS = {
  "wrappers.list": listWrappers,
  "wrappers.delete": deleteWrapper,
} satisfies Record<keyof typeof WRAPPER_ROUTES, Operation>;
