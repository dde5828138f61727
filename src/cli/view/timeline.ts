import type { Action } from "../../core/model/action.js";
import type { Approval } from "../../core/model/approval.js";
import { type Fact, type FactType, isAbout, type JournalFact, typedFacts } from "../../core/model/fact.js";
import type { Message } from "../../core/model/message.js";
import type { Json } from "../../lib/json.js";
import { visible, visibleJson, visibleLine } from "../../lib/text.js";
import { paint } from "../output.js";
import { callLine, count, cut, hang, paintStatus, valueLine } from "./format.js";

const LABEL_WIDTH = 12;
const TEXT_COLUMN = "00:00:00  ".length + LABEL_WIDTH;

/** These serve replay or debugging, or have their line under another fact. */
const HIDDEN: FactType[] = [
  "input",
  "plan.asked",
  "plan.begun",
  "plan.checked",
  "run.parked",
  "runner.called",
  "runner.event",
  "runner.history",
  "runner.prompt",
  "state.restored",
  "state.saved",
  "undo.ended",
  "undo.found",
  "undo.proposed",
  "undo.reached",
];

type Entry = [label: string, text: string] | undefined;

/** A line for each fact that a person would care about, under a heading for each day. Times are in UTC. */
export function timeline(facts: Fact[], most: number): string[] {
  // A fact holds only what changed, so each action and approval is summed from the start.
  const sums = new Map<string, object>();
  const lines: string[] = [];
  let day = "";
  for (const fact of typedFacts(facts)) {
    const entry = entryOf(fact, sums, most);
    if (!entry) continue;
    if (day !== fact.at.slice(0, 10)) lines.push(paint("dim", `${fact.at.slice(0, 10)} (UTC)`));
    day = fact.at.slice(0, 10);
    const label = paintStatus(entry[0].padEnd(LABEL_WIDTH - 1));
    lines.push(`${paint("dim", fact.at.slice(11, 19))}  ${label} ${hang(entry[1], TEXT_COLUMN)}`.trimEnd());
  }
  return lines;
}

function entryOf(fact: JournalFact, sums: Map<string, object>, most: number): Entry {
  const { type, data } = fact;
  const [subject, verb = ""] = type.split(".");
  if (isAbout(fact, "action") || isAbout(fact, "approval")) {
    const sum = { ...sums.get(fact.data.id), ...fact.data };
    sums.set(sum.id, sum);
    return subject === "action"
      ? actionEntry("tool" in data, verb, sum as Action, most)
      : approvalEntry(verb, sum as Approval, most);
  }
  if (type === "message") return messageEntry(data, most);
  if (HIDDEN.includes(type)) return undefined;
  if (type === "cell.step")
    return data.texts.length > 0 ? ["printed", cut(visible(data.texts.join("\n")), most)] : undefined;
  if (type === "undo.wanted") return ["undo", `${data.action_id} waits for the app ${data.app}`];
  if (type === "cell.stored") return ["stored", cut(valueLine(data.key), most)];
  if (type === "node.started") return ["node", valueLine(data.node)];
  if (type === "node.ended") return data.error && ["node failed", cut(visibleJson(data.error), most)];
  if (type === "run.created")
    return ["started", valueLine(data.agent ?? data.tool ?? data.workflow_id ?? data.roundtable_id ?? data.kind)];
  if (type === "run.done" || type === "run.failed" || type === "run.cancelled")
    return [verb, cut(visible(data.error?.message ?? ""), most)];
  return runnerEntry(fact, most);
}

function messageEntry({ role, content, is_error, name = "" }: Message, most: number): Entry {
  // A call's result is on its action's line. A call that could not be read has no action.
  if (role === "tool") return is_error ? ["model told", cut(visible(`${name}: ${content}`), most)] : undefined;
  return content === "" ? undefined : [role === "assistant" ? "model" : role, cut(visible(content), most)];
}

function actionEntry(isNew: boolean, verb: string, action: Action, most: number): Entry {
  const { id, tool, args, error, result, resolution, authorized_by, attempt_count } = action;
  const name = visibleLine(tool);
  const detail = cut(error ? visible(error.message) : result === null ? "" : valueLine(result), most);
  const basis = visibleLine(authorized_by ? (authorized_by.approval_id ?? `policy (${authorized_by.rule_id})`) : "");
  const sent = `attempt ${attempt_count}${basis && `, allowed by ${basis}`}`;
  if (isNew) {
    const fate = error ? `\n${verb}: ${detail}` : verb === "dispatched" ? `\n${sent}` : "";
    const reversed = action.undoes ? `\nIt undoes ${action.undoes}.` : "";
    return ["call", `${callLine(tool, args, most)} ${paint("dim", id)}${reversed}${fate}`];
  }
  if (verb === "dispatched") return ["sent", `${name}, ${sent}`];
  if (resolution && ["ready", "succeeded", "abandoned"].includes(verb)) {
    const comment = resolution.comment ? `: ${resolution.comment}` : "";
    const isItsCause = verb !== "succeeded" || resolution.outcome === "happened";
    if (isItsCause)
      return ["resolved", cut(visible(`${tool}: ${resolution.outcome}, by ${resolution.by}${comment}`), most)];
  }
  if (verb.startsWith("target_")) return undefined;
  // The approval's line tells of these.
  if (["pending", "ready", "rejected", "answered"].includes(verb)) return undefined;
  return [verb.replaceAll("_", " "), detail ? `${name}: ${detail}` : name];
}

function approvalEntry(verb: string, approval: Approval, most: number): Entry {
  const { id, kind, preview, reasons, decisions, tool, args } = approval;
  if (verb === "requested") {
    const lines = [preview ?? [], kind === "question" ? [] : reasons].flat().map((line) => cut(visible(line), most));
    return ["asked", [paint("dim", id), ...lines].join("\n")];
  }
  const last = decisions.at(-1);
  if (!last || verb === "expired" || verb === "cancelled") return [verb, paint("dim", id)];
  const lines = [
    visibleLine(`by ${last.by}, via ${last.via}`),
    last.decision === "edit" && verb === "approved" && `edited to ${callLine(tool ?? "", args, most)}`,
    last.decision === "respond" && cut(valueLine(last.value), most),
    last.comment && cut(visible(last.comment), most),
  ];
  return [verb, lines.filter(Boolean).join("\n")];
}

/** What a plugin's runner asked of the host, as a label and a text. A fact that is not known is printed raw. */
function runnerEntry({ type, data }: JournalFact, most: number): [string, string] | undefined {
  const line = (...parts: Json[]) => cut(parts.map((part) => valueLine(part)).join(" "), most);
  switch (type) {
    case "runner.started":
      return ["runner", line(data.runner, data.version)];
    case "runner.opening":
      return data.event ? ["event", line(data.event)] : undefined;
    case "state.read":
      return [
        "loaded",
        line(data.scope, data.key, ...("value" in data ? ["=", data.value] : ["from", data.after.run_id])),
      ];
    case "state.written":
      return ["stored", line(data.scope, data.key, ...("value" in data ? ["=", data.value] : ["changed", data.patch]))];
    case "resource.read":
      return ["read", line(data.uri)];
    case "resource.failed":
      return ["failed", line(`${data.uri}:`, data.error)];
    case "model.replied": {
      // A workflow's node records only the text.
      const { content, tool_calls } = "message" in data ? data.message : { content: data.text };
      const said = tool_calls?.length ? `proposed ${count(tool_calls.length, "call")}` : `replied: ${content}`;
      return ["model call", line(data.model, said)];
    }
    case "model.unavailable":
    case "tool.unavailable":
      return [type.replace(".unavailable", " down"), line(`Trying again at ${data.retry_at}.`, data.cause)];
    case "sign_in.required":
      return ["sign-in needed", line(data.cause)];
    case "sign_in.completed":
      return ["signed in", line(data.server)];
    case "runner.restarted":
      return ["restarted", line(data.cause)];
    case "model.failed":
      return ["failed", line(data.error.message)];
    default:
      return [visibleLine(type), cut(visibleJson(data), most)];
  }
}
