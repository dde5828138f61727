import type { ApprovalRecord } from "../../core/model/approval.js";
import type { Consequence } from "../../core/model/evidence.js";
import { earlierLine, hostOf, type LineKind, linesOf, undoLine } from "../../core/model/evidence-text.js";
import { markedSources } from "../../core/model/grounds.js";
import type { PlanStep } from "../../core/model/plan.js";
import { failureLine, ownReasons, referenceLines } from "../../core/model/plan-text.js";
import { asOf } from "../../core/policy/votes.js";
import { stringifyJson, toText } from "../../lib/json.js";
import { clip, headOf, visible, visibleLine } from "../../lib/text.js";
import type { ChannelEvent } from "./contract.js";
import { type Asked, type Channel, isAction, isApproval, type Subject } from "./outbox.js";

const MOST_FIELD_CHARACTERS = 1200;
const CUT = "… [cut]";

export function cut(text: string, most: number): string {
  return text.length <= most ? text : headOf(text, most - CUT.length) + CUT;
}

/** Of the names in it, none is a user's or a model's. */
export function titleOf(event: ChannelEvent, subjects: Subject[]): string {
  const count = subjects.length;
  const [first] = subjects;
  const tool = subjects.every((one) => one.tool === first?.tool) && first?.tool;
  const named = (title: string) => (tool ? `${title}: ${cut(visibleLine(tool), 60)}` : title);
  if (event === "run.failed") return named("A run failed");
  if (event === "action.uncertain")
    return named(count > 1 ? `${count} calls may have happened` : "A call may have happened");
  if (event === "approval.undecidable")
    return named(count > 1 ? `Nobody can approve ${count} requests` : "Nobody can approve this");
  const prefix = event === "approval.reminder" ? "Reminder. " : event === "approval.escalated" ? "Escalated. " : "";
  return prefix + named(count > 1 ? `${count} approvals needed` : "Approval needed");
}

/** The fields that hold only names from the config. */
const OURS = ["Tool", "Agent", "Run of", "Needs"];

/** One line of a message. Those of a diff have a kind, which gives them their colour. */
export interface Line {
  text: string;
  kind?: LineKind;
  /** A link that was checked, which follows the text. */
  url?: string;
}

export const textOf = ({ text, url }: Line) => (url ? `${text} ${url}` : text);

/** Plain text. `isWhole` is false if any of it was cut or hidden. `tame` is applied to what others wrote. */
export function describe({ ambient }: Channel, subject: Subject, tame = (text: string) => text) {
  const calls = isApproval(subject) ? [subject, ...(subject.steps ?? [])] : [];
  let isWhole =
    calls.length <= 1 + MOST_STEPS &&
    calls.every(({ evidence }) => !evidence || (!evidence.is_cut && evidence.diffs.length <= MOST_ITEMS));
  const fields = fieldsOf(isApproval(subject) ? asOf(subject, ambient.clock.now()) : subject);
  if (isApproval(subject)) fields.push(...requestFields(subject, (text) => ambient.redact(text)));
  const lines = fields.flatMap(([label, given, { kinds, link } = {}]): Line[] => {
    if (!given) return [];
    // Before the cut, which could leave half of a secret.
    const hidden = ambient.redact(given);
    // A line of a diff may end in a carriage return, which is part of the change.
    const escaped = visible(cut(kinds ? hidden.replaceAll("\r", "\\r") : hidden, 2 * MOST_FIELD_CHARACTERS));
    const shown = cut(escaped, MOST_FIELD_CHARACTERS);
    isWhole &&= hidden === given && hidden.length <= 2 * MOST_FIELD_CHARACTERS && shown === escaped;
    const text = (OURS.includes(label) ? shown : tame(shown)) + (link ? ` (${hostOf(link)})` : "");
    // The bar keeps a line of someone's text from passing for one of ours.
    return text.split("\n").map((line, index) => ({
      text: `${index === 0 ? `${label}:` : "│"} ${line}`,
      kind: kinds?.[index],
      url: link?.url,
    }));
  });
  return { lines, isWhole };
}

/** `kinds` has one for each line. */
type Field = [
  label: string,
  text: string | null | undefined,
  more?: { kinds?: (LineKind | undefined)[]; link?: { url: string } },
];

const MOST_ITEMS = 10;
const MOST_STEPS = 20;

function evidenceFields({ evidence, context }: Consequence): Field[] {
  const { fields = {}, diffs = [], links = [], files = [], notes = [] } = evidence ?? {};
  const details = Object.entries(fields).map(([label, value]) => `${visibleLine(label)}: ${toText(value)}`);
  const left = Math.max(diffs.length - MOST_ITEMS, 0) + Math.max(links.length - MOST_ITEMS, 0);
  return [
    ["Details", details.join("\n")],
    ...diffs.slice(0, MOST_ITEMS).map((diff): Field => {
      const head = [`${visibleLine(diff.path)} (+${diff.added} -${diff.removed})`, ...diff.notes].join(" ");
      const lines = linesOf(diff);
      return [
        "Diff",
        [head, ...lines.map(({ text }) => text)].join("\n"),
        { kinds: [undefined, ...lines.map(({ kind }) => kind)] },
      ];
    }),
    ...links.slice(0, MOST_ITEMS).map((link): Field => ["Link", visibleLine(link.label), { link }]),
    ["Files", files.map(visibleLine).join("\n")],
    ["Left out", [...notes, ...(left > 0 ? [`${left} more diffs and links are in the console.`] : [])].join("\n")],
    ["Context", context && Object.keys(context).length > 0 ? stringifyJson(context) : null],
  ];
}

function fieldsOf(subject: Subject): Field[] {
  const actor: Field = ["For", subject.actor.email ?? subject.actor.id];
  if (isApproval(subject)) return approvalFields(subject, actor);
  if (isAction(subject)) {
    return [
      ["Tool", subject.tool],
      ["Arguments", stringifyJson(subject.args)],
      ["Cause", subject.error?.message],
      actor,
    ];
  }
  const { agent, workflow_id, roundtable_id, tool, kind, error } = subject;
  return [["Run of", agent ?? workflow_id ?? roundtable_id ?? tool ?? kind], ["Error", error?.message], actor];
}

type Called = ApprovalRecord | PlanStep;

const repeatField = ({ repeat_of, undoes }: Called): Field => ["Repeats", repeat_of === undoes ? null : repeat_of];

function callFields(call: Called): Field[] {
  const sources = markedSources(call).slice(0, MOST_ITEMS);
  return [
    ["Tool", `${call.tool} (risk ${call.risk_level})`],
    ["Arguments", stringifyJson(call.args)],
    ["Preview", call.preview],
    ...evidenceFields(call),
    ["Undo", undoLine(call)],
    ["Sources", sources.map(({ path, words }) => visibleLine(`${path} ${words}.`)).join("\n")],
  ];
}

function planFields(plan: ApprovalRecord): Field[] {
  const { preview, steps = [] } = plan;
  const shown = steps.slice(0, MOST_STEPS).flatMap((step, index): Field[] => {
    const label = `Step ${index + 1} of ${steps.length}`;
    if (step.is_struck) return [[label, `${step.id} is struck out, and is not made.`]];
    return [
      [label, step.id + (step.original_args === null ? "" : " (edited)")],
      ...callFields(step),
      ["Not known", referenceLines(step).map(visibleLine).join("\n")],
      ["Note", ownReasons(step, plan).join("\n")],
      repeatField(step),
    ];
  });
  const more = steps.length > MOST_STEPS ? `${steps.length - MOST_STEPS} more steps are in the console.` : null;
  return [["Plan", preview], ["On failure", failureLine(plan)], ...shown, ["Left out", more]];
}

const MOST_EARLIER = 3;
const MOST_IN_A_LINE = 120;
const MOST_OF_A_REASON = 400;

/** Who asks and why. It is background, and is shortened here so that it never takes a message's buttons away. */
function requestFields(approval: Asked, redact: (text: string) => string): Field[] {
  const { app, why, earlier_calls = [] } = approval;
  const lineOf = (text: string, most: number) => clip(visibleLine(redact(text)), most);
  const earlier = earlier_calls.slice(-MOST_EARLIER).map((call) => lineOf(earlierLine(call), MOST_IN_A_LINE));
  return [
    ["App", app],
    ["Reason given", why && lineOf(why, MOST_OF_A_REASON)],
    ["Earlier calls", earlier.join("\n")],
  ];
}

function approvalFields(approval: ApprovalRecord, actor: Field): Field[] {
  const { kind, preview, reasons, chain, ballots, expires_at } = approval;
  const needs = ballots.map(({ approvers, quorum, escalate, is_escalated }) => {
    const names = [...(approvers ?? ["any approver"]), ...((is_escalated && escalate?.approvers) || [])];
    return `${quorum > 1 ? `${quorum} of ` : ""}${names.join(" or ")}`;
  });
  const why: Field = ["Why", reasons.join("\n")];
  const asked: Field[] =
    kind === "question"
      ? [["Question", preview]]
      : kind === "plan"
        ? [...planFields(approval), why]
        : [["Undoes", approval.undoes], ...callFields(approval), why, repeatField(approval)];
  return [
    ...asked,
    ["Agent", chain.join(" → ")],
    actor,
    ["Needs", needs.join(", and ")],
    ["Stuck", approval.undecidable],
    ["Expires", expires_at],
  ];
}
