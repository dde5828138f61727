import type { RunStatus } from "../../core/model/run.js";
import { isJsonObject, toText } from "../../lib/json.js";
import { visible, visibleLine } from "../../lib/text.js";
import { doneWith, paint, print } from "../output.js";
import { allPages, whatWaits, wholeAction } from "../pages.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { waitingCards } from "../view/cards.js";
import { ago, callLine, count, cut, paintStatus } from "../view/format.js";
import { timeline } from "../view/timeline.js";

const MOST = 600;

interface Options extends Place {
  status?: RunStatus;
  agent?: string;
  thread?: string;
  limit: number;
  cursor?: string;
}

export function runs(options: Options): Promise<number> {
  const { status, agent, thread: thread_id, limit, cursor } = options;
  return withConnection(options, "read", async ({ api }) => {
    const page = await api.runs.list({ status, agent, thread_id, limit, cursor });
    const columns = (id: string, state: string, started: string, what: string) =>
      `${id.padEnd(page.runs[0]?.id.length ?? 0)}  ${state}  ${started.padEnd(15)}  ${what}`;
    print(page.runs[0] ? paint("dim", columns("RUN", "STATUS   ", "STARTED", "WHAT")) : "There are no runs.");
    for (const run of page.runs) {
      const what = visibleLine(run.agent ?? run.tool ?? run.workflow_id ?? run.roundtable_id ?? run.kind);
      print(columns(run.id, paintStatus(run.status.padEnd(9)), ago(run.created_at), what));
    }
    if (page.next_cursor) print(paint("dim", `There are more: add --cursor ${page.next_cursor}`));
    return doneWith(page);
  });
}

export function show(id: string, options: Place & { full?: boolean }): Promise<number> {
  return withConnection(options, "read", async ({ api, hint }) => {
    const run = await api.runs.get(id.trim());
    const facts = await allPages("facts", (page) => api.runs.journal(run.id, page));
    const waiting = await whatWaits(api, run.id);
    const most = options.full ? Infinity : MOST;
    const { input_tokens, output_tokens, cost_usd } = run.usage;
    const cost = cost_usd === null ? "" : `, $${cost_usd}`;
    const note = run.usage.estimated ? " (estimated)" : "";

    print(`${paint("bold", `Run ${run.id}`)} ${paintStatus(run.status)}`);
    if (run.thread_id) print(`Thread ${run.thread_id}`);
    if (input_tokens + output_tokens > 0)
      print(`${count(input_tokens, "token")} in, ${output_tokens} out${cost}${note}`);
    print();
    for (const line of timeline(facts, most)) print(line);
    if (facts.length === 0) {
      print(`Its journal was not kept. Its result: ${cut(visible(run.answer ?? run.error?.message ?? "none"), most)}`);
    }
    if ((run.kind === "plan" || run.kind === "undo") && run.status === "done" && isJsonObject(run.output))
      print(`\n${visible(toText(run.output.summary ?? ""))}`);
    for (const card of waitingCards(waiting, hint, options.full)) print(`\n${card}`);
    return doneWith({ ...run, ...waiting, facts });
  });
}

export function cancel(id: string, place: Place): Promise<number> {
  return withConnection(place, "change", async ({ api }) => {
    const run = await api.runs.cancel(id.trim(), {});
    print(`Run ${run.id} is cancelled.`);
    const writes = await allPages("actions", (page) => api.runs.actions(run.id, { side_effect: "write", ...page }));
    for (const listed of writes.filter(({ status }) => status === "dispatched" || status === "uncertain")) {
      const sent = await wholeAction(api, listed);
      if (sent) print(`This was already sent, and may still take effect: ${callLine(sent.tool, sent.args, 200)}`);
    }
    return doneWith(run);
  });
}
