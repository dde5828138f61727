// The work that commits leave for later, so that they need not wait for one another. Each script here is one message,
// which PostgreSQL carries out to its end, so a node that stalls cannot keep its locks.

import { LOCKS, UNSEALED } from "./cluster-schema.js";
import { literal } from "./connection.js";
import { IS_OLD_RECEIPT } from "./database-place.js";
import type { Receipt } from "./notices.js";

/** Numbers what has been committed to a workspace's feed and chain. Run it before reading either. */
export const sealSql = (workspaceId: string) => `SELECT seal(${literal(workspaceId)})`;

const deleting = (table: string, condition: string) =>
  `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${table} WHERE ${condition} FOR UPDATE SKIP LOCKED))`;

// A lapsed node that comes back finds its row gone, and reads everything afresh. Notices contain the text of runs, and
// the last node to leave deletes them all.
const FORGET = `
  ${deleting("nodes", "expires_at < clock_timestamp()")};
  ${deleting("notices", "NOT EXISTS (SELECT FROM nodes WHERE NOT pg_visible_in_snapshot(notices.xid, heard))")}`;

// One node at a time seals several workspaces or folds the counters, so the order of those locks does not matter.
const IS_TIDIER = `(SELECT pg_try_advisory_xact_lock(${LOCKS.tidying}))`;

const FOLD_COUNTERS = `
  WITH deltas AS (DELETE FROM counter_deltas WHERE ${IS_TIDIER} RETURNING *),
    sums AS (SELECT workspace_id, name, sum(value) AS value, count(value) < count(*) AS is_removed
      FROM deltas GROUP BY workspace_id, name),
    removed AS (DELETE FROM counters WHERE (workspace_id, name) IN (SELECT workspace_id, name FROM sums WHERE is_removed))
  INSERT INTO counters (workspace_id, name, value) SELECT workspace_id, name, value FROM sums WHERE NOT is_removed
  ON CONFLICT (workspace_id, name) DO UPDATE SET value = counters.value + excluded.value`;

const SEAL_ALL = `SELECT seal(workspace_id) FROM (SELECT DISTINCT workspace_id FROM ${UNSEALED} AS unsealed) AS workspaces
  WHERE ${IS_TIDIER}`;

/** What a node does at each beat, and when it has left. Of its own receipts it keeps only the last. */
export const tidySql = ([session, seq]: Receipt) => `${FORGET};
  ${deleting("receipts", `session = ${literal(session)} AND seq < ${seq}`)};
  ${FOLD_COUNTERS}; ${SEAL_ALL}`;

export const FORGET_OLD_RECEIPTS = deleting("receipts", IS_OLD_RECEIPT);
