import { feature } from "../../api/feature.js";
import { undoOperations } from "./operations.js";
import { undoProgram } from "./program.js";

export const undoFeature = feature({
  operations: undoOperations,
  programs: (services) => ({ undo: undoProgram(services) }),
});
