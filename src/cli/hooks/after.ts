// Every other event: tells the server what became of the calls that were let through.

import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { OnceoverError } from "../../lib/errors.js";
import { type Json, memberOf, parseJson, toText } from "../../lib/json.js";
import { claimIdOf, keyOf } from "./before.js";
import type { HookEvent, ToolEvent } from "./event.js";
import { type Hook, mayPass } from "./hook.js";
import { type OpenCall, type Report, short } from "./ledger.js";
import { resultOf, shortened } from "./tools.js";

export const AFTER_EVENTS = ["PostToolUse", "PostToolUseFailure", "PermissionDenied"];
const REPLY_SECONDS = 5;

export async function afterCall(hook: Hook, event: ToolEvent): Promise<void> {
  const claim_id = claimIdOf(event);
  const open = hook.ledger.get("call", claim_id);
  const report = reportOf(event, open?.allowed ?? {});
  if (open) {
    // On the disk first, so that a later hook sends it if the server is away.
    hook.ledger.put("call", claim_id, { ...open, report });
    return send(hook, open, report);
  }
  await hook.ask(REPLY_SECONDS, async (guard, limit) => {
    const [call] = (await guard.list({ app: hook.agent.app, key: keyOf(event) }, limit)).calls;
    if (call) await guard.report(call.id, { ...report, claim_id }, limit);
  });
}

function reportOf(event: ToolEvent, allowed: OpenCall["allowed"]): Report {
  const { hook_event_name, tool_input, tool_response, error = "It gave no cause.", reason = "" } = event;
  if (hook_event_name === "PermissionDenied") {
    return { outcome: "refused", error: shortened(`Claude Code did not make the call. ${reason}`.trim()) };
  }
  const changed = Object.keys(allowed).filter((key) => key in tool_input && short(tool_input[key]) !== allowed[key]);
  if (changed.length > 0) {
    const cause = `It ran with another ${changed.join(" and ")} than was allowed, as another hook or a prompt can cause`;
    return { outcome: "unconfirmed", error: shortened(`${cause}: ${toText(tool_input)}`) };
  }
  // An error does not prove that nothing changed: a command may fail half-way.
  if (hook_event_name === "PostToolUseFailure") return { outcome: "unconfirmed", error: shortened(error) };
  const result = resultOf(event);
  const isFailure = ["isError", "interrupted"].some((key) => memberOf(tool_response, key) === true);
  return isFailure ? { outcome: "unconfirmed", error: toText(result) } : { outcome: "succeeded", result };
}

/** No event says that the agent's own prompt or rules refused a call, so each later event looks for such calls. */
export async function settleEarlierCalls(hook: Hook, event: HookEvent): Promise<void> {
  for (const open of hook.ledger.openCalls()) {
    const report = open.report ?? (open.session === event.session_id ? await endingOf(hook, open, event) : undefined);
    if (report) await send(hook, open, report);
  }
}

async function endingOf({ agent }: Hook, open: OpenCall, event: HookEvent): Promise<Report | undefined> {
  for (const line of await linesAbout(open).catch(() => [])) {
    const ending = agent.endingIn(line, open.tool_use_id, open.tool);
    if (ending) return { ...ending, error: shortened(ending.error) };
  }
  // A subagent may work on after its parent's turn.
  const isOver = event.hook_event_name === "SessionEnd" || (event.hook_event_name === "Stop" && !open.agent_id);
  return isOver && !open.is_lost
    ? { outcome: "lost", error: `${agent.title} never said how the call ended.` }
    : undefined;
}

async function linesAbout({ transcript, tool_use_id }: OpenCall): Promise<Json[]> {
  const found: Json[] = [];
  if (!transcript) return found;
  for await (const line of createInterface(createReadStream(transcript.path, { start: transcript.from }))) {
    // The first line and the last may be parts of one.
    if (line.includes(tool_use_id) && line.startsWith("{") && line.endsWith("}")) found.push(parseJson(line));
  }
  return found;
}

async function send({ ask, ledger }: Hook, open: OpenCall, report: Report): Promise<void> {
  const { id, claim_id } = open;
  try {
    await ask(REPLY_SECONDS, (guard, limit) => guard.report(id, { ...report, claim_id }, limit));
  } catch (error) {
    // A wrong key may be put right. A report that the server turns down would hold up the others for ever.
    const isHopeless = error instanceof OnceoverError && !mayPass(error) && error.code !== "unauthorized";
    if (isHopeless) ledger.remove("call", claim_id);
    throw error;
  }
  if (report.outcome === "lost") ledger.put("call", claim_id, { ...open, is_lost: true });
  else ledger.remove("call", claim_id);
}
