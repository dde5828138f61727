import type { Approval } from "../../domain/approval.js";
import { OnceoverError } from "../../domain/errors.js";
import type { RunEvent } from "../../domain/event.js";
import type { Api } from "../../services/api.js";
import { jsonObject, jsonOrText } from "../arguments.js";
import { EXIT, usageError } from "../exit.js";
import { afterDecision } from "../follow.js";
import { print, printJson } from "../output.js";
import { type Place, withConnection } from "../reach/connect.js";
import { callLine, cut, paintStatus } from "../view/format.js";
import { visibleLine } from "../view/visible.js";

interface Options extends Place {
  args?: string;
  value?: string;
  comment?: string;
  grantCalls?: number;
  grantWhen?: string;
  grantScope?: "run" | "actor";
  grantSeconds?: number;
  wait: boolean;
}

type Choice = Parameters<Api["approvals"]["decide"]>[1];

export function approve(id: string, options: Options): Promise<number> {
  const { value } = options;
  if (options.args !== undefined && value !== undefined) {
    throw usageError("--args runs the call and --value answers in its place. Give one of them.");
  }
  const args = options.args === undefined ? undefined : jsonObject("--args", options.args);
  const grant = grantOf(options);
  return decide(id, options, (approval) => {
    if (approval.budget && value === undefined) return { decision: "approve", grant };
    if (approval.kind === "question") {
      if (value === undefined) throw usageError(`${approval.id} is a question. Give the answer with --value.`);
      return { decision: "respond", value };
    }
    if (value !== undefined) return { decision: "respond", value: jsonOrText("--value", value) };
    return args ? { decision: "edit", args } : { decision: "approve", grant };
  });
}

function grantOf({ grantCalls, grantWhen, grantScope, grantSeconds, args, value }: Options): Choice["grant"] {
  if ((grantCalls ?? grantWhen ?? grantScope ?? grantSeconds) === undefined) return undefined;
  if (grantCalls === undefined) throw usageError("A grant needs --grant-calls, the number of later calls to allow.");
  if ((args ?? value) !== undefined)
    throw usageError("A grant goes with a plain approval. Leave out --args and --value.");
  return { calls: grantCalls, when: grantWhen, scope: grantScope, seconds: grantSeconds };
}

export const reject = (id: string, options: Options) => decide(id, options, () => ({ decision: "reject" }));

function decide(id: string, options: Options, choose: (approval: Approval) => Choice): Promise<number> {
  return withConnection(options, "change", async (connection) => {
    const { api } = connection;
    const asked = await findApproval(api, id.trim());
    const approval = await api.approvals.decide(asked.id, { ...choose(asked), comment: options.comment });
    print(summary(approval));
    if (approval.status === "approved" && approval.decisions.some(({ grant }) => grant)) print(grantSummary(approval));
    const isStart = ({ type, data }: RunEvent) =>
      type === "approval" && data.id === approval.id && data.decisions.length >= approval.decisions.length;
    const run = await afterDecision(connection, approval.root_run_id, options.wait, isStart);
    printJson({ ...approval, run });
    return EXIT.done;
  });
}

async function findApproval(api: Api, id: string): Promise<Approval> {
  if (id.startsWith("act_")) throw usageError(`${id} is an action. Give its approval's id, or use "resolve".`);
  if (!id.startsWith("run_")) return api.approvals.get(id, {});
  const { approvals } = await api.approvals.list({ run_id: id, status: "pending", limit: 20 });
  const [first, second] = approvals;
  if (!first) throw new OnceoverError("conflict", `Run ${id} has no pending approval.`);
  if (!second) return first;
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
