import { type CallToolResult, isCallToolResult } from "@modelcontextprotocol/server";
import { type Call, need } from "../../api/operation.js";
import { type ActionRecord, isSettled } from "../../core/model/action.js";
import { tellEdit } from "../../core/model/message.js";
import type { PlanOutcome } from "../../core/model/plan.js";
import { hasEnded, isWorking, type RunRecord } from "../../core/model/run.js";
import { systemClock } from "../../lib/clock.js";
import { isBeyondDoubles, isJsonObject, type Json, someLeaf, toText } from "../../lib/json.js";
import { accountOf, tellAction, tellEnding } from "../agents/index.js";
import { tellPlan } from "../plans/index.js";
import { latestOf, viewRun } from "../runs/index.js";
import { NOTICE_KEY, WAIT_TOOL } from "./contract.js";
import type { GatewayCall } from "./offers.js";

/** However short `hold_seconds` is, a call that needs nobody gets this long to finish. */
const LEAST_WORKING_SECONDS = 5;

interface Standing {
  run: RunRecord;
  /** The action of a lone call, once it has been proposed. */
  action: ActionRecord | undefined;
  isOver: boolean;
}

export async function standingOf({ reader }: Call, run: RunRecord): Promise<Standing> {
  const [action] = run.kind === "tool" ? await reader.actions({ under: run }, { limit: 1, order: "asc" }) : [];
  // A write that was sent outlives a cancelled run.
  return { run, action, isOver: action ? isSettled(action) : hasEnded(run) };
}

/** How long ago it ended. Negative while it has not. */
export function secondsOver({ ambient }: Call, { run, action, isOver }: Standing): number {
  return isOver ? (ambient.clock.now() - Date.parse(action?.settled_at ?? run.updated_at)) / 1000 : -1;
}

/** Where a run stands once it is over, or when the time is up. Nothing here affects the run. */
export async function waitForRun(call: Call<"watcher">, runId: string, seconds: number): Promise<Standing> {
  const subscription = call.watcher.tree(runId).closeOn(call.signal);
  const startMs = systemClock.now();
  let cancelTimer = () => {};
  try {
    let run = await need(call, "run", runId);
    for (;;) {
      const standing = isWorking(run) ? undefined : await standingOf(call, run);
      if (standing?.isOver) return standing;
      cancelTimer();
      // A client's patience is in real time, whatever a test does to the clock.
      const patience = isWorking(run) ? Math.max(seconds, LEAST_WORKING_SECONDS) : seconds;
      cancelTimer = systemClock.schedule(startMs + patience * 1000, subscription.close);
      if (!(await subscription.hasMore())) return await standingOf(call, await need(call, "run", runId));
      run = await latestOf(call, run, subscription);
    }
  } finally {
    cancelTimer();
    subscription.close();
  }
}

const textPart = (text: string) => ({ type: "text" as const, text });

export const errorAnswer = (text: string): CallToolResult => ({ content: [textPart(text)], isError: true });

/** `notices` are said of the result, once there is one. */
export async function answerFor(
  call: GatewayCall,
  { run, action, isOver }: Standing,
  notices: string[],
): Promise<CallToolResult> {
  if (!isOver) return pendingAnswer(call, run, action);
  const answer = action ? actionAnswer(action) : await runAnswer(call, run);
  const facts = { status: action?.status ?? run.status, action_id: action?.id ?? null, run_id: run.id };
  return {
    ...alsoInStructure(answer, notices),
    content: [...answer.content, ...notices.map(textPart)],
    _meta: { "onceover/call": facts },
  };
}

function actionAnswer(action: ActionRecord): CallToolResult {
  const { status, result, original_args, in_doubt } = action;
  if (status === "answered") {
    // As an error, or a program would take the person's words for the tool's result.
    return errorAnswer(`${tellAction(action).text}${in_doubt ? "" : "\nThe call was not made."}`);
  }
  if (status !== "succeeded" || result === null) {
    const { text, isError } = tellAction(action);
    return { content: [textPart(text)], ...(isError && { isError }) };
  }
  const answer = isWhole(result)
    ? (result as CallToolResult)
    : { content: [textPart(toText(result))], ...structured(result) };
  const notices = original_args === null ? [] : [tellEdit(action)];
  return { ...alsoInStructure(answer, notices), content: [...notices.map(textPart), ...answer.content] };
}

async function runAnswer({ reader, limits }: GatewayCall, run: RunRecord): Promise<CallToolResult> {
  if (run.kind === "plan" && run.output !== null) {
    const told = tellPlan(run.output as PlanOutcome, limits.tool_result_characters);
    return told.isError ? errorAnswer(told.text) : { content: [textPart(told.text)], ...structured(run.output) };
  }
  const { text, isError } = await tellEnding(reader, run, run);
  if (isError) return errorAnswer(text);
  const { wentWell, record } = await accountOf(reader, run, run);
  const notices = wentWell ? [] : [record];
  return alsoInStructure({ content: [textPart(text)], ...structured(run.output) }, notices);
}

/** Some clients show a model only the structured content, where there is any. */
function alsoInStructure(answer: CallToolResult, notices: string[]): CallToolResult {
  const { structuredContent, ...plain } = answer;
  if (notices.length === 0 || structuredContent === undefined) return answer;
  // A list has no place for a notice, and without it those clients show the text.
  if (!isJsonObject(structuredContent)) return plain;
  const { [NOTICE_KEY]: earlier, ...rest } = structuredContent;
  const notice = [...(typeof earlier === "string" ? [earlier] : []), ...notices].join("\n");
  // First, because clients cut a long result at its end.
  return { ...plain, structuredContent: { [NOTICE_KEY]: notice, ...rest } };
}

const isExact = (value: Json) => !someLeaf(value, isBeyondDoubles);

/** A client would round a huge integer, so a value that has one is only text. */
function structured(value: Json) {
  return isJsonObject(value) && isExact(value) ? { structuredContent: value } : {};
}

/** Whether it is an MCP result already, as one from an MCP server is. */
function isWhole(result: Json): boolean {
  if (!isJsonObject(result) || !Array.isArray(result.content) || !isExact(result)) return false;
  return (
    Object.keys(result).every((key) => key === "content" || key === "structuredContent") && isCallToolResult(result)
  );
}

/**
 * It is marked as an error, so that no program takes it for the tool's result, and no client checks it against the tool's
 * output schema.
 */
async function pendingAnswer(call: GatewayCall, run: RunRecord, lone: ActionRecord | undefined) {
  const { links, reader } = call;
  const [wait] = (await viewRun(reader, run)).waiting_on;
  const approval = wait?.kind === "approval" ? await reader.approval(wait.id) : undefined;
  const waiter = wait?.id.startsWith("act_") ? wait.id : approval?.action_id;
  const action_id = lone?.id ?? waiter ?? run.id;
  const page = action_id === run.id ? links.page(`/runs/${run.id}`) : links.action(action_id);
  const url = approval ? links.approval(approval.id) : page;
  const isUncertain = wait?.kind === "resolution" || lone?.status === "uncertain";
  const [status, state] = approval
    ? ["pending", "This call is pending: it waits for a person's decision. Give the user this link:"]
    : isUncertain
      ? [
          "uncertain",
          "This call is uncertain: it may or may not have happened. Ask the user to check, and to say which at",
        ]
      : ["running", "This call is pending: it has not finished. The user can follow it at"];
  const lines = [
    `${state} ${url}`,
    `Then call ${WAIT_TOOL.name} with {"action_id": "${action_id}"} for its result. Do not do the same by other means.`,
  ];
  return { ...errorAnswer(lines.join("\n")), _meta: { "onceover/call": { status, action_id, run_id: run.id, url } } };
}
