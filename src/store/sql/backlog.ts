import type { Backlog } from "../store.js";
import type { Queries } from "./queries.js";

// It steps from one workspace to the next along the index, and so never reads the runs that have ended.
const WORKSPACES = `WITH RECURSIVE workspaces(id) AS (
  SELECT min(workspace_id) FROM runs
  UNION ALL SELECT (SELECT min(workspace_id) FROM runs WHERE workspace_id > workspaces.id) FROM workspaces
    WHERE id IS NOT NULL)`;

const count = (table: string, status: string) => `(SELECT count(*) FROM ${table} INDEXED BY ${table}_by_status
  WHERE workspace_id IN (SELECT id FROM workspaces) AND status = '${status}')`;

const BACKLOG = `${WORKSPACES} SELECT ${count("runs", "queued")} AS queued, ${count("runs", "running")} AS running,
  ${count("runs", "waiting")} AS waiting, ${count("approvals", "pending")} AS approvals_pending,
  ${count("actions", "uncertain")} AS actions_uncertain`;

export async function backlogOf(db: Queries): Promise<Backlog> {
  return (await db.all<Backlog>(BACKLOG))[0] as Backlog;
}
