import { setTimeout as sleep } from "node:timers/promises";
import type { Run } from "../core/model/run.js";
import type { CellResult } from "../features/code-mode/contract.js";
import type { RunEvent } from "../features/runs/contract.js";
import { isJsonObject, toText } from "../lib/json.js";
import { visible, visibleJson, visibleLine } from "../lib/text.js";
import { canAsk, EXIT, note, paint, print } from "./output.js";
import { whatWaits } from "./pages.js";
import type { Connection } from "./reach/connect.js";
import { resultLines, type Waiting, waitingCards } from "./view/cards.js";
import { LiveView } from "./view/live.js";

/** Recovery sets short timers and most outages are brief, so those are worth staying for. */
const TIMER_PATIENCE_MS = 60_000;
const TIMER_POLL_MS = 250;

type Followed = Run & Waiting;

/** Where to begin: with a new run's own stream, or else just after the event that `isStart` picks. */
type Start = { events: AsyncIterable<RunEvent> } | { runId: string; isStart(event: RunEvent): boolean };

/** Shows a run until it ends or is left waiting. In a terminal, it asks for each decision and goes on. */
export async function follow(connection: Connection, start: Start): Promise<Followed> {
  const { api, stop } = connection;
  const view = new LiveView();
  const putOff = new Set<string>();
  let runId = "runId" in start ? start.runId : "";
  let isStart = "isStart" in start ? start.isStart : undefined;
  let events = "events" in start ? start.events : api.runs.events(runId, {}, { signal: stop });
  let after: string | undefined;
  let outageSeenAt: number | undefined;
  for (let lastEventAt = Date.now(); ; events = api.runs.events(runId, { after }, { signal: stop })) {
    try {
      for await (const event of events) {
        if (event.type === "ready") runId = event.data.run_id;
        if (event.type === "message") outageSeenAt = undefined;
        if (event.id) [after, lastEventAt] = [event.id, Date.now()];
        // A run that forgets its journal may have only its ending left to tell.
        if (!isStart || event.type === "done") view.show(event);
        else if (isStart(event)) isStart = undefined;
      }
    } catch (error) {
      if (!stop.aborted || !runId) throw error;
    } finally {
      view.endText();
    }
    const run = { ...(await api.runs.get(runId)), ...(await whatWaits(api, runId)) };
    if (stop.aborted) return report(connection, run);
    if (run.status === "queued" || run.status === "running") continue;
    if (run.status !== "waiting") return report(connection, run);
    if (canAsk() && (await (await import("./ask.js")).askNext(connection, run, putOff))) continue;
    const outage = run.waiting_on.find(({ retry_at }) => retry_at !== undefined);
    if (outage) {
      const isNews = outageSeenAt === undefined;
      outageSeenAt ??= Date.now();
      if (Date.parse(outage.retry_at ?? "") > outageSeenAt + TIMER_PATIENCE_MS) return report(connection, run);
      if (isNews) note(`Run ${runId} is waiting${waitingFor(run)}.`);
    } else {
      const hasTimer = run.waiting_on.some(({ kind }) => kind === "timer");
      if (!hasTimer || Date.now() > lastEventAt + TIMER_PATIENCE_MS) return report(connection, run);
    }
    await sleep(TIMER_POLL_MS);
  }
}

/** The exit code of a command that has started a run, and followed it this far. */
export const EXIT_BY_STATUS = {
  done: EXIT.done,
  failed: EXIT.failed,
  cancelled: EXIT.failed,
  waiting: EXIT.waiting,
  queued: EXIT.interrupted,
  running: EXIT.interrupted,
};

/** The run that a decision has set going: followed from the decision's own event, or else as it is now. */
export async function afterDecision(
  connection: Connection,
  runId: string,
  wait: boolean,
  isStart: (event: RunEvent) => boolean,
): Promise<Run> {
  if (wait) return follow(connection, { runId, isStart });
  const run = await connection.api.runs.get(runId);
  noteUnfinished(connection, runId);
  return run;
}

function report(connection: Connection, run: Followed): Followed {
  const { id, status, error, kind, output } = run;
  if (kind === "tool" && status === "done" && output !== null) {
    print(typeof output === "string" ? visible(output) : visibleJson(output));
  }
  if (kind === "code" && output !== null) for (const line of resultLines(output as CellResult)) print(line);
  // A plan or an undo that failed has the same words in its error.
  if ((kind === "plan" || kind === "undo") && status === "done" && isJsonObject(output))
    print(visible(toText(output.summary ?? "")));
  for (const card of waitingCards(run, connection.hint)) print(`\n${card}`);
  const ending = status === "failed" ? status : "was cancelled";
  if (status === "done") print(paint("dim", `\nRun ${id} is done.${run.thread_id ? ` Thread: ${run.thread_id}` : ""}`));
  else if (status === "waiting") print(`\nRun ${id} is waiting${waitingFor(run)}.`);
  else if (error) print(`\n${paint("red", `Run ${id} ${ending}:`)} ${visible(error.message)}`);
  else noteUnfinished(connection, id);
  for (const server of new Set(run.waiting_on.flatMap((wait) => wait.server ?? []))) {
    print(`To sign in: ${connection.hint(`mcp login ${server}`)}`);
  }
  return run;
}

function waitingFor({ waiting_on, approvals, uncertain }: Followed): string {
  if (approvals.length + uncertain.length > 0) return " for a decision";
  const server = waiting_on.find(({ kind }) => kind === "sign_in")?.server;
  if (server) return ` for a sign-in to ${server}`;
  const outage = waiting_on.find(({ retry_at }) => retry_at);
  if (outage) {
    const what = outage.model ? `the model ${visibleLine(outage.model)}` : "an MCP server that is down";
    return ` for ${what}, and tries again at ${outage.retry_at}`;
  }
  if (waiting_on.some(({ kind }) => kind === "tool")) return " for the app or the MCP client that runs the tool";
  const isBehindAnother = waiting_on.some(({ kind }) => kind === "target");
  return isBehindAnother ? " for an earlier write to the same target, which may be in the inbox" : " on a timer";
}

function noteUnfinished({ hasServer, hint }: Connection, runId: string): void {
  const fate = hasServer ? "goes on at the server" : "goes on when a server or the next run starts";
  note(`Run ${runId} ${fate}. To look: ${hint(`show ${runId}`)}`);
}
