import type { Operation } from "../operation.js";
import {
  createRoundtable,
  deleteRoundtable,
  getRoundtable,
  listRoundtables,
  runRoundtable,
  updateRoundtable,
} from "../operations/roundtables.js";
import type { ROUNDTABLE_ROUTES } from "../routes/roundtables.js";

export const ROUNDTABLE_OPERATIONS = {
  "roundtables.create": createRoundtable,
  "roundtables.list": listRoundtables,
  "roundtables.get": getRoundtable,
  "roundtables.update": updateRoundtable,
  "roundtables.delete": deleteRoundtable,
  "roundtables.run": runRoundtable,
} satisfies Record<keyof typeof ROUNDTABLE_ROUTES, Operation>;
