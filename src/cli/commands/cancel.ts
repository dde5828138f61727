import { EXIT } from "../exit.js";
import { print, printJson } from "../output.js";
import { allPages } from "../pages.js";
import { type Place, withConnection } from "../reach/connect.js";
import { callLine } from "../view/format.js";

export function cancel(id: string, place: Place): Promise<number> {
  return withConnection(place, "change", async ({ api }) => {
    const run = await api.runs.cancel(id.trim(), {});
    print(`Run ${run.id} is cancelled.`);
    const writes = await allPages("actions", (page) => api.runs.actions(run.id, { side_effect: "write", ...page }));
    for (const { status, tool, args } of writes) {
      if (status !== "dispatched" && status !== "uncertain") continue;
      print(`This was already sent, and may still take effect: ${callLine(tool, args, 200)}`);
    }
    printJson(run);
    return EXIT.done;
  });
}
