import { feature } from "../../api/feature.js";
import type { Call } from "../../api/operation.js";
import type { Run } from "../../core/model/run.js";
import { loneCallProgram } from "./lone-call.js";
import { runOperations, workspaceOperations } from "./operations.js";
import { planStart, runRoundtable, startRun } from "./start.js";
import { settledRun, viewRun } from "./views.js";

export { runEvents, runToTell } from "./events.js";
export { loneCallInput } from "./lone-call.js";
export { commitStart, planStart, starterOf, startRun } from "./start.js";
export {
  latestOf,
  pendingUnder,
  presentApprovals,
  settledRun,
  viewApprovals,
  viewRun,
  waitForRoot,
  withSources,
} from "./views.js";

declare module "../../api/operation.js" {
  interface Services {
    /** For the features that this one imports, and which so cannot import it. */
    runs: {
      planStart: typeof planStart;
      /** A root run once it waits or has ended, or as it is after `seconds`. */
      settled(call: Call<"watcher">, id: string, seconds: number): Promise<Run>;
    };
  }
}

export const runsFeature = feature({
  operations: { "runs.create": startRun, ...runOperations, "roundtables.run": runRoundtable, ...workspaceOperations },
  open(services) {
    services.runs = {
      planStart,
      settled: async (call, id, seconds) =>
        viewRun(call.reader, await settledRun(call, { id, root_run_id: id }, seconds)),
    };
  },
  programs: (services) => ({ tool: loneCallProgram(services) }),
});
