import type { Operation } from "../operation.js";
import { getAction, listActions, listRunActions, resolveAction } from "../operations/actions.js";
import { decideApproval, getApproval, listApprovals, resumeRun } from "../operations/approvals.js";
import { getOverview } from "../operations/overview.js";
import { cancelRun, getRun, listRuns, readJournal, streamRun } from "../operations/runs.js";
import { startRun } from "../operations/start-run.js";
import { deleteThread, getThread } from "../operations/threads.js";
import { listThreads } from "../operations/threads-list.js";
import { getStats, listTools, streamWorkspace } from "../operations/workspace.js";
import type { RUN_ROUTES } from "../routes/runs.js";

export const RUN_OPERATIONS = {
  "runs.create": startRun,
  "runs.list": listRuns,
  "runs.get": getRun,
  "runs.events": streamRun,
  "runs.journal": readJournal,
  "runs.actions": listRunActions,
  "runs.resume": resumeRun,
  "runs.cancel": cancelRun,
  "approvals.list": listApprovals,
  "approvals.get": getApproval,
  "approvals.decide": decideApproval,
  "actions.list": listActions,
  "actions.get": getAction,
  "actions.resolve": resolveAction,
  "threads.list": listThreads,
  "threads.get": getThread,
  "threads.delete": deleteThread,
  "tools.list": listTools,
  events: streamWorkspace,
  stats: getStats,
  overview: getOverview,
} satisfies Record<keyof typeof RUN_ROUTES, Operation>;
