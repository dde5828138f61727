import type { Api } from "../../app.js";
import type { Action } from "../../core/model/action.js";
import type { Approval } from "../../core/model/approval.js";
import { aftermathOf, hasAftermath } from "../../features/approvals/contract.js";
import type { RunEvent } from "../../features/runs/contract.js";
import { ignoring, OnceoverError } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import { visibleLine } from "../../lib/text.js";
import { jsonObject, jsonOrText } from "../arguments.js";
import type { Choice } from "../ask.js";
import { afterDecision } from "../follow.js";
import { canAsk, doneWith, EXIT, print, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { type Connection, withConnection } from "../reach/connect.js";
import { editCard, isForm } from "../view/cards.js";
import { callLine, cut, paintStatus } from "../view/format.js";
import { decideMany } from "./decide-many.js";

interface Options extends Place {
  args?: string;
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
  if (more.length > 0) return decideMany([id, ...more], "approve", options);
  const { value } = options;
  if (options.args !== undefined && value !== undefined) {
    throw usageError("--args runs the call and --value answers in its place. Give one of them.");
  }
  const args = options.args === undefined ? undefined : jsonObject("--args", options.args);
  const grant = grantOf(options);
  if (options.preview) {
    if (!args) throw usageError("--preview shows what an edit would do. Give the new arguments with --args.");
    return showEdit(id, options, args);
  }
  return decide(id, options, async (approval, connection) => {
    if (approval.budget && value === undefined) return { decision: "approve", grant };
    if (approval.kind === "question") {
      if (value === undefined) throw usageError(`${approval.id} is a question. Give the answer with --value.`);
      return { decision: "respond", value: isForm(approval) ? jsonObject("--value", value) : value };
    }
    if (value !== undefined) return { decision: "respond", value: jsonOrText("--value", value) };
    if (!args) return { decision: "approve", grant };
    return canAsk() ? (await import("../ask.js")).confirmEdit(connection, approval, args) : { decision: "edit", args };
  });
}

function showEdit(id: string, place: Place, args: Json): Promise<number> {
  return withConnection(place, "inspect", async ({ api }) => {
    const approval = await findApproval(api, id.trim());
    const edit = await api.approvals.preview(approval.id, { args });
    print(editCard(approval.tool ?? "", edit, true));
    return doneWith(edit);
  });
}

function grantOf({ grantCalls, grantWhen, grantScope, grantSeconds, args, value }: Options): Choice["grant"] {
  if ((grantCalls ?? grantWhen ?? grantScope ?? grantSeconds) === undefined) return undefined;
  if (grantCalls === undefined) throw usageError("A grant needs --grant-calls, the number of later calls to allow.");
  if ((args ?? value) !== undefined)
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
  const subject = kind === "question" ? cut(visibleLine(preview ?? ""), 200) : callLine(tool ?? "", args, 200);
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
