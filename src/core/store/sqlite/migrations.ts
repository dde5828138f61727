/**
 * Forward only: `user_version` counts the migrations that a file has had.
 * Each new table and index must be named `data.…`, or it would be made in memory.
 * sql/tables.ts explains the columns.
 */
export const MIGRATIONS = [
  `
  CREATE TABLE data.runs (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL,
    kind TEXT NOT NULL, actor_id TEXT NOT NULL,
    agent TEXT, workflow_id TEXT, roundtable_id TEXT, thread_id TEXT, turn INTEGER NOT NULL, parent_id TEXT,
    started_by TEXT NOT NULL, app_actor_id TEXT,
    status TEXT NOT NULL, phase TEXT NOT NULL, epoch INTEGER NOT NULL, owner TEXT, wake_at_ms INTEGER,
    input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost_usd REAL,
    record TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.runs_by_id ON runs (workspace_id, id);
  CREATE INDEX data.runs_by_status ON runs (workspace_id, status, id);
  CREATE INDEX data.runs_by_thread ON runs (thread_id, turn) WHERE thread_id IS NOT NULL;
  CREATE INDEX data.runs_by_parent ON runs (parent_id, id) WHERE parent_id IS NOT NULL;
  CREATE INDEX data.runs_by_starter ON runs (workspace_id, started_by, id) WHERE started_by <> 'owner';
  CREATE INDEX data.runs_by_actor ON runs (workspace_id, app_actor_id, id) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX data.runs_unclosed ON runs (phase, wake_at_ms) WHERE phase <> 'closed';

  -- A row holds count facts of one run. Its position, seq and slot are those of the last.
  CREATE TABLE data.facts (
    position INTEGER PRIMARY KEY,
    workspace_id TEXT NOT NULL, run_id TEXT NOT NULL, root_run_id TEXT NOT NULL, seq INTEGER NOT NULL,
    count INTEGER NOT NULL, at TEXT NOT NULL, slot TEXT, types TEXT NOT NULL, body TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.facts_by_run ON facts (run_id, seq);
  CREATE INDEX data.facts_of_children ON facts (root_run_id) WHERE root_run_id <> run_id;
  CREATE INDEX data.facts_by_slot ON facts (root_run_id, slot, position) WHERE slot IS NOT NULL;

  CREATE TABLE data.actions (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL,
    run_id TEXT NOT NULL, root_run_id TEXT NOT NULL, tool TEXT NOT NULL, side_effect TEXT NOT NULL,
    actor_id TEXT NOT NULL, created_at TEXT NOT NULL,
    status TEXT NOT NULL, approval_id TEXT, decided_by TEXT NOT NULL,
    target_key TEXT, lock_turn INTEGER, repeat_key TEXT, repeatable_at_ms INTEGER,
    record TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.actions_by_id ON actions (workspace_id, id);
  CREATE INDEX data.actions_by_status ON actions (workspace_id, status, id);
  CREATE INDEX data.actions_by_tree ON actions (root_run_id, run_id);
  CREATE UNIQUE INDEX data.actions_by_target ON actions (workspace_id, target_key, lock_turn) WHERE lock_turn IS NOT NULL;
  CREATE INDEX data.actions_by_repeat ON actions (repeat_key, repeatable_at_ms) WHERE repeatable_at_ms IS NOT NULL;

  CREATE TABLE data.approvals (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL,
    run_id TEXT NOT NULL, root_run_id TEXT NOT NULL, tool TEXT,
    status TEXT NOT NULL, edited INTEGER NOT NULL, decided_after_ms INTEGER,
    record TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.approvals_by_id ON approvals (workspace_id, id);
  CREATE INDEX data.approvals_by_status ON approvals (workspace_id, status, id);
  CREATE INDEX data.approvals_by_tree ON approvals (root_run_id, run_id);

  CREATE TABLE data.threads (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (workspace_id, id)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE data.definitions (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (workspace_id, id)
  ) STRICT;

  CREATE TABLE data.requests (
    workspace_id TEXT NOT NULL, id TEXT NOT NULL, created_at TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX data.requests_by_age ON requests (workspace_id, created_at);

  CREATE TABLE data.entities (
    workspace_id TEXT NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL, parent TEXT, due_at_ms INTEGER,
    record TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.entities_by_id ON entities (workspace_id, kind, id);
  CREATE INDEX data.entities_by_parent ON entities (workspace_id, kind, parent, id) WHERE parent IS NOT NULL;
  CREATE INDEX data.entities_by_due_time ON entities (kind, due_at_ms) WHERE due_at_ms IS NOT NULL;

  -- One row for each commit. Its entries take the positions up to last_position.
  CREATE TABLE data.feed (
    workspace_id TEXT NOT NULL, last_position INTEGER NOT NULL, entries TEXT NOT NULL,
    PRIMARY KEY (workspace_id, last_position)
  ) STRICT, WITHOUT ROWID;
  `,
  // Format 2 sets the old tables aside, with the indexes by which sql/upgrade.ts then moves their rows.
  // A column of type ANY has text, or the bytes that keys.ts makes of it.
  `
  DROP INDEX runs_by_status; DROP INDEX runs_by_thread; DROP INDEX runs_by_parent; DROP INDEX runs_by_starter;
  DROP INDEX runs_by_actor; DROP INDEX runs_unclosed; DROP INDEX facts_by_slot; DROP INDEX actions_by_status;
  DROP INDEX actions_by_target; DROP INDEX actions_by_repeat; DROP INDEX approvals_by_status;
  DROP INDEX actions_by_id; DROP INDEX approvals_by_id;
  ALTER TABLE runs RENAME TO old_runs; ALTER TABLE facts RENAME TO old_facts;
  ALTER TABLE actions RENAME TO old_actions; ALTER TABLE approvals RENAME TO old_approvals;
  ALTER TABLE threads RENAME TO old_threads; ALTER TABLE feed RENAME TO old_feed;

  CREATE TABLE data.runs (
    workspace_id ANY NOT NULL, id ANY NOT NULL, id_ms INTEGER NOT NULL, kind ANY NOT NULL, actor_id ANY NOT NULL,
    agent ANY, workflow_id ANY, roundtable_id ANY, thread_id ANY, turn INTEGER NOT NULL, parent_id ANY,
    started_by ANY, app_actor_id ANY,
    status TEXT NOT NULL, phase TEXT NOT NULL, epoch INTEGER NOT NULL, owner ANY, wake_at_ms INTEGER,
    opens_thread INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost_usd REAL,
    record BLOB NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.runs_by_key ON runs (workspace_id, id);
  CREATE INDEX data.runs_by_status ON runs (workspace_id, status, id_ms);
  CREATE INDEX data.runs_by_kind ON runs (workspace_id, kind, id_ms);
  CREATE INDEX data.runs_by_actor_id ON runs (workspace_id, actor_id, id_ms);
  CREATE INDEX data.runs_by_agent ON runs (workspace_id, agent, id_ms) WHERE agent IS NOT NULL;
  CREATE INDEX data.runs_by_workflow_id ON runs (workspace_id, workflow_id, id_ms) WHERE workflow_id IS NOT NULL;
  CREATE INDEX data.runs_by_roundtable_id ON runs (workspace_id, roundtable_id, id_ms) WHERE roundtable_id IS NOT NULL;
  CREATE INDEX data.runs_by_started_by ON runs (workspace_id, started_by, id_ms) WHERE started_by IS NOT NULL;
  CREATE INDEX data.runs_by_app_actor_id ON runs (workspace_id, app_actor_id, id_ms) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX data.runs_by_roots ON runs (workspace_id, id_ms) WHERE parent_id IS NULL;
  CREATE INDEX data.runs_by_opening ON runs (workspace_id, id_ms) WHERE opens_thread = 1;
  CREATE INDEX data.runs_by_thread ON runs (thread_id, turn) WHERE thread_id IS NOT NULL;
  CREATE INDEX data.runs_by_parent_id ON runs (parent_id, id) WHERE parent_id IS NOT NULL;
  CREATE INDEX data.runs_by_phase ON runs (phase, wake_at_ms) WHERE phase <> 'closed';

  CREATE TABLE data.facts (
    workspace_id ANY NOT NULL, run_id ANY NOT NULL, root_run_id ANY, seq INTEGER NOT NULL, position INTEGER NOT NULL,
    slot ANY, types TEXT NOT NULL, body BLOB NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.facts_by_seq ON facts (run_id, seq);
  CREATE INDEX data.facts_by_root ON facts (root_run_id, position) WHERE root_run_id <> run_id;
  CREATE INDEX data.facts_by_slot ON facts (root_run_id, slot, position) WHERE slot IS NOT NULL;

  CREATE TABLE data.blobs (
    workspace_id ANY NOT NULL, run_id ANY NOT NULL, id ANY NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run_id, id)
  ) STRICT;

  CREATE TABLE data.actions (
    workspace_id ANY NOT NULL, id ANY NOT NULL, id_ms INTEGER NOT NULL, skew_ms INTEGER NOT NULL,
    root_run_id ANY NOT NULL, child_id ANY NOT NULL, tool ANY NOT NULL, actor_id ANY NOT NULL,
    started_by ANY, app_actor_id ANY,
    side_effect ANY NOT NULL, status TEXT NOT NULL, was_asked INTEGER NOT NULL, decided_by TEXT,
    target_key ANY, lock_turn INTEGER, repeat_key ANY, repeatable_at_ms INTEGER,
    record BLOB NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.actions_by_key ON actions (workspace_id, id);
  CREATE INDEX data.actions_by_status ON actions (workspace_id, status, id_ms);
  CREATE INDEX data.actions_by_tool ON actions (workspace_id, tool, id_ms);
  CREATE INDEX data.actions_by_side_effect ON actions (workspace_id, side_effect, id_ms);
  CREATE INDEX data.actions_by_actor_id ON actions (workspace_id, actor_id, id_ms);
  CREATE INDEX data.actions_by_decided_by ON actions (workspace_id, decided_by, id_ms) WHERE decided_by IS NOT NULL;
  CREATE INDEX data.actions_by_started_by ON actions (workspace_id, started_by, id_ms) WHERE started_by IS NOT NULL;
  CREATE INDEX data.actions_by_app_actor_id ON actions (workspace_id, app_actor_id, id_ms) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX data.actions_by_skew ON actions (workspace_id, skew_ms) WHERE skew_ms NOT BETWEEN -1000 AND 1000;
  CREATE INDEX data.actions_by_root ON actions (root_run_id, child_id);
  CREATE UNIQUE INDEX data.actions_by_lock ON actions (workspace_id, target_key, lock_turn) WHERE lock_turn IS NOT NULL;
  CREATE INDEX data.actions_by_repeat ON actions (repeat_key, repeatable_at_ms)
    WHERE repeatable_at_ms IS NOT NULL;

  CREATE TABLE data.approvals (
    workspace_id ANY NOT NULL, id ANY NOT NULL, id_ms INTEGER NOT NULL,
    root_run_id ANY NOT NULL, child_id ANY NOT NULL, tool ANY, started_by ANY, app_actor_id ANY,
    status TEXT NOT NULL, edited INTEGER NOT NULL, decided_after_ms INTEGER,
    record BLOB NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.approvals_by_key ON approvals (workspace_id, id);
  CREATE INDEX data.approvals_by_status ON approvals (workspace_id, status, id_ms);
  CREATE INDEX data.approvals_by_tool ON approvals (workspace_id, tool, id_ms) WHERE tool IS NOT NULL;
  CREATE INDEX data.approvals_by_started_by ON approvals (workspace_id, started_by, id_ms) WHERE started_by IS NOT NULL;
  CREATE INDEX data.approvals_by_app_actor_id ON approvals (workspace_id, app_actor_id, id_ms) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX data.approvals_by_root ON approvals (root_run_id, child_id);

  CREATE TABLE data.threads (
    workspace_id ANY NOT NULL, id ANY NOT NULL, record BLOB NOT NULL, PRIMARY KEY (workspace_id, id)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE data.audit (
    workspace_id ANY NOT NULL, id ANY NOT NULL, id_ms INTEGER NOT NULL, skew_ms INTEGER NOT NULL,
    member_id ANY NOT NULL, operation ANY NOT NULL, target ANY NOT NULL, record BLOB NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX data.audit_by_key ON audit (workspace_id, id);
  CREATE INDEX data.audit_by_member_id ON audit (workspace_id, member_id, id_ms);
  CREATE INDEX data.audit_by_operation ON audit (workspace_id, operation, id_ms);
  CREATE INDEX data.audit_by_target ON audit (workspace_id, target, id_ms);
  CREATE INDEX data.audit_by_skew ON audit (workspace_id, skew_ms) WHERE skew_ms NOT BETWEEN -1000 AND 1000;

  CREATE TABLE data.chain (
    workspace_id ANY NOT NULL, position INTEGER NOT NULL, hash BLOB NOT NULL, entries BLOB NOT NULL,
    PRIMARY KEY (workspace_id, position)
  ) STRICT, WITHOUT ROWID;

  -- A row's entries take the positions up to its own.
  CREATE TABLE data.feed (
    workspace_id ANY NOT NULL, position INTEGER NOT NULL, entries BLOB NOT NULL, PRIMARY KEY (workspace_id, position)
  ) STRICT, WITHOUT ROWID;

  -- A value is a whole number. As a float it cannot overflow, and is read as JavaScript would have summed it.
  CREATE TABLE data.counters (
    workspace_id ANY NOT NULL, name ANY NOT NULL, value REAL NOT NULL, PRIMARY KEY (workspace_id, name)
  ) STRICT, WITHOUT ROWID;
  `,
];
