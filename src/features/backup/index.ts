import { feature } from "../../api/feature.js";
import { getHold, liftHold, putHold } from "./operations.js";

export { checkCounts, checkRuns, type Finding } from "./check-data.js";
export { claimData, placeHold } from "./claim-data.js";
export { rotateKey } from "./rotate-key.js";

export const backupFeature = feature({
  operations: { "hold.get": getHold, "hold.place": putHold, "hold.lift": liftHold },
});
