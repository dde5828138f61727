import { EXIT_BY_STATUS, follow } from "../follow.js";
import { printJson, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";

export function undo(given: string, options: Place & { why?: string }): Promise<number> {
  const id = given.trim();
  if (!/^(act|run)_/.test(id)) throw usageError("Give the id of an action (act_…) or of a run (run_…).");
  return withConnection(options, "start", async (connection) => {
    const { api, stop } = connection;
    const run = await (id.startsWith("act_") ? api.actions : api.runs).undo(id, { why: options.why });
    const followed = await follow(connection, { events: api.runs.events(run.id, {}, { signal: stop }) });
    printJson(followed);
    return EXIT_BY_STATUS[followed.status];
  });
}
