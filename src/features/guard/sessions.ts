// Reads a session's calls.

import { z } from "zod";
import { GUARD_SESSION } from "../../api/dependents.js";
import { actionSchema } from "../../core/model/action.js";
import type { ApprovalRecord } from "../../core/model/approval.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import type { RunRecord } from "../../core/model/run.js";
import { digest } from "../../lib/digest.js";
import { publicView } from "../../lib/schemas.js";

export type Session = { thread_id: string };

export const sessionId = (app: string, session: string) => digest([app, session]);

export async function threadOf(reader: WorkspaceReader, app: string, session: string): Promise<string | undefined> {
  return (await reader.entity<Session>(GUARD_SESSION, sessionId(app, session)))?.body.thread_id;
}

/** A guarded call's run has one action, from when it has been judged until retention forgets a read. */
export async function actionOf(reader: WorkspaceReader, run: Pick<RunRecord, "id">, longest?: number) {
  const under = { id: run.id, root_run_id: run.id };
  return (await reader.actions({ under }, { limit: 1, order: "asc", longest }))[0];
}

const MOST_EARLIER_CALLS = 20;
const LONGEST_VALUE = 2000;

export const earlierCallSchema = actionSchema
  .pick({ id: true, tool: true, args: true, side_effect: true, status: true, result: true, created_at: true })
  .extend({
    why: z.string().nullable(),
    omitted: z.record(z.string(), z.int()).optional().describe("The length of each value that is left out."),
  });
const publicEarlierCall = publicView(earlierCallSchema);

/** The latest calls of the approval's session that came before its own, oldest first. Long values are left out. */
export async function earlierCalls(reader: WorkspaceReader, { run_id }: ApprovalRecord) {
  const thread_id = (await reader.run(run_id))?.thread_id;
  if (!thread_id) return [];
  const page = { limit: MOST_EARLIER_CALLS, order: "desc", cursor: run_id, longest: 0 } as const;
  const calls = (await reader.runs({ thread_id }, page)).toReversed().map(async (run) => {
    const action = await actionOf(reader, run, LONGEST_VALUE);
    return action ? [publicEarlierCall({ ...action, why: run.door?.why ?? null })] : [];
  });
  return (await Promise.all(calls)).flat();
}
