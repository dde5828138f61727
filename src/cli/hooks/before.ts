// PreToolUse: puts the call to the gate, waits for a person if need be, and says whether the agent may go on.

import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { GuardedCall } from "../../features/guard/contract.js";
import { ignoring, messageOf } from "../../lib/errors.js";
import { isJsonObject, type JsonObject, stringifyJson, toText } from "../../lib/json.js";
import { clip } from "../../lib/text.js";
import { note } from "../output.js";
import type { Verdict } from "./coding-agents.js";
import type { ToolEvent } from "./event.js";
import { type Hook, mayPass } from "./hook.js";
import { short } from "./ledger.js";
import { contextOf, declare, isRead, LEASE_SECONDS, previewOf } from "./tools.js";

const HOLD_SECONDS = 20;
const REPLY_SECONDS = 15;
/** A read goes on without the server, so it should not wait long for one that hangs. */
const READ_REPLY_SECONDS = 5;
const PAUSE_MS = 250;

export const deny = (reason: string): Verdict => ({ permissionDecision: "deny", permissionDecisionReason: reason });

export const keyOf = ({ session_id, tool_use_id }: ToolEvent) => `${session_id}:${tool_use_id}`;

/** Not random, so that two copies of the hook, as in a user's settings and a project's, are one caller. */
export const claimIdOf = (event: ToolEvent) => short(keyOf(event));

export async function beforeCall(hook: Hook, event: ToolEvent, waitSeconds: number): Promise<Verdict> {
  const untilMs = performance.now() + waitSeconds * 1000;
  const question = questionOf(event);
  let call = await rejoin(hook, event, untilMs);
  if (!call) {
    call = await propose(hook, event);
    if (!call) return {};
    if (call.status === "pending" || call.status === "ready") hook.ledger.put("question", question, { id: call.id });
    call = await follow(hook, event, call, untilMs);
  }
  if (call.status !== "pending" && call.status !== "ready") hook.ledger.remove("question", question);
  return call.next === "execute" ? letThrough(hook, event, call) : deny(whyNot(call));
}

/** The same for a retry, in which a model may describe its command in other words. */
function questionOf({ session_id, cwd, tool_name, tool_input }: ToolEvent): unknown {
  return [session_id, cwd ?? null, tool_name, tool_name === "Bash" ? { ...tool_input, description: "" } : tool_input];
}

/** Goes on with an equal call that an earlier hook left waiting. Undefined if there is none to go on with. */
async function rejoin(hook: Hook, event: ToolEvent, untilMs: number): Promise<GuardedCall | undefined> {
  const id = hook.ledger.get("question", questionOf(event))?.id;
  if (id === undefined) return undefined;
  const earlier = await hook
    .ask(REPLY_SECONDS, (guard, limit) => guard.get(id, {}, limit))
    .catch(ignoring("not_found"));
  const call = earlier && (await follow(hook, event, earlier, untilMs));
  const isSpent = call && call.next !== "execute" && (call.attempt_count > 0 || call.status === "expired");
  return isSpent ? undefined : call;
}

/** Undefined for a read that got no verdict. */
async function propose(hook: Hook, event: ToolEvent): Promise<GuardedCall | undefined> {
  const { agent } = hook;
  const { description } = event.tool_input;
  const proposal = {
    app: agent.app,
    tool: declare(agent, event),
    args: event.tool_input,
    key: keyOf(event),
    session: event.session_id,
    // Of an MCP tool, it may be any argument.
    why: typeof description === "string" && !event.tool_name.startsWith("mcp__") ? clip(description, 1000) : undefined,
    // The agent has rules and a prompt of its own for fetches, and only it knows which URLs its user gave.
    ...(isRead(agent, event) && { screens_urls: true }),
    ...claimOf(event, event.tool_input),
  };
  const send = (seconds: number) => hook.ask(seconds, (guard, limit) => guard.propose(proposal, limit));
  if (isRead(agent, event)) {
    return send(READ_REPLY_SECONDS).catch((error) => void note(`The read is not recorded. ${messageOf(error)}`));
  }
  // A reply that was lost may have granted the claim.
  return send(REPLY_SECONDS).catch((error) => (mayPass(error) ? send(REPLY_SECONDS) : Promise.reject(error)));
}

function claimOf(event: ToolEvent, args: JsonObject, original?: JsonObject) {
  const findings = {
    context: { value: contextOf(event) },
    preview: { value: previewOf(event, args) },
    ...(original && { original_preview: { value: previewOf(event, original) } }),
  };
  return { claim_id: claimIdOf(event), lease_seconds: LEASE_SECONDS, findings };
}

/** The call once it is this hook's to make, is settled or is another's, or as it stands when the time is up. */
async function follow(hook: Hook, event: ToolEvent, first: GuardedCall, untilMs: number): Promise<GuardedCall> {
  let call = first;
  while (call.next === "wait" || call.next === "claim") {
    const { id, stage, args, original_args } = call;
    const leftSeconds = (untilMs - performance.now()) / 1000;
    try {
      if (call.next === "claim" || call.status === "dispatched") {
        const claim = claimOf(event, args as JsonObject, isJsonObject(original_args) ? original_args : undefined);
        call = await hook.ask(REPLY_SECONDS, (guard, limit) => guard.claim(id, { ...claim, stage }, limit));
        if (call.status === "dispatched") return call;
      } else if (leftSeconds > 0) {
        const wait = Math.min(HOLD_SECONDS, leftSeconds);
        call = await hook.ask(wait + REPLY_SECONDS, (guard, limit) => guard.get(id, { wait }, limit));
      } else return call;
    } catch (error) {
      // The question outlives a restart of the server.
      if (!mayPass(error) || leftSeconds <= 0) throw error;
      await sleep(PAUSE_MS);
    }
  }
  return call;
}

async function letThrough(hook: Hook, event: ToolEvent, call: GuardedCall): Promise<Verdict> {
  const { session_id, agent_id, tool_name: tool, tool_use_id } = event;
  const claim_id = claimIdOf(event);
  const args = call.args as JsonObject;
  try {
    const verdict = verdictOn(hook, event, call);
    const checked = call.side_effect === "write" ? Object.entries(args).filter(([key]) => key !== "description") : [];
    const allowed = Object.fromEntries(checked.map(([key, value]) => [key, short(value)]));
    const open = { id: call.id, claim_id, session: session_id, agent_id, tool, tool_use_id, allowed };
    hook.ledger.put("call", claim_id, { ...open, transcript: transcriptOf(event) });
    return verdict;
  } catch (error) {
    // A read's after-event finds it by its key.
    if (call.side_effect === "read" && call.original_args === null) return {};
    const report = { claim_id, outcome: "refused", error: `The call was not made. ${messageOf(error)}` } as const;
    await hook.ask(REPLY_SECONDS, (guard, limit) => guard.report(call.id, report, limit));
    return deny(report.error);
  }
}

function verdictOn({ agent }: Hook, event: ToolEvent, { args, original_args, authorized_by }: GuardedCall): Verdict {
  const edited = original_args === null ? undefined : (args as JsonObject);
  // A rule or a grant of ours says only that we have no objection. A person's approval is of this very call.
  if (!edited && (!authorized_by?.approval_id || authorized_by.grant_id)) return {};
  const verdict = agent.approved({
    tool: event.tool_name,
    mode: event.permission_mode,
    given: event.tool_input,
    edited,
  });
  if (!verdict) throw new Error(`A person edited it in a way that ${agent.title} cannot run: ${stringifyJson(args)}`);
  if (!edited) return verdict;
  return { ...verdict, additionalContext: `A person edited this call. Its input is now ${clip(toText(args), 4000)}` };
}

function transcriptOf({ transcript_path: main, agent_id, session_id }: ToolEvent) {
  if (main === undefined) return undefined;
  // Claude Code gives the parent's path, and keeps a subagent's transcript in a folder beside it.
  const own = main.endsWith(`${session_id}.jsonl`) && main.replace(/\.jsonl$/, `/subagents/agent-${agent_id}.jsonl`);
  const path = agent_id !== undefined && own && statSync(own, { throwIfNoEntry: false }) ? own : main;
  return { path, from: statSync(path, { throwIfNoEntry: false })?.size ?? 0 };
}

function whyNot({ status, error, result, url }: GuardedCall): string {
  const cause = error?.message ?? "";
  switch (status) {
    case "pending":
    case "ready":
      return (
        `The call has not been made: it still waits in Onceover${url ? `, at ${url}` : ""}. ` +
        "Make exactly the same call again to go on waiting. Do not try to get the same effect another way."
      );
    case "answered":
      return `The call was not made. A person answered instead: ${toText(result)}`;
    case "dispatched":
    case "succeeded":
      return "This very call has been let through already, so it is not made again.";
    case "uncertain":
    case "abandoned":
      return "This very call may have happened already. Do not repeat it without checking first.";
    default:
      return `The call was not made. In Onceover it ${status === "failed" ? "" : "was "}${status}. ${cause}`.trim();
  }
}
