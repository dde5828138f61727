// The tables and functions by which nodes share a database. None of them has a row that every commit writes.

/** The keys of advisory locks. A footprint's keys are larger than all of these. */
export const LOCKS = { everything: 0x4f4e4346, tidying: 0x4f4e4347, firstSealer: 0x4f4e4400, sealers: 64 };

/** The other nodes' notices that a snapshot does not show. The two halves let each use the index. */
export const unheardSql = (me: string, heard: string) => `(
  SELECT * FROM notices WHERE xid >= pg_snapshot_xmax(${heard}) AND node <> ${me} UNION ALL
  SELECT * FROM notices WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(${heard}))) AND node <> ${me}) AS unheard`;

/** It changes when a dump is restored, which makes new tables, or at least writes this row in a new transaction. */
export const ORIGIN = "SELECT tableoid || ' ' || xmin AS origin FROM format";

export const LIVE_NODES = "SELECT id::text FROM nodes WHERE expires_at > clock_timestamp()";

const AUDIT_COLUMNS = "workspace_id, id, id_ms, skew_ms, member_id, operation, target, record";

/**
 * Gives unsealed rows the positions that follow those in `table`. Each takes `count` of them, and has the last. With one
 * `workspace` the end is looked up once, where for each row the search would pass all that were just inserted.
 */
const numbered = (table: string, columns: string, count: string, from: string, workspace = `${from}.workspace_id`) => `
  SELECT ${columns}, sum(${count}) OVER (PARTITION BY workspace_id ORDER BY place)
    + coalesce((SELECT max(position) FROM ${table} WHERE workspace_id = ${workspace}), 0) FROM ${from}`;

const SEQUENCES = [
  { table: "feed", columns: "workspace_id, entries", count: "count" },
  { table: "audit", columns: AUDIT_COLUMNS, count: "1" },
];

/** The tables that are whole only with what commits have left for later, and the query that gives each one whole. */
export const WHOLE_TABLES: Record<string, string> = Object.fromEntries([
  ["counters", "SELECT * FROM counter_sums WHERE value <> 0"],
  ...SEQUENCES.map(({ table, columns, count }) => [
    table,
    `SELECT ${columns}, position FROM ${table} UNION ALL ${numbered(table, columns, count, `unsealed_${table}`)}`,
  ]),
]);

export const UNSEALED = "(SELECT workspace_id FROM unsealed_feed UNION ALL SELECT workspace_id FROM unsealed_audit)";

const SEAL_EACH = SEQUENCES.map(
  ({ table, columns, count }) => `
    WITH sealed AS (DELETE FROM unsealed_${table} WHERE workspace_id = workspace RETURNING *)
    INSERT INTO ${table} (${columns}, position) ${numbered(table, columns, count, "sealed", "workspace")};`,
);

export const CLUSTER_SCHEMA = `
  DROP TABLE head, notices;

  -- The node has heard of every commit that this snapshot shows.
  ALTER TABLE nodes ADD heard pg_snapshot;

  -- What each commit changed, until every node has heard. The head has only ids, and each body is about one tree.
  CREATE UNLOGGED TABLE notices (
    xid xid8 PRIMARY KEY DEFAULT pg_current_xact_id(), node key NOT NULL,
    published bigint[] NOT NULL, head text NOT NULL, bodies text[] NOT NULL
  );
  ALTER TABLE notices ALTER published SET STORAGE EXTERNAL, ALTER head SET STORAGE EXTERNAL,
    ALTER bodies SET STORAGE EXTERNAL;

  -- Each connection numbers its commits. A database that lacks a number which a node has seen has lost commits.
  CREATE TABLE receipts (session key, seq bigint, at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (session, seq));

  -- Rows of the feed and of the audit log that have no positions yet.
  CREATE TABLE unsealed_feed (
    workspace_id key, place bigint GENERATED ALWAYS AS IDENTITY, count bigint NOT NULL, entries bytea NOT NULL,
    PRIMARY KEY (workspace_id, place)
  );
  CREATE TABLE unsealed_audit (LIKE audit, place bigint GENERATED ALWAYS AS IDENTITY, PRIMARY KEY (workspace_id, place));
  ALTER TABLE unsealed_audit DROP position;

  -- What commits have added to the counters, until a node folds it into them. A null removes its counter.
  CREATE TABLE counter_deltas (
    workspace_id key, name key, place bigint GENERATED ALWAYS AS IDENTITY, value float8,
    PRIMARY KEY (workspace_id, name, place)
  );
  CREATE VIEW counter_sums AS
    SELECT workspace_id, name, CASE WHEN count(value) = count(*) THEN sum(value) ELSE 0 END AS value
    FROM (SELECT workspace_id, name, value FROM counters UNION ALL SELECT workspace_id, name, value FROM counter_deltas)
      AS terms GROUP BY workspace_id, name;

  -- Takes the locks in the order given, the negative ones shared. It then reads in one snapshot, which is newer than
  -- the locks because the function is volatile. With no keys to check, any unheard commit overtakes.
  CREATE FUNCTION hear(me text, heard_before pg_snapshot, locks bigint[], checked bigint[],
    OUT snapshot text, OUT origin text, OUT is_member boolean, OUT has_peers boolean, OUT live text[],
    OUT workers text[], OUT is_overtaken boolean, OUT heads text) LANGUAGE plpgsql AS $$
  DECLARE one bigint;
  BEGIN
    FOREACH one IN ARRAY locks LOOP
      IF one < 0 THEN PERFORM pg_advisory_xact_lock_shared(-one); ELSE PERFORM pg_advisory_xact_lock(one); END IF;
    END LOOP;
    SELECT pg_current_snapshot(), (${ORIGIN}),
      EXISTS (SELECT FROM nodes WHERE id = me), EXISTS (SELECT FROM nodes WHERE id <> me),
      ARRAY(${LIVE_NODES}), ARRAY(${LIVE_NODES} AND takes_work ORDER BY id),
      coalesce(bool_or(checked IS NULL OR published && checked), false), string_agg(xid || ' ' || head, E'\\n' ORDER BY xid)
    INTO snapshot, origin, is_member, has_peers, live, workers, is_overtaken, heads
    FROM ${unheardSql("me", "heard_before")};
  END $$;

  -- Gives the next positions to what has been committed. A commit that lands later gets later ones, however early it
  -- began, so a reader's cursor skips nothing.
  CREATE FUNCTION seal(workspace text) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    IF NOT EXISTS (SELECT FROM ${UNSEALED} AS unsealed WHERE workspace_id = workspace) THEN RETURN; END IF;
    PERFORM pg_advisory_xact_lock(${LOCKS.firstSealer} + (hashtext(workspace) & ${LOCKS.sealers - 1}));
    ${SEAL_EACH.join("")}
  END $$;
`;
