// The graph of langgraph.mjs, with a guarded tool in place of its interrupt(). Onceover is in the same process, and
// so dies with it.
import { join } from "node:path";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { createGuard } from "../../dist/bundle/guard.js";
import { createOnceover } from "../../dist/bundle/index.js";
import { open as openGraph } from "./langgraph.mjs";

export async function open({ folder, receiver }) {
  const onceover = await createOnceover({ data: join(folder, "onceover") });
  const guard = createGuard({ onceover, app: "desk" });
  const schema = z.object({ order_id: z.string(), amount: z.number() });
  const refund = tool((args) => receiver.execute(args), { name: "refund", schema });
  const [pausing] = guard.tools([refund], {}, { wait_seconds: 0 });
  let [guarded, isUncertain] = [pausing, false];
  const runTool = async (call, config) => (await guarded.invoke({ ...call, type: "tool_call" }, config)).content;
  const graph = await openGraph({ folder, runTool });
  return {
    ...graph,
    async approve(run, { approval_id }) {
      // The graph is resumed even if another decision came first.
      await Promise.allSettled([onceover.approvals.decide(approval_id, { decision: "approve" })]);
      return graph.approve(run);
    },
    async recover(id) {
      // It waits out the dead process's lease.
      [guarded] = guard.tools([refund]);
      const run = await graph.recover(id);
      isUncertain = (await onceover.actions.list({ status: "uncertain" })).actions.length > 0;
      return run;
    },
    answer: (run) => (isUncertain ? undefined : graph.answer(run)),
    asksPerson: () => isUncertain,
    close: () => Promise.all([graph.close(), onceover.close()]),
  };
}
