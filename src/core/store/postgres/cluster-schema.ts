// The tables and functions by which nodes share a database. None of them has a row that every commit writes.

import { CHAIN_START } from "../../model/chain.js";

/** The keys of advisory locks. A footprint's keys are larger than all of these. */
export const LOCKS = { everything: 0x4f4e4346, tidying: 0x4f4e4347, firstSealer: 0x4f4e4400, sealers: 64 };

/** The other nodes' notices that a snapshot does not show. The two halves let each use the index. */
export const unheardSql = (me: string, heard: string) => `(
  SELECT * FROM notices WHERE xid >= pg_snapshot_xmax(${heard}) AND node <> ${me} UNION ALL
  SELECT * FROM notices WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(${heard}))) AND node <> ${me}) AS unheard`;

/** It changes when a dump is restored, which makes new tables, or at least writes this row in a new transaction. */
export const ORIGIN = "SELECT tableoid || ' ' || xmin AS origin FROM format";

export const LIVE_NODES = "SELECT id::text FROM nodes WHERE expires_at > clock_timestamp()";

/** The tables that are sealed, with their columns. */
const SEQUENCES = { feed: "workspace_id, entries, position", chain: "workspace_id, entries, position, hash" };
type Sequence = keyof typeof SEQUENCES;

/**
 * Gives unsealed rows the positions, and the hashes, that follow those in `table`. With one `workspace` the end is
 * looked up once, where for each row the search would pass all that were just inserted.
 */
function numbered(table: Sequence, from: string, workspace = `${from}.workspace_id`): string {
  const last = (column: string) =>
    `(SELECT ${column} FROM ${table} WHERE workspace_id = ${workspace} ORDER BY position DESC LIMIT 1)`;
  const hash = table === "chain" ? `, chained(${last("hash")}, lines) OVER earlier` : "";
  return `SELECT workspace_id, entries, sum(count) OVER earlier + coalesce(${last("position")}, 0)${hash}
    FROM ${from} WINDOW earlier AS (PARTITION BY workspace_id ORDER BY place)`;
}

const eachSequence = <Made>(make: (table: Sequence, columns: string) => Made) =>
  Object.entries(SEQUENCES).map(([table, columns]) => make(table as Sequence, columns));

/** The tables that are whole only with what commits have left for later, and the query that gives each one whole. */
export const WHOLE_TABLES: Record<string, string> = Object.fromEntries([
  ["counters", "SELECT * FROM counter_sums WHERE value <> 0"],
  ...eachSequence((table, columns) => [
    table,
    `SELECT ${columns} FROM ${table} UNION ALL ${numbered(table, `unsealed_${table}`)}`,
  ]),
]);

export const UNSEALED = "(SELECT workspace_id FROM unsealed_feed UNION ALL SELECT workspace_id FROM unsealed_chain)";

const SEAL_EACH = eachSequence(
  (table, columns) => `
    WITH sealed AS (DELETE FROM unsealed_${table} WHERE workspace_id = workspace RETURNING *)
    INSERT INTO ${table} (${columns}) ${numbered(table, "sealed", "workspace")};`,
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

  -- Rows of the feed and of the chain that have no positions yet.
  CREATE TABLE unsealed_feed (
    workspace_id key, place bigint GENERATED ALWAYS AS IDENTITY, count bigint NOT NULL, entries bytea NOT NULL,
    PRIMARY KEY (workspace_id, place)
  );
  CREATE TABLE unsealed_chain (LIKE unsealed_feed INCLUDING ALL, lines text NOT NULL);

  -- Adds lines to a chain, as nextHash does in core/model/chain.ts. The first row goes on from the chain's stored end.
  CREATE FUNCTION add_lines(so_far bytea, stored_end bytea, lines text) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
  DECLARE line text; latest bytea := coalesce(so_far, stored_end, decode('${CHAIN_START.hash}', 'hex'));
  BEGIN
    FOREACH line IN ARRAY string_to_array(lines, E'\\n') LOOP
      latest := sha256(convert_to(encode(latest, 'hex') || ' ' || line, 'UTF8'));
    END LOOP;
    RETURN latest;
  END $$;
  CREATE AGGREGATE chained(bytea, text) (SFUNC = add_lines, STYPE = bytea);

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
