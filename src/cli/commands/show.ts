import { EXIT } from "../exit.js";
import { paint, print, printJson } from "../output.js";
import { allPages } from "../pages.js";
import { type Place, withConnection } from "../reach/connect.js";
import { waitingCards } from "../view/cards.js";
import { count, cut, paintStatus } from "../view/format.js";
import { timeline } from "../view/timeline.js";
import { visible } from "../view/visible.js";
import { whatWaits } from "../waiting.js";

const MOST = 600;

export function show(id: string, options: Place & { full?: boolean }): Promise<number> {
  return withConnection(options, "read", async ({ api, hint }) => {
    const run = await api.runs.get(id.trim());
    const facts = await allPages("facts", (page) => api.runs.journal(run.id, page));
    const waiting = await whatWaits(api, run.id);
    const most = options.full ? Infinity : MOST;
    const { input_tokens, output_tokens, cost_usd } = run.usage;
    const cost = cost_usd === null ? "" : `, $${cost_usd}`;

    print(`${paint("bold", `Run ${run.id}`)} ${paintStatus(run.status)}`);
    if (run.thread_id) print(`Thread ${run.thread_id}`);
    if (input_tokens + output_tokens > 0) print(`${count(input_tokens, "token")} in, ${output_tokens} out${cost}`);
    print();
    for (const line of timeline(facts, most)) print(line);
    if (facts.length === 0) {
      print(`Its journal was not kept. Its result: ${cut(visible(run.answer ?? run.error?.message ?? "none"), most)}`);
    }
    for (const card of waitingCards(waiting, hint, options.full)) print(`\n${card}`);
    printJson({ ...run, ...waiting, facts });
    return EXIT.done;
  });
}
