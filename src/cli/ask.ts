import { isCancel, multiselect, select, text } from "@clack/prompts";
import type { Api } from "../app.js";
import type { Action } from "../core/model/action.js";
import type { Approval } from "../core/model/approval.js";
import type { StepChange } from "../core/model/plan.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { visibleJson, visibleLine } from "../lib/text.js";
import { jsonObject, jsonOrText } from "./arguments.js";
import { note, print } from "./output.js";
import type { Connection } from "./reach/connect.js";
import { approvalCard, choicesOf, editCard, isForm, uncertainCard, type Waiting } from "./view/cards.js";
import { CUT_MARK, valueLine } from "./view/format.js";

export type Choice = Parameters<Api["approvals"]["decide"]>[1];
export type Edit = NonNullable<Parameters<Api["approvals"]["preview"]>[1]>;
type Resolution = Parameters<Api["actions"]["resolve"]>[1];

/** Thrown out of a prompt by Ctrl-C or Escape. */
class Dismissed extends Error {}

/** Asks about the first thing that was not put off. False if there is none, or if the person wants to leave. */
export async function askNext({ api, stop }: Connection, waiting: Waiting, putOff: Set<string>): Promise<boolean> {
  const item = [...waiting.uncertain, ...waiting.approvals].find(({ id }) => !putOff.has(id));
  if (!item) return false;
  const prompts = new Prompts(stop);
  try {
    if ("attempt_count" in item) {
      const resolution = await prompts.resolution(item);
      if (resolution) await api.actions.resolve(item.id, resolution);
      else putOff.add(item.id);
    } else {
      const choice = await (item.kind === "question" ? prompts.answer(item) : prompts.decision(api, item));
      if (choice) await api.approvals.decide(item.id, choice);
      else putOff.add(item.id);
    }
    print();
  } catch (error) {
    if (error instanceof Dismissed) return false;
    // A refused edit is asked about again, and what someone else decided meanwhile is followed.
    if (!(error instanceof OnceoverError) || error.status >= 500) throw error;
    note(error.message);
    if (error.code === "forbidden") putOff.add(item.id);
  }
  return true;
}

/** Shows the call that an edit would make. Gives the edit if the person then agrees to it. */
export function confirmEdit({ api, stop }: Connection, approval: Approval, change: Edit): Promise<Choice | undefined> {
  return new Prompts(stop)
    .edit(api, approval, change)
    .catch((error) => (error instanceof Dismissed ? undefined : Promise.reject(error)));
}

const stepOptions = ({ steps = [] }: Approval) =>
  steps.flatMap(({ id, tool, is_struck }) => (is_struck ? [] : { value: id, label: `${id}: ${visibleLine(tool)}` }));

/** Each method gives undefined for "later". */
class Prompts {
  constructor(private readonly signal: AbortSignal) {}

  async decision(api: Api, approval: Approval): Promise<Choice | undefined> {
    if (approval.kind === "plan") return this.planDecision(api, approval);
    const picked = await this.menu((isFull) => approvalCard(approval, isFull), "Run this call?", {
      approve: "Approve",
      reject: "Reject",
      edit: "Edit the arguments",
      respond: "Answer in place of the tool",
    });
    if (picked === "approve") return { decision: picked };
    if (picked === "reject") return this.rejection();
    if (picked === "respond") return { decision: picked, value: await this.line("What should the model be told?") };
    if (picked !== "edit") return undefined;
    const read = (typed: string) => jsonObject("That", typed);
    const args = read(await this.line("Arguments, as JSON", read, visibleJson(approval.args)));
    return (await this.edit(api, approval, { args })) ?? this.decision(api, approval);
  }

  private async planDecision(api: Api, approval: Approval): Promise<Choice | undefined> {
    const labels = { approve: "Approve", reject: "Reject", strike: "Strike steps out", edit: "Edit a step" };
    const picked = await this.menu((isFull) => approvalCard(approval, isFull), "Carry out this plan?", labels);
    if (picked === "approve") return { decision: picked };
    if (picked !== "strike" && picked !== "edit") return picked && this.rejection();
    const steps = picked === "strike" ? await this.strikes(approval) : await this.stepEdit(approval);
    return (await this.edit(api, approval, { steps })) ?? this.planDecision(api, approval);
  }

  private async strikes(approval: Approval): Promise<StepChange[]> {
    const message = "Which steps? Space marks one.";
    const ids = await multiselect({ message, options: stepOptions(approval), signal: this.signal });
    if (isCancel(ids)) throw new Dismissed();
    return (ids as string[]).map((id) => ({ id, strike: true }));
  }

  private async stepEdit(approval: Approval): Promise<StepChange[]> {
    const id = await select({ message: "Which step?", options: stepOptions(approval), signal: this.signal });
    const step = approval.steps?.find((one) => one.id === id);
    if (!step) throw new Dismissed();
    const read = (typed: string) => jsonObject("That", typed);
    return [{ id: step.id, args: read(await this.line("Arguments, as JSON", read, visibleJson(step.args))) }];
  }

  /** A tool with no preview has nothing to show but what was just typed. */
  async edit(api: Api, approval: Approval, change: Edit): Promise<Choice | undefined> {
    const edit = await api.approvals.preview(approval.id, change);
    const choice = { decision: "edit" as const, ...change, ...(!edit.steps && { preview: edit.preview }) };
    if (edit.preview === null && edit.preview_error === null && !edit.evidence && !edit.steps) return choice;
    const card = (isFull: boolean) => editCard(approval.tool ?? "", edit, isFull, approval.on_failure);
    const message = edit.steps ? "Carry out the edited plan?" : "Run the edited call?";
    return (await this.menu(card, message, { approve: "Approve with changes" })) && choice;
  }

  async answer(question: Approval): Promise<Choice | undefined> {
    const choices = choicesOf(question);
    const answers = choices ? Object.fromEntries(choices.map(valueLine).entries()) : { type: "Answer" };
    const card = (isFull: boolean) => approvalCard(question, isFull);
    const picked = await this.menu<string>(card, "Your answer?", { ...answers, reject: "Decline to answer" });
    if (picked === undefined) return undefined;
    if (picked === "reject") return this.rejection();
    if (isForm(question)) {
      const read = (typed: string) => jsonObject("That", typed);
      return { decision: "respond", value: read(await this.line("Type its fields as a JSON object", read)) };
    }
    return { decision: "respond", value: choices ? choices[Number(picked)] : await this.line("Type it here") };
  }

  async resolution(action: Action): Promise<Resolution | undefined> {
    const card = (isFull: boolean) => uncertainCard(action, isFull);
    const labels = { happened: "It happened", retry: "It did not: send it again", abandon: "Give up on it" };
    const outcome = await this.menu(card, "Check at the receiver. Did it happen?", labels);
    if (outcome !== "happened") return outcome && { outcome, attempt: action.attempt_count };
    const read = (typed: string) => jsonOrText("That", typed);
    const result = await this.line("Its result, for the model (optional)", read);
    return { outcome, attempt: action.attempt_count, result: result ? read(result) : undefined };
  }

  private async rejection(): Promise<Choice> {
    return { decision: "reject", comment: (await this.line("Why? The model is told. (optional)")) || undefined };
  }

  /** "Later" is first, so that an Enter typed ahead decides nothing. */
  private async menu<Value extends string>(
    card: (isFull: boolean) => string,
    message: string,
    labels: Record<Value, string>,
    isFull = false,
  ): Promise<Value | undefined> {
    const shown = card(isFull);
    print(`\n${shown}`);
    const options = [
      { value: "later", label: "Leave it for later" },
      ...Object.entries<string>(labels).map(([value, label]) => ({ value, label })),
      ...(!isFull && shown.includes(CUT_MARK) ? [{ value: "full", label: "Show what was cut" }] : []),
    ];
    const picked = await select({ message, options, signal: this.signal });
    if (isCancel(picked)) throw new Dismissed();
    if (picked === "full") return this.menu(card, message, labels, true);
    return picked === "later" ? undefined : (picked as Value);
  }

  private async line(message: string, read?: (typed: string) => unknown, initialValue?: string): Promise<string> {
    const validate = (typed = "") => {
      try {
        return void read?.(typed);
      } catch (error) {
        return messageOf(error);
      }
    };
    const typed = await text({ message, validate, initialValue, signal: this.signal });
    if (isCancel(typed)) throw new Dismissed();
    return typed as string;
  }
}
