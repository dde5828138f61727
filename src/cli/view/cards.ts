import type { Action } from "../../core/model/action.js";
import { type Approval, wantsAnswer } from "../../core/model/approval.js";
import type { Consequence, Diff } from "../../core/model/evidence.js";
import { type EarlierCall, earlierLine, hostOf, linesOf, undoLine } from "../../core/model/evidence-text.js";
import { markedSources, wordUse } from "../../core/model/grounds.js";
import type { PlanStep } from "../../core/model/plan.js";
import { failureLine, ownReasons, referenceLines } from "../../core/model/plan-text.js";
import type { EditPreview } from "../../core/policy/review.js";
import type { CellResult } from "../../features/code-mode/contract.js";
import { isJsonObject, type Json, type JsonObject, toText } from "../../lib/json.js";
import { clip, visible, visibleJson, visibleLine } from "../../lib/text.js";
import { paint } from "../output.js";
import { ago, CUT_MARK, count, cut, duration, type Hint, hang, valueLine } from "./format.js";

/** On each side of the calling line, unless all is asked for. */
const LINES_AROUND = 8;
const MOST_IN_A_LINE = 200;

/** How much of one value a card shows, unless it is asked for all. */
const MOST = 2000;
const LABEL_WIDTH = 13;

type Row = [label: string, text: string | null | false | undefined];

/** A heading, and under it each row that has a text. */
function card(heading: string, rows: Row[]): string {
  const lines = rows.flatMap(([label, text]) => (text ? paint("dim", `  ${label}`.padEnd(LABEL_WIDTH)) + text : []));
  return [heading, ...lines].join("\n");
}

/** Only the first line bears the label. */
const rowsUnder = (label: string, lines: string[]) => lines.map((line, index): Row => [index === 0 ? label : "", line]);

const prose = (text: string, most: number) => hang(cut(visible(text), most), LABEL_WIDTH);

/** Each argument is cut on its own, so that a long one cannot push another out of sight. */
function argumentRows(args: Json, most: number, label = "Arguments"): Row[] {
  const entries = isJsonObject(args) ? Object.entries(args) : [];
  const nameOf = (key: string) => (/^[\w.-]+$/.test(key) ? key : visibleJson(key));
  const lines = entries.map(([key, value]) => `${cut(nameOf(key), most)}: ${cut(visibleJson(value), most)}`);
  if (lines.length === 0) lines.push(cut(visibleJson(args), most));
  return rowsUnder(label, lines);
}

const MOST_DIFF_LINES = 60;
const COLOURS = { added: "green", removed: "red", heading: "cyan", same: "dim" } as const;

function evidenceRows({ evidence, context }: Consequence, isFull: boolean): Row[] {
  const most = isFull ? Infinity : MOST;
  const { fields = {}, diffs = [], links = [], files = [], notes = [] } = evidence ?? {};
  const details = Object.entries(fields).map(
    ([label, value]) => `${visibleLine(label)}: ${prose(toText(value), most)}`,
  );
  return [
    ...rowsUnder("Details", details),
    ...diffs.flatMap((diff) => rowsUnder("Diff", diffLines(diff, isFull))),
    ...links.map((link): Row => ["Link", `${visibleLine(link.label)} (${hostOf(link)}) ${link.url}`]),
    ...rowsUnder("Files", files.map(visibleLine)),
    ...rowsUnder(
      "Left out",
      notes.map((note) => paint("yellow", visibleLine(note))),
    ),
    ...(context && Object.keys(context).length > 0 ? argumentRows(context, most, "Context") : []),
  ];
}

function diffLines(diff: Diff, isFull: boolean): string[] {
  const lines = linesOf(diff);
  const shown = lines
    .slice(0, isFull ? Infinity : MOST_DIFF_LINES)
    .map(({ kind, text }) => paint(COLOURS[kind], cut(visible(text), isFull ? Infinity : MOST)));
  const left = lines.length - shown.length;
  return [
    `${paint("bold", visibleLine(diff.path))} (+${diff.added} -${diff.removed})`,
    ...shown,
    ...(left > 0 ? [paint("yellow", `${CUT_MARK} ${left} more lines]`)] : []),
    ...diff.notes.map((note) => paint("yellow", note)),
  ];
}

function undoRow(call: Parameters<typeof undoLine>[0], most: number): Row {
  const line = undoLine(call);
  return ["Undo", line && prose(line, most)];
}

const MOST_EARLIER = 5;

/** They are background, so a cut in them does not count as an unseen part of the call. */
function earlierLines(calls: EarlierCall[], isFull: boolean): string[] {
  const lines = calls.map((call) => visibleLine(earlierLine(call)));
  return isFull ? lines : lines.slice(-MOST_EARLIER).map((line) => clip(line, MOST_IN_A_LINE));
}

export function choicesOf({ answer_schema }: Approval): Json[] | undefined {
  return Array.isArray(answer_schema?.enum) ? answer_schema.enum : undefined;
}

/** Whether the answer is an object, which is typed as JSON. */
export const isForm = ({ answer_schema }: Approval) => answer_schema?.type === "object";

function fieldLines({ answer_schema }: Approval): string[] {
  const { properties, required } = answer_schema ?? {};
  return Object.entries(isJsonObject(properties) ? properties : {}).map(([name, field]) => {
    const { type = "any", enum: choices, description = "" } = isJsonObject(field) ? field : ({} as JsonObject);
    const kind = Array.isArray(choices) ? choices.map(toText).join(" | ") : toText(type);
    const need = [required].flat().includes(name) ? "" : " (optional)";
    return visibleLine(`${name}: ${kind}${need}  ${toText(description)}`.trim());
  });
}

export function approvalCard(approval: Approval & { earlier_calls?: EarlierCall[] }, isFull = false): string {
  const { id, kind, tool, preview, risk_level, chain, decisions, expires_at } = approval;
  const most = isFull ? Infinity : MOST;
  const leftMs = Date.parse(expires_at) - Date.now();
  const votes = decisions
    .filter(({ has_lapsed }) => !has_lapsed)
    .map(({ by, grant }) => visibleLine(by) + (grant ? ` (offers the grant ${visibleJson(grant)})` : ""));
  const common: Row[] = [
    ["Votes", votes.join(", ")],
    ["Stuck", approval.undecidable && paint("red", prose(approval.undecidable, most))],
    ["Run", `${approval.root_run_id}${chain.length > 0 ? ` (${visibleLine(chain.join(" > "))})` : ""}`],
    ["Expires", leftMs > 0 ? `in ${duration(leftMs)}` : paint("red", `${ago(expires_at)}: too late to decide`)],
  ];
  if (kind === "question") {
    const choices = choicesOf(approval)?.map(valueLine).join(" | ");
    return card(`${paint("yellow", "Question")} ${id}`, [
      ["Asks", prose(preview ?? "", most)],
      ["Choices", choices && cut(choices, most)],
      ...rowsUnder(
        "Fields",
        fieldLines(approval).map((line) => cut(line, most)),
      ),
      ...common,
    ]);
  }
  const reasons = approval.reasons.map((reason) => prose(reason, most));
  if (kind === "plan") {
    return card(`${paint("yellow", "Plan")} ${id}`, [
      ["Title", preview && paint("bold", prose(preview, most))],
      ...planRows(approval, isFull),
      ...rowsUnder("Code", approval.code ? sourceLines(approval.code, isFull) : []),
      ...rowsUnder("Why ask", reasons),
      ...common,
    ]);
  }
  return card(`${paint("yellow", "Approval")} ${id}`, [
    ["Undoes", approval.undoes],
    ["Tool", `${paint("bold", visibleLine(tool ?? ""))}${risk_level ? ` (risk ${risk_level})` : ""}`],
    ["Preview", preview && prose(preview, most)],
    ["App", approval.app && visibleLine(approval.app)],
    ["Session", approval.session && cut(visibleLine(approval.session), most)],
    ["Reason", approval.why && prose(approval.why, most)],
    ...rowsUnder("Earlier", earlierLines(approval.earlier_calls ?? [], isFull)),
    ...evidenceRows(approval, isFull),
    ...argumentRows(approval.args, most),
    undoRow(approval, most),
    ...rowsUnder("Code", approval.code ? sourceLines(approval.code, isFull) : []),
    ...groundsRows(approval, most),
    ...rowsUnder("Why ask", reasons),
    repeatRow(approval),
    ...common,
  ]);
}

/** An undo is meant to follow the call that it reverses. */
function repeatRow({ repeat_of, undoes }: Pick<Approval, "repeat_of" | "undoes">): Row {
  const isRepeat = repeat_of !== null && repeat_of !== undoes;
  return ["Repeat", isRepeat && paint("red", `This may repeat ${repeat_of}, a recent or open call like it.`)];
}

function groundsRows(call: Approval | PlanStep, most: number): Row[] {
  const sources = markedSources(call).map(({ path, words }) => cut(visibleLine(`${path} ${words}.`), most));
  const uses = (call.limits ?? []).map(wordUse).filter((use) => !call.reasons.some((reason) => reason.includes(use)));
  return [
    ...rowsUnder(
      "Sources",
      sources.map((line) => paint("yellow", line)),
    ),
    ...rowsUnder("Limits", uses.map(visibleLine)),
  ];
}

function planRows(plan: Pick<Approval, "steps" | "on_failure" | "reasons">, isFull: boolean): Row[] {
  const most = isFull ? Infinity : MOST;
  const steps = (plan.steps ?? []).flatMap((step, index): Row[] => {
    const name = `${step.id}: ${visibleLine(step.tool)}`;
    if (step.is_struck) return [[`Step ${index + 1}`, paint("dim", `${name} is struck out, and is not made.`)]];
    const marks = `risk ${step.risk_level}${step.original_args === null ? "" : ", edited"}`;
    const warn = (line: string) => paint("yellow", prose(line, most));
    return [
      [`Step ${index + 1}`, `${paint("bold", name)} (${marks})`],
      ["Preview", step.preview && prose(step.preview, most)],
      ...evidenceRows(step, isFull),
      ...argumentRows(step.args, most),
      ...rowsUnder("Not known", referenceLines(step).map(warn)),
      undoRow(step, most),
      ...groundsRows(step, most),
      ...rowsUnder("Note", ownReasons(step, plan).map(warn)),
      repeatRow(step),
    ];
  });
  return [...steps, ["On failure", failureLine(plan)]];
}

/** The call or the plan that an edit would make. */
export function editCard(tool: string, edit: EditPreview, isFull = false, on_failure?: Approval["on_failure"]): string {
  const most = isFull ? Infinity : MOST;
  if (edit.steps) {
    return card(paint("yellow", "Edited plan"), [
      ...planRows({ ...edit, on_failure }, isFull),
      ...rowsUnder(
        "Why ask",
        edit.reasons.map((reason) => prose(reason, most)),
      ),
      ["Then", edit.is_enough ? "It is carried out." : "It waits for others to approve."],
    ]);
  }
  return card(paint("yellow", "Edited call"), [
    ["Tool", paint("bold", visibleLine(tool))],
    ["Preview", edit.preview && prose(edit.preview, most)],
    ["No preview", edit.preview_error && paint("red", prose(edit.preview_error, most))],
    ...evidenceRows(edit, isFull),
    ...argumentRows(edit.args, most),
    edit.can_undo || edit.no_undo_reason ? undoRow(edit, most) : ["", null],
    repeatRow(edit),
    ["Then", edit.is_enough ? "It is sent." : "It waits for others to approve."],
  ]);
}

export function uncertainCard(action: Action, isFull = false): string {
  const most = isFull ? Infinity : MOST;
  return card(`${paint("red", "Uncertain")} ${action.id}`, [
    ["Tool", paint("bold", visibleLine(action.tool))],
    ...argumentRows(action.args, most),
    ["Cause", action.error && prose(action.error.message, most)],
    ["Sent", `${count(action.attempt_count, "time")}${action.sent_at ? `, last ${ago(action.sent_at)}` : ""}`],
    ["Run", action.root_run_id],
  ]);
}

function approvalCommands(approval: Approval): Row[] {
  const { id } = approval;
  const needsAnswer = wantsAnswer(approval);
  const accept: Row = needsAnswer ? ["Answer", `approve ${id} --value ANSWER`] : ["Approve", `approve ${id}`];
  const changes: Row[] = [
    ["Strike", `approve ${id} --strike STEP`],
    ["Edit", `approve ${id} --step STEP --args JSON`],
  ];
  return [accept, ...(approval.kind === "plan" ? changes : []), [needsAnswer ? "Decline" : "Reject", `reject ${id}`]];
}

function uncertainCommands({ id, attempt_count }: Action): Row[] {
  return [
    ["It did", `resolve ${id} happened`],
    ["Send again", `resolve ${id} retry --attempt ${attempt_count}`],
    ["Give up", `resolve ${id} abandon`],
  ];
}

export interface Waiting {
  uncertain: Action[];
  approvals: Approval[];
}

/** Each card with the commands that decide it. Uncertain actions come first, since each may keep a target locked. */
export function waitingCards({ uncertain, approvals }: Waiting, hint: Hint, isFull = false): string[] {
  const withCommands = (shown: string, commands: Row[]) => {
    const all: Row[] = [["See all", !isFull && shown.includes(CUT_MARK) && "inbox --full"], ...commands];
    const hinted = all.map(([label, words]): Row => [label, words && paint("cyan", hint(words))]);
    return card(shown, hinted);
  };
  return [
    ...uncertain.map((action) => withCommands(uncertainCard(action, isFull), uncertainCommands(action))),
    ...approvals.map((approval) => withCommands(approvalCard(approval, isFull), approvalCommands(approval))),
  ];
}

/** A cell's source, numbered, with the calling line marked. */
function sourceLines({ line, source }: NonNullable<Approval["code"]>, isFull: boolean): string[] {
  if (source === null) return [line === null ? "A cell made this call." : `Line ${line} of a cell made this call.`];
  const lines = source.trimEnd().split("\n");
  const from = isFull ? 0 : Math.max(0, (line ?? 1) - 1 - LINES_AROUND);
  const to = isFull ? lines.length : Math.min(lines.length, from + 2 * LINES_AROUND + 1);
  const shown = lines.slice(from, to).map((text, index) => {
    const number = String(from + index + 1).padStart(String(to).length);
    const safe = cut(visibleLine(text.replaceAll("\t", "    ")), isFull ? Infinity : MOST_IN_A_LINE);
    return from + index + 1 === line
      ? paint("bold", `> ${number} | ${safe}`)
      : `  ${paint("dim", `${number} |`)} ${safe}`;
  });
  const left = lines.length - shown.length;
  return left > 0 ? [...shown, paint("dim", `${CUT_MARK} ${left} more lines]`)] : shown;
}

/** What a cell printed and returned, and the calls that did not go as written. */
export function resultLines({ content, result, calls = [] }: CellResult): string[] {
  const value = result?.ok && result.value !== undefined ? [visibleJson(result.value)] : [];
  const notes = calls.flatMap(({ line, tool, note }) =>
    note
      ? paint("yellow", visibleLine(`${tool}${line === null ? "" : `, line ${line}`}: ${note.replaceAll("\n", " ")}`))
      : [],
  );
  return [...content.map(({ text }) => visible(text)), ...value, ...notes];
}
