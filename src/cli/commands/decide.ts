import type { Api } from "../../app.js";
import type { Action } from "../../core/model/action.js";
import type { Approval } from "../../core/model/approval.js";
import { aftermathOf, hasAftermath } from "../../features/approvals/contract.js";
import type { RunEvent } from "../../features/runs/contract.js";
import { ignoring, OnceoverError } from "../../lib/errors.js";
import { visibleLine } from "../../lib/text.js";
import { jsonObject, jsonOrText } from "../arguments.js";
import type { Choice, Edit } from "../ask.js";
import { afterDecision } from "../follow.js";
import { canAsk, doneWith, EXIT, print, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { type Connection, withConnection } from "../reach/connect.js";
import { editCard, isForm } from "../view/cards.js";
import { callLine, cut, paintStatus } from "../view/format.js";
import { decideMany } from "./decide-many.js";

interface Options extends Place {
  args?: string;
  step?: string;
  strike?: string[];
  value?: string;
  comment?: string;
  grantCalls?: number;
  grantWhen?: string;
  grantScope?: "run" | "actor";
  grantSeconds?: number;
  preview?: boolean;
  wait: boolean;
}

export function approve(id: string, more: string[], options: Options): Promise<number> {
  if (more.length > 0 && (options.step ?? options.strike) !== undefined)
    throw usageError("--step and --strike change one plan. Give one id, and --strike once for each step.");
  if (more.length > 0) return decideMany([id, ...more], "approve", options);
  const { value } = options;
  const edit = editOf(options);
  if (edit && value !== undefined) {
    throw usageError("--args runs the call and --value answers in its place. Give one of them.");
  }
  const grant = grantOf(options);
  if (options.preview) {
    if (!edit) throw usageError("--preview shows what an edit would do. Give the new arguments with --args.");
    return showEdit(id, options, edit);
  }
  return decide(id, options, async (approval, connection) => {
    if (edit?.steps && approval.kind !== "plan")
      throw usageError(`${approval.id} is not a plan, so it has no steps to edit or strike.`);
    if (approval.budget && value === undefined) return { decision: "approve", grant };
    if (approval.kind === "question") {
      if (value === undefined) throw usageError(`${approval.id} is a question. Give the answer with --value.`);
      return { decision: "respond", value: isForm(approval) ? jsonObject("--value", value) : value };
    }
    if (value !== undefined) return { decision: "respond", value: jsonOrText("--value", value) };
    if (!edit) return { decision: "approve", grant };
    return canAsk()
      ? (await import("../ask.js")).confirmEdit(connection, approval, edit)
      : { decision: "edit", ...edit };
  });
}

function editOf({ args: text, step, strike = [] }: Options): Edit | undefined {
  const args = text === undefined ? undefined : jsonObject("--args", text);
  if (step === undefined && strike.length === 0) return args && { args };
  if ((step === undefined) !== (args === undefined))
    throw usageError("To edit a step of a plan, give its id with --step, and its new arguments with --args.");
  const struck = strike.flatMap((ids) => ids.split(",")).map((id) => ({ id: id.trim(), strike: true }));
  return { steps: step === undefined ? struck : [...struck, { id: step.trim(), args }] };
}

function showEdit(id: string, place: Place, change: Edit): Promise<number> {
  return withConnection(place, "inspect", async ({ api }) => {
    const approval = await findApproval(api, id.trim());
    const edit = await api.approvals.preview(approval.id, change);
    print(editCard(approval.tool ?? "", edit, true, approval.on_failure));
    return doneWith(edit);
  });
}

function grantOf({ grantCalls, grantWhen, grantScope, grantSeconds, args, value, strike }: Options): Choice["grant"] {
  if ((grantCalls ?? grantWhen ?? grantScope ?? grantSeconds) === undefined) return undefined;
  if (grantCalls === undefined) throw usageError("A grant needs --grant-calls, the number of later calls to allow.");
  if ((args ?? value ?? strike) !== undefined)
    throw usageError("A grant goes with a plain approval. Leave out --args and --value.");
  return { calls: grantCalls, when: grantWhen, scope: grantScope, seconds: grantSeconds };
}

export function reject(id: string, more: string[], options: Options): Promise<number> {
  if (more.length > 0) return decideMany([id, ...more], "reject", options);
  return decide(id, options, async () => ({ decision: "reject" }));
}

/** It gives nothing if the person thinks better of it. */
type Choose = (approval: Approval, connection: Connection) => Promise<Choice | undefined>;

function decide(id: string, options: Options, choose: Choose): Promise<number> {
  return withConnection(options, "change", async (connection) => {
    const { api } = connection;
    const asked = await findApproval(api, id.trim());
    const choice = await choose(asked, connection);
    if (!choice) {
      print(`Nothing was changed. ${asked.id} is still pending.`);
      return EXIT.waiting;
    }
    const approval = await api.approvals.decide(asked.id, { ...choice, comment: options.comment });
    print(summary(approval));
    if (choice.decision === "edit" && approval.status === "approved" && approval.preview)
      print(`Preview: ${visibleLine(approval.preview)}`);
    if (approval.status === "approved" && approval.decisions.some(({ grant, has_lapsed }) => grant && !has_lapsed))
      print(grantSummary(approval));
    const isStart = ({ type, data }: RunEvent) =>
      type === "approval" && data.id === approval.id && data.decisions.length >= approval.decisions.length;
    const run = await afterDecision(connection, approval.root_run_id, options.wait, isStart);
    return doneWith({ ...approval, action: await reportAftermath(api, approval, options.wait), run });
  });
}

async function findApproval(api: Api, id: string): Promise<Approval> {
  if (id.startsWith("act_")) throw usageError(`${id} is an action. Give its approval's id, or use "resolve".`);
  if (!id.startsWith("run_")) return api.approvals.get(id, {});
  const { approvals, next_cursor } = await api.approvals.list({ run_id: id, status: "pending", limit: 20 });
  const [first, second] = approvals;
  if (!first) throw new OnceoverError("conflict", `Run ${id} has no pending approval.`);
  if (!second && !next_cursor) {
    const [earliest] = (await api.approvals.list({ run_id: id, limit: 1 })).approvals;
    if (earliest?.id === first.id) return first;
    // Otherwise the same command, run twice, would decide a call that nobody saw.
    const message = `Run ${id} has asked before, so its id no longer stands for an approval. Name the one that waits now:\n${first.id}`;
    throw new OnceoverError("conflict", message, { approval_ids: [first.id] });
  }
  const ids = approvals.map((approval) => approval.id);
  const message = `Run ${id} has several pending approvals. Name one, such as:\n${ids.join("\n")}`;
  throw new OnceoverError("conflict", message, { approval_ids: ids });
}

function grantSummary({ grant_id }: Approval): string {
  if (grant_id) return `Later calls are allowed by the grant ${grant_id}.`;
  return "No grant was made: it takes a whole quorum's offer, and never covers a repeat after an error.";
}

function summary({ id, status, kind, tool, args, preview }: Approval): string {
  const subject = kind === "tool_call" ? callLine(tool ?? "", args, 200) : cut(visibleLine(preview ?? kind), 200);
  if (status === "pending") return `Your vote on ${id} is counted, and it needs more: ${subject}`;
  if (status === "superseded") return `The edit of ${id} needs an approval of its own.`;
  return `${id} is ${paintStatus(status)}: ${subject}`;
}

/** Says what became of an approved call, unless following its run has shown that. Gives its action. */
async function reportAftermath(api: Api, approval: Approval, wasFollowed: boolean): Promise<Action | null> {
  if (!hasAftermath(approval)) return null;
  // A run that keeps no journal may be gone by now.
  const action = (await api.actions.get(approval.action_id ?? "").catch(ignoring("not_found"))) ?? null;
  const aftermath = action && aftermathOf(approval, action);
  if (aftermath && (!wasFollowed || aftermath.state === "under_way")) {
    const cause = aftermath.cause ? `: ${cut(visibleLine(aftermath.cause), 200)}` : ".";
    print(`${visibleLine(action.tool)}: ${aftermath.words}${cause}`);
  }
  return action;
}
