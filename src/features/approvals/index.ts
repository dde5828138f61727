import { feature } from "../../api/feature.js";
import { actionOperations, listRunActions } from "./actions.js";
import { approvalOperations } from "./approvals.js";
import { decideMany } from "./decide-many.js";
import { grantOperations } from "./grants.js";
import { UndecidableWatch } from "./undecidable.js";

declare module "../../api/operation.js" {
  interface Services {
    /** Absent while the data is only read. */
    undecidable?: Pick<UndecidableWatch, "settled">;
  }
}

export const approvalsFeature = feature({
  operations: {
    "runs.actions": listRunActions,
    ...approvalOperations,
    "approvals.decideMany": decideMany,
    ...actionOperations,
    ...grantOperations,
  },
  async start(services, { isReadOnly }) {
    if (isReadOnly) return;
    const watch = new UndecidableWatch(services);
    services.undecidable = watch;
    await watch.start();
    return watch;
  },
});
