import { setTimeout as sleep } from "node:timers/promises";
import { OnceoverError } from "../../../lib/errors.js";
import { RecentRecords } from "../sql/records.js";
import {
  DROP_OLD_TABLES,
  type Mover,
  moveOldRows,
  type Report,
  upgradeNotice,
  upgradeStopped,
} from "../sql/upgrade.js";
import { CLUSTER_SCHEMA } from "./cluster-schema.js";
import type { Connection } from "./connection.js";
import { queriesOf } from "./reader.js";
import { writeRows } from "./writer.js";

/**
 * Forward only: `format` counts the migrations that the schema has had. sql/tables.ts explains the columns. JSON is
 * kept as text, since `jsonb` refuses a NUL, and `key` sorts as bytes.
 */
export const MIGRATIONS = [
  `
  CREATE DOMAIN key AS text COLLATE "C";

  CREATE TABLE runs (
    workspace_id key NOT NULL, id key NOT NULL,
    agent key, workflow_id key, roundtable_id key, thread_id key, turn bigint NOT NULL, parent_id key, started_by key NOT NULL,
    app_actor_id key, kind key NOT NULL, actor_id key NOT NULL,
    status key NOT NULL, phase key NOT NULL, epoch bigint NOT NULL, owner key, wake_at_ms bigint,
    input_tokens bigint NOT NULL, output_tokens bigint NOT NULL, cost_usd float8,
    record text NOT NULL,
    CONSTRAINT runs_by_id PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX runs_by_status ON runs (status, workspace_id, id);
  CREATE INDEX runs_by_thread ON runs (thread_id, turn) WHERE thread_id IS NOT NULL;
  CREATE INDEX runs_by_parent ON runs (parent_id, id) WHERE parent_id IS NOT NULL;
  CREATE INDEX runs_by_starter ON runs (started_by, workspace_id, id) WHERE started_by <> 'owner';
  CREATE INDEX runs_by_actor ON runs (app_actor_id, workspace_id, id) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX runs_unclosed ON runs (phase, wake_at_ms) WHERE phase <> 'closed';

  CREATE TABLE facts (
    position bigint NOT NULL,
    workspace_id key NOT NULL, run_id key NOT NULL, root_run_id key NOT NULL, seq bigint NOT NULL,
    count bigint NOT NULL, at key NOT NULL, slot key, types text NOT NULL, body text NOT NULL,
    CONSTRAINT facts_by_run PRIMARY KEY (run_id, seq)
  );
  CREATE INDEX facts_of_children ON facts (root_run_id, position) WHERE root_run_id <> run_id;
  CREATE INDEX facts_by_slot ON facts (root_run_id, slot, position) WHERE slot IS NOT NULL;

  CREATE TABLE actions (
    workspace_id key NOT NULL, id key NOT NULL,
    run_id key NOT NULL, root_run_id key NOT NULL, tool key NOT NULL, side_effect key NOT NULL,
    actor_id key NOT NULL, created_at key NOT NULL,
    status key NOT NULL, approval_id key, decided_by text NOT NULL,
    target_key key, lock_turn bigint, repeat_key key, repeatable_at_ms bigint,
    record text NOT NULL,
    CONSTRAINT actions_by_id PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX actions_by_status ON actions (status, workspace_id, id);
  CREATE INDEX actions_by_tree ON actions (root_run_id, run_id);
  CREATE UNIQUE INDEX actions_by_target ON actions (target_key, workspace_id, lock_turn) WHERE lock_turn IS NOT NULL;
  CREATE INDEX actions_by_repeat ON actions (repeat_key, workspace_id, repeatable_at_ms, id)
    WHERE repeatable_at_ms IS NOT NULL;

  CREATE TABLE approvals (
    workspace_id key NOT NULL, id key NOT NULL,
    run_id key NOT NULL, root_run_id key NOT NULL, tool key,
    status key NOT NULL, edited bigint NOT NULL, decided_after_ms bigint,
    record text NOT NULL,
    CONSTRAINT approvals_by_id PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX approvals_by_status ON approvals (status, workspace_id, id);
  CREATE INDEX approvals_by_tree ON approvals (root_run_id, run_id);

  CREATE TABLE threads (workspace_id key, id key, record text NOT NULL, PRIMARY KEY (workspace_id, id));
  CREATE TABLE definitions (workspace_id key, id key, record text NOT NULL, PRIMARY KEY (workspace_id, id));
  CREATE TABLE requests (
    workspace_id key, id key, created_at key NOT NULL, record text NOT NULL, PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX requests_by_age ON requests (workspace_id, created_at, id);

  -- fields has the short texts at the top of the body, which lists can be filtered by.
  CREATE TABLE entities (
    workspace_id key, kind key, id key, parent key, due_at_ms bigint, fields text NOT NULL, record text NOT NULL,
    CONSTRAINT entities_by_id PRIMARY KEY (workspace_id, kind, id)
  );
  CREATE INDEX entities_by_parent ON entities (parent, workspace_id, kind, id) WHERE parent IS NOT NULL;
  CREATE INDEX entities_by_due_time ON entities (kind, due_at_ms) WHERE due_at_ms IS NOT NULL;

  -- One row for each commit. Its entries take the positions up to last_position.
  CREATE TABLE feed (
    workspace_id key, last_position bigint, entries text NOT NULL, PRIMARY KEY (workspace_id, last_position)
  );

  -- One row, which every commit moves on: the number of commits, and the position of the last fact.
  CREATE TABLE head (is_head boolean PRIMARY KEY CHECK (is_head), seq bigint NOT NULL, position bigint NOT NULL);
  INSERT INTO head VALUES (true, 0, 0);

  -- What the latest commits changed, for the other nodes. A node that finds a gap reads everything afresh.
  CREATE UNLOGGED TABLE notices (seq bigint PRIMARY KEY, at timestamptz NOT NULL DEFAULT now(), notice text);

  CREATE TABLE nodes (id key PRIMARY KEY, takes_work boolean NOT NULL, expires_at timestamptz NOT NULL);
  `,
  // Format 2 sets the old tables aside, with the indexes by which sql/upgrade.ts then moves their rows.
  `
  DROP INDEX runs_by_status, runs_by_thread, runs_by_parent, runs_by_starter, runs_by_actor, runs_unclosed,
  facts_by_slot, actions_by_status, actions_by_target, actions_by_repeat, approvals_by_status;
  ALTER TABLE runs RENAME TO old_runs; ALTER TABLE facts RENAME TO old_facts;
  ALTER TABLE actions RENAME TO old_actions; ALTER TABLE approvals RENAME TO old_approvals;
  ALTER TABLE threads RENAME TO old_threads; ALTER TABLE feed RENAME TO old_feed;
  ALTER TABLE entities DROP COLUMN fields;

  CREATE TABLE runs (
    workspace_id key NOT NULL, id key NOT NULL, id_ms bigint NOT NULL, kind key NOT NULL, actor_id key NOT NULL,
    agent key, workflow_id key, roundtable_id key, thread_id key, turn bigint NOT NULL, parent_id key,
    started_by key, app_actor_id key,
    status key NOT NULL, phase key NOT NULL, epoch bigint NOT NULL, owner key, wake_at_ms bigint,
    opens_thread bigint NOT NULL, input_tokens bigint NOT NULL, output_tokens bigint NOT NULL, cost_usd float8,
    record bytea NOT NULL,
    CONSTRAINT runs_by_key PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX runs_by_status ON runs (status, workspace_id, id);
  CREATE INDEX runs_by_kind ON runs (kind, workspace_id, id);
  CREATE INDEX runs_by_actor_id ON runs (actor_id, workspace_id, id);
  CREATE INDEX runs_by_agent ON runs (agent, workspace_id, id) WHERE agent IS NOT NULL;
  CREATE INDEX runs_by_workflow_id ON runs (workflow_id, workspace_id, id) WHERE workflow_id IS NOT NULL;
  CREATE INDEX runs_by_roundtable_id ON runs (roundtable_id, workspace_id, id) WHERE roundtable_id IS NOT NULL;
  CREATE INDEX runs_by_started_by ON runs (started_by, workspace_id, id) WHERE started_by IS NOT NULL;
  CREATE INDEX runs_by_app_actor_id ON runs (app_actor_id, workspace_id, id) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX runs_by_roots ON runs (workspace_id, id) WHERE parent_id IS NULL;
  CREATE INDEX runs_by_opening ON runs (workspace_id, id) WHERE opens_thread = 1;
  CREATE INDEX runs_by_thread ON runs (thread_id, turn) WHERE thread_id IS NOT NULL;
  CREATE INDEX runs_by_parent_id ON runs (parent_id, id) WHERE parent_id IS NOT NULL;
  CREATE INDEX runs_by_phase ON runs (phase, wake_at_ms) WHERE phase <> 'closed';

  CREATE TABLE facts (
    workspace_id key NOT NULL, run_id key NOT NULL, root_run_id key, seq bigint NOT NULL, position bigint NOT NULL,
    slot key, types text NOT NULL, body bytea NOT NULL,
    CONSTRAINT facts_by_seq PRIMARY KEY (run_id, seq)
  );
  CREATE INDEX facts_by_root ON facts (root_run_id, position) WHERE root_run_id <> run_id;
  CREATE INDEX facts_by_slot ON facts (root_run_id, slot, position) WHERE slot IS NOT NULL;

  CREATE TABLE blobs (
    workspace_id key NOT NULL, run_id key NOT NULL, id key NOT NULL, body bytea NOT NULL, PRIMARY KEY (run_id, id)
  );

  CREATE TABLE actions (
    workspace_id key NOT NULL, id key NOT NULL, id_ms bigint NOT NULL, skew_ms bigint NOT NULL,
    root_run_id key NOT NULL, child_id key NOT NULL, tool key NOT NULL, actor_id key NOT NULL,
    started_by key, app_actor_id key,
    side_effect key NOT NULL, status key NOT NULL, was_asked bigint NOT NULL, decided_by key,
    target_key key, lock_turn bigint, repeat_key key, repeatable_at_ms bigint,
    record bytea NOT NULL,
    CONSTRAINT actions_by_key PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX actions_by_status ON actions (status, workspace_id, id);
  CREATE INDEX actions_by_tool ON actions (tool, workspace_id, id);
  CREATE INDEX actions_by_side_effect ON actions (side_effect, workspace_id, id);
  CREATE INDEX actions_by_actor_id ON actions (actor_id, workspace_id, id);
  CREATE INDEX actions_by_decided_by ON actions (workspace_id, decided_by, id) WHERE decided_by IS NOT NULL;
  CREATE INDEX actions_by_started_by ON actions (started_by, workspace_id, id) WHERE started_by IS NOT NULL;
  CREATE INDEX actions_by_app_actor_id ON actions (app_actor_id, workspace_id, id) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX actions_by_skew ON actions (workspace_id, skew_ms) WHERE skew_ms NOT BETWEEN -1000 AND 1000;
  CREATE INDEX actions_by_root ON actions (root_run_id, child_id);
  -- These two have the workspace as their queries hide it, so that no other index can serve those.
  CREATE UNIQUE INDEX actions_by_lock ON actions (target_key, (workspace_id || ''), lock_turn)
    WHERE lock_turn IS NOT NULL;
  CREATE INDEX actions_by_repeat ON actions (repeat_key, (workspace_id || ''), repeatable_at_ms, id)
    WHERE repeatable_at_ms IS NOT NULL;

  CREATE TABLE approvals (
    workspace_id key NOT NULL, id key NOT NULL, id_ms bigint NOT NULL,
    root_run_id key NOT NULL, child_id key NOT NULL, tool key, started_by key, app_actor_id key,
    status key NOT NULL, edited bigint NOT NULL, decided_after_ms bigint,
    record bytea NOT NULL,
    CONSTRAINT approvals_by_key PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX approvals_by_status ON approvals (status, workspace_id, id);
  CREATE INDEX approvals_by_tool ON approvals (tool, workspace_id, id) WHERE tool IS NOT NULL;
  CREATE INDEX approvals_by_started_by ON approvals (started_by, workspace_id, id) WHERE started_by IS NOT NULL;
  CREATE INDEX approvals_by_app_actor_id ON approvals (app_actor_id, workspace_id, id) WHERE app_actor_id IS NOT NULL;
  CREATE INDEX approvals_by_root ON approvals (root_run_id, child_id);

  CREATE TABLE threads (
    workspace_id key NOT NULL, id key NOT NULL, record bytea NOT NULL, CONSTRAINT threads_by_key PRIMARY KEY (workspace_id, id)
  );

  CREATE TABLE audit (
    workspace_id key NOT NULL, id key NOT NULL, id_ms bigint NOT NULL, skew_ms bigint NOT NULL,
    member_id key NOT NULL, operation key NOT NULL, target key NOT NULL, record bytea NOT NULL,
    CONSTRAINT audit_by_key PRIMARY KEY (workspace_id, id)
  );
  CREATE INDEX audit_by_member_id ON audit (member_id, workspace_id, id);
  CREATE INDEX audit_by_operation ON audit (operation, workspace_id, id);
  CREATE INDEX audit_by_target ON audit (target, workspace_id, id);
  CREATE INDEX audit_by_skew ON audit (workspace_id, skew_ms) WHERE skew_ms NOT BETWEEN -1000 AND 1000;

  CREATE TABLE chain (workspace_id key NOT NULL, position bigint NOT NULL, hash bytea NOT NULL, entries bytea NOT NULL);
  CREATE UNIQUE INDEX chain_by_position ON chain (workspace_id, position);

  -- A row's entries take the positions up to its own.
  CREATE TABLE feed (workspace_id key NOT NULL, position bigint NOT NULL, entries bytea NOT NULL);
  CREATE UNIQUE INDEX feed_by_position ON feed (workspace_id, position);

  -- A value is a whole number. As a float it cannot overflow, and is read as JavaScript would have summed it.
  CREATE TABLE counters (
    workspace_id key NOT NULL, name key NOT NULL, value float8 NOT NULL, PRIMARY KEY (workspace_id, name)
  );
  ${CLUSTER_SCHEMA}  `,
];

// "ONCE", as the key of the lock that lets nodes start together.
const MIGRATION_LOCK = 0x4f4e4345;
const LOCK_RETRY_MS = 50;

export const HAS_OLD_TABLES = "SELECT WHERE to_regclass('old_runs') IS NOT NULL";
const BYTES = `SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class
  WHERE relnamespace = 'onceover'::regnamespace AND relkind = 'r'`;

/** Brings the schema and its rows to the latest format. Whichever node calls it next takes up an interrupted upgrade. */
export async function migrate(connection: Connection, report: Report = () => {}): Promise<void> {
  const { script } = connection;
  await checkEncoding(connection);
  // Another node's upgrade may outlast any timeout, so the lock is asked for again and again.
  const lock = `SELECT WHERE pg_try_advisory_lock(${MIGRATION_LOCK})`;
  for (let tries = 1; (await script(lock)).length === 0; tries++) {
    if (tries % 100 === 0) report("Waiting for another node to upgrade the data.");
    await sleep(LOCK_RETRY_MS);
  }
  await script("BEGIN");
  const version = await checkedVersion(connection);
  if (version === 1) await checkNoOldNodes(connection);
  for (const migration of MIGRATIONS.slice(version)) await script(migration);
  if (version < MIGRATIONS.length) await script(`UPDATE format SET version = ${MIGRATIONS.length}`);
  await script(version === 0 ? `${DROP_OLD_TABLES}; COMMIT` : "COMMIT");
  if ((await script(HAS_OLD_TABLES)).length > 0) {
    report(upgradeNotice((await script<{ bytes: number }>(BYTES))[0]?.bytes ?? 0));
    await moveOldRows(moverOn(connection), report)
      .then(() => script(DROP_OLD_TABLES))
      .catch((error) => Promise.reject(upgradeStopped("the database", error)));
  }
  await script(`SELECT pg_advisory_unlock(${MIGRATION_LOCK})`);
}

/** A node of the old version would go on with tables that it does not understand. The lock keeps one from joining. */
async function checkNoOldNodes({ script }: Connection): Promise<void> {
  const live = await script("LOCK head; SELECT FROM nodes WHERE expires_at > clock_timestamp()");
  if (live.length === 0) return;
  const fix = "Stop every node, or wait for the lease of one that was killed, and then start this version again.";
  throw new OnceoverError("data_in_use", `The data must be upgraded, but an older Onceover is still on it. ${fix}`);
}

function moverOn(connection: Connection): Mover {
  return {
    db: queriesOf(connection.query, new RecentRecords()),
    async commit(removals, inserts) {
      await connection.script("BEGIN");
      await writeRows(connection, removals, inserts);
      await connection.script("COMMIT");
    },
  };
}

async function checkEncoding(connection: Connection): Promise<void> {
  const [{ server_encoding = "" } = {}] = await connection.script<{ server_encoding?: string }>("SHOW server_encoding");
  if (["UTF8", "SQL_ASCII"].includes(server_encoding)) return;
  const message = `The database's encoding, ${server_encoding}, cannot store all text. Create one with ENCODING 'UTF8'.`;
  throw new OnceoverError("data_unreadable", message);
}

export async function checkedVersion(connection: Connection): Promise<number> {
  const names = await connection.script<{ relname: string | null }>(
    "SELECT relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid WHERE nspname = 'onceover'",
  );
  // Asked for only if it is missing, so that an administrator can make it for a role that may not.
  if (names.length === 0) await connection.script("CREATE SCHEMA onceover");
  if (names.every(({ relname }) => relname === null)) {
    await connection.script("CREATE TABLE format (version integer NOT NULL); INSERT INTO format VALUES (0)");
    return 0;
  }
  const isOurs = names.some(({ relname }) => relname === "format");
  const [format] = isOurs ? await connection.script<{ version: number }>("SELECT version FROM format") : [];
  if (!format) {
    const message = `The schema "onceover" in this database has another program's tables. Choose another database.`;
    throw new OnceoverError("data_unreadable", message);
  }
  if (format.version > MIGRATIONS.length) {
    const formats = `format ${format.version}; this build reads up to ${MIGRATIONS.length}`;
    throw new OnceoverError(
      "data_unreadable",
      `The database is from a newer Onceover (${formats}). Upgrade to open it.`,
    );
  }
  return format.version;
}
