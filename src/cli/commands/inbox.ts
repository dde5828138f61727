import { EXIT } from "../exit.js";
import { note, print, printJson } from "../output.js";
import { type Place, withConnection } from "../reach/connect.js";
import { waitingCards } from "../view/cards.js";
import { count } from "../view/format.js";
import { whatWaits } from "../waiting.js";

export function inbox(options: Place & { full?: boolean }): Promise<number> {
  return withConnection(options, "read", async ({ api, hint, hasServer }) => {
    const waiting = await whatWaits(api);
    const cards = waitingCards(waiting, hint, options.full);
    for (const card of cards) print(`${card}\n`);
    const totals = `${count(waiting.uncertain.length, "uncertain action")}, ${count(waiting.approvals.length, "approval")}.`;
    print(cards.length === 0 ? "Nothing is waiting for you." : totals);
    printJson(waiting);

    // A write that a crash cut off is not yet marked as uncertain, so an empty inbox could mislead.
    const { queued = 0, running = 0 } = hasServer ? {} : (await api.stats({})).runs;
    if (queued + running > 0) {
      note(`No server is running, and ${count(queued + running, "run")} stopped midway. To go on: ${hint("serve")}`);
    }
    return EXIT.done;
  });
}
