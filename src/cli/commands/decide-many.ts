import { ignoring } from "../../lib/errors.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, EXIT, paint, print, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { count, paintStatus } from "../view/format.js";

export type Options = Place & { comment?: string; wait: boolean };

export function decideMany(ids: string[], decision: "approve" | "reject", options: Options): Promise<number> {
  if (Object.keys(options).some((name) => /^(args|value|preview|grant)/.test(name))) {
    throw usageError("An edit, an answer or a grant is for one approval. Give one id.");
  }
  const decisions = ids.map((id) => ({ approval_id: id.trim(), decision, comment: options.comment }));
  return withConnection(options, "change", async (connection) => {
    const { api } = connection;
    const { results } = await api.approvals.decideMany({ decisions });
    for (const { approval_id, status, error } of results) {
      const words = status === "pending" ? "has your vote, and needs more" : `is ${paintStatus(status ?? "gone")}`;
      print(
        visibleLine(approval_id) +
          (error ? ` ${paint("red", "was left")}: ${visibleLine(error.message)}` : ` ${words}.`),
      );
    }
    const recorded = results.filter(({ ok }) => ok);
    print(`Recorded ${recorded.length} of ${count(results.length, "decision")}.`);
    // With no server, the runs go on only while this process does.
    if (!connection.hasServer && options.wait) {
      for (const { approval_id } of recorded) {
        const approval = await api.approvals.get(approval_id, {}).catch(ignoring("not_found"));
        if (approval) await api.runs.wait(approval.root_run_id).catch(ignoring("not_found"));
      }
    }
    const code = doneWith({ results });
    return recorded.length < results.length ? EXIT.failed : code;
  });
}
