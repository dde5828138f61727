import { type ActionRecord, UNCONFIRMED } from "../../core/model/action.js";
import type { Approval } from "../../core/model/approval.js";
import { type Message, type ToolCall, tellEdit } from "../../core/model/message.js";
import { EVERYTHING, type Subtree, type WorkspaceReader } from "../../core/model/reader.js";
import type { Ending, RunRecord } from "../../core/model/run.js";
import { stringifyJson, toText } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import { clip, headOf, isOneLine, onOneLine, quoted } from "../../lib/text.js";

/** What a model is told of one call. */
export interface Told {
  text: string;
  isError: boolean;
}

export const failure = (text: string): Told => ({ text, isError: true });

const MAY_HAVE_HAPPENED = "It may have happened. Do not repeat it without checking first.";

export function resultMessage(call: ToolCall, { text, isError }: Told, mostCharacters: number): Message {
  const cut = `\n[Cut: this is the first ${mostCharacters} of ${text.length} characters.]`;
  const content = text.length > mostCharacters ? headOf(text, mostCharacters) + cut : text;
  return { role: "tool", content, tool_call_id: call.id, name: call.name, ...(isError && { is_error: true }) };
}

/** The model's own message is never altered, so an edit is told here. */
export function tellAction(action: ActionRecord): Told {
  const told = tellOutcome(action);
  return action.original_args === null ? told : { ...told, text: `${tellEdit(action)}\n${told.text}` };
}

function tellOutcome({ status, result, error, in_doubt, resolution, attempt_count }: ActionRecord): Told {
  if (status === "succeeded") {
    const isOnlyConfirmed = resolution?.outcome === "happened" && result === null;
    return { text: isOnlyConfirmed ? "A person confirmed that this call happened." : toText(result), isError: false };
  }
  if (status === "answered") {
    const doubt = in_doubt ? `\nAn earlier attempt was made. ${MAY_HAVE_HAPPENED}` : "";
    return { text: `A person answered in place of the tool: ${toText(result)}${doubt}`, isError: false };
  }
  if (status === "dispatched")
    return failure(`This call was sent, and its outcome is not known yet. ${MAY_HAVE_HAPPENED}`);
  const message = error?.message ?? "";
  if (in_doubt) return failure(`${message}\nIts outcome is unknown. ${MAY_HAVE_HAPPENED}`);
  if (error?.code === UNCONFIRMED) {
    return failure(`The tool reported an error: ${message}\nIt may still have taken effect. Check before you retry.`);
  }
  if (status === "failed") return failure(`The call failed: ${message}`);
  return failure(`${message}\nThe call ${attempt_count === 0 ? "was not made" : "changed nothing"} (${status}).`);
}

export function tellAnswer({ status, decisions }: Approval): Told {
  const last = decisions.at(-1);
  if (status === "answered") return { text: toText(last?.value ?? null), isError: false };
  if (status === "rejected")
    return failure(`The person declined to answer${last?.comment ? `: ${last.comment}` : "."}`);
  return failure(status === "expired" ? "Nobody answered in time." : "The run ended before anyone answered.");
}

const LONGEST_CAUSE = 2000;
const LONGEST_RECORD = 10_000;

const RECORD = "This is the system's own record of its writes.";
const NO_WRITE = "It made no write.";
const STOPPED = "It stopped before it had finished";
const OUR_WORDS = /system.s\s+own\s+record|it\s+made\s+no\s+write|it\s+stopped\s+before/i;

/** A run's end, in two parts that must not be mistaken for each other. */
interface Account {
  /** Its answer, or else one line on why it has none. */
  text: string;
  /** What became of its writes. */
  record: string;
  /** It answered, and every write succeeded, unedited. */
  wentWell: boolean;
}

export async function accountOf(reader: WorkspaceReader, run: Subtree, ending: Ending | RunRecord): Promise<Account> {
  const writes = await writesUnder(reader, run);
  const record = writes.length === 0 ? NO_WRITE : `${RECORD}\n${tellWrites(writes, LONGEST_RECORD)}`;
  if (ending.status === "done") {
    return { text: ending.answer || toText(ending.output ?? ""), record, wentWell: writes.every(wentAsProposed) };
  }
  const cause = onOneLine(clip(ending.error?.message ?? "", LONGEST_CAUSE)).replaceAll(/\s+/g, " ");
  return { text: `${STOPPED} (${ending.status}): ${cause}`, record, wentWell: false };
}

/**
 * What a model is told of a run's end. A bare "failed" would have it try the run's writes again. Our own account always
 * has several lines, so an answer goes bare only if it has one, and none of our words. Any other is quoted.
 */
export async function tellEnding(reader: WorkspaceReader, run: Subtree, ending: Ending | RunRecord): Promise<Told> {
  const { text, record, wentWell } = await accountOf(reader, run, ending);
  if (ending.status !== "done") return failure(`${text}\n${record}`);
  if (wentWell && isOneLine(text.trimEnd()) && !OUR_WORDS.test(text)) return { text, isError: false };
  // The record comes first because a long result is cut at its end.
  return { text: `${record}\n\nIts answer:\n${quoted(text)}`, isError: false };
}

type WriteOutcome = "done" | "not_done" | "uncertain";

const LONGEST_PART = 300;

const HEADINGS: [WriteOutcome, string][] = [
  ["uncertain", "Uncertain. These may have happened, so do not repeat them without checking first"],
  ["done", "Done. Do not repeat these"],
  ["not_done", "Not done"],
];

/** The writes that a run and all under it proposed, oldest first. */
export function writesUnder(reader: WorkspaceReader, run: Subtree): Promise<ActionRecord[]> {
  return reader.actions({ under: run, side_effect: "write" }, EVERYTHING);
}

export function outcomeOf({ status, in_doubt, error }: ActionRecord): WriteOutcome {
  if (status === "succeeded") return "done";
  const isInDoubt = status === "dispatched" || status === "uncertain" || in_doubt || error?.code === UNCONFIRMED;
  return isInDoubt ? "uncertain" : "not_done";
}

/** Whether whoever asked for the write can take it that just that was done. */
const wentAsProposed = (write: ActionRecord) => outcomeOf(write) === "done" && write.original_args === null;

/** The record of writes, for a model. What does not fit is counted by tool: uncertain ones go last, and then the newest. */
export function tellWrites(writes: readonly ActionRecord[], mostCharacters: number): string {
  let room = mostCharacters;
  const sections = HEADINGS.flatMap(([outcome, heading]) => {
    const lines: string[] = [];
    const unlisted = new Map<string, number>();
    for (const write of writes.filter((one) => outcomeOf(one) === outcome).reverse()) {
      const line = room > 0 && onOneLine(lineOf(write));
      room -= line ? line.length : 0;
      if (line) lines.push(line);
      else unlisted.set(write.tool, (unlisted.get(write.tool) ?? 0) + 1);
    }
    for (const [tool, count] of unlisted) lines.push(`- ${nameOf(tool)}: ${count} earlier, too many to list`);
    return lines.length > 0 ? [`${heading}:\n${lines.reverse().join("\n")}`] : [];
  });
  return sections.join("\n");
}

function lineOf({ tool, args, original_args, status, result, error }: ActionRecord): string {
  const detail = error?.message ?? (result === null ? "" : toText(result));
  const edit =
    original_args === null ? "" : ` (a person edited it, from ${clip(stringifyJson(original_args), LONGEST_PART)})`;
  // As JSON, so that a result cannot pass for a line of the record.
  return `- ${nameOf(tool)} ${clip(stringifyJson(args), LONGEST_PART)}${edit}: ${status}${detail && ` ${stringifyJson(clip(detail, LONGEST_PART))}`}`;
}

/** A model may call any text a tool. */
export const nameOf = (tool: string) => (/^[\w.-]{1,200}$/.test(tool) ? tool : onOneLine(quote(tool)));

const LONGEST_ANSWER = 1000;

/** A program that saw `done` would take the person's words for the tool's result, and go on as if it had run. */
export function answeredError({ result, in_doubt }: ActionRecord): ErrorInfo {
  const fate = in_doubt
    ? "The call was not made again, but an earlier attempt may have happened."
    : "The call was not made.";
  const message = `${fate} A person answered instead: ${clip(toText(result), LONGEST_ANSWER)}`;
  return { code: "answered", message, details: { value: result } };
}
