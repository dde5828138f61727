import type { Api } from "../../app.js";
import { EXIT, isJsonOutput, note, print, printJson } from "../output.js";
import { allPages, eachWaiting, whatWaits } from "../pages.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { waitingCards } from "../view/cards.js";
import { count, type Hint } from "../view/format.js";

export function inbox(options: Place & { full?: boolean }): Promise<number> {
  return withConnection(options, "read", async ({ api, hint, hasServer }) => {
    const sign_ins = (await api.signIns.list()).sign_ins.filter(({ waiting_runs }) => waiting_runs > 0);
    for (const { server, waiting_runs } of sign_ins) {
      print(`A sign-in to ${server} is needed by ${count(waiting_runs, "run")}: ${hint(`mcp login ${server}`)}\n`);
    }
    if (isJsonOutput()) printJson({ ...(await whatWaits(api)), ...(sign_ins.length > 0 && { sign_ins }) });
    else await printCards(api, hint, sign_ins.length > 0, options.full);

    // A write that a crash cut off is not yet marked as uncertain, so an empty inbox could mislead.
    const stopped = hasServer ? 0 : await countUnfinished(api);
    if (stopped > 0)
      note(`No server is running, and ${count(stopped, "run")} stopped midway. To go on: ${hint("serve")}`);
    return EXIT.done;
  });
}

/** A page at a time, since each card is far smaller than what it shows may be. */
async function printCards(api: Api, hint: Hint, hasSignIns: boolean, isFull?: boolean): Promise<void> {
  let [uncertain, approvals] = [0, 0];
  for await (const some of eachWaiting(api)) {
    for (const card of waitingCards(some, hint, isFull)) print(`${card}\n`);
    uncertain += some.uncertain.length;
    approvals += some.approvals.length;
  }
  const totals = `${count(uncertain, "uncertain action")}, ${count(approvals, "approval")}.`;
  print(uncertain + approvals === 0 && !hasSignIns ? "Nothing is waiting for you." : totals);
}

/** Not from `stats`, which counts every row that there is. */
async function countUnfinished(api: Api): Promise<number> {
  const having = (status: "queued" | "running") => allPages("runs", (page) => api.runs.list({ status, ...page }));
  return (await having("queued")).length + (await having("running")).length;
}
