// Multiplies, in SQL, the rows that real runs left. A copy differs from its seed only in its ids and its times, so it
// is made by replacing bytes. Of the tables, this knows only which columns number rows.
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import pg from "pg";

// The first four bytes of a packed id count units of 36^3 ms, and those of a packed time count units of 2^16 ms.
const [ID_UNIT_MS, TIME_UNIT_MS] = [36 ** 3, 2 ** 16];
const TIME_TAG = "e7";
/** About 13 hours. Both units begin with each slot, so all that is made in its first `SEED_MS` shares those bytes. */
export const SLOT_MS = 3 ** 6 * TIME_UNIT_MS;
export const SEED_MS = ID_UNIT_MS;

/** What the ids of a slot have after their prefix. */
export const stampOf = (slot) => `_${((slot * SLOT_MS) / ID_UNIT_MS).toString(36).padStart(6, "0")}`;

const hexOf = (number) => number.toString(16).padStart(8, "0");
const marksOf = (slot) => ({
  as_id: hexOf((slot * SLOT_MS) / ID_UNIT_MS),
  as_time: TIME_TAG + hexOf((slot * SLOT_MS) / TIME_UNIT_MS),
  as_text: Buffer.from(stampOf(slot)).toString("hex"),
});

/** The column by whose id a row belongs to a group. Other tables stay as they are: retention trims the feed anyway. */
const KEYS = {
  runs: "id",
  actions: "id",
  approvals: "id",
  threads: "id",
  audit: "id",
  facts: "run_id",
  blobs: "run_id",
};

/** The SQL for a column of the copy that `slots` describes. It replaces only what some row of `seed` has. */
async function copyOf(db, { name, type }, slot) {
  if (name === "id_ms") return `id_ms + CAST(slots.number - ${slot} AS bigint) * ${SLOT_MS}`;
  const form = db.forms[type];
  let value = name;
  for (const [mark, hex] of Object.entries(form ? marksOf(slot) : {})) {
    if (form.only && form.only !== mark) continue;
    const found = await db.all(`SELECT 1 FROM seed WHERE ${form.find}(${name}, ${form.literal(hex)}) > 0 LIMIT 1`);
    if (found.length > 0) value = `replace(${value}, ${form.literal(hex)}, slots.${form.column ?? mark})`;
  }
  return value === name && !form?.isEncoded ? name : form.finish(value, name);
}

async function multiply(db, table, groups) {
  const columns = await db.all(db.columnsOf(table));
  const indexes = await db.all(db.indexesOf(table));
  const ofSeed = columns.map(({ name, type }) =>
    db.forms[type]?.isEncoded ? `encode(${name}, 'hex') AS ${name}` : name,
  );
  await db.all(`CREATE TEMP TABLE original AS SELECT * FROM ${table}`);
  for (const { undo } of indexes) await db.all(undo);
  await db.all(`${db.empty} ${table}`);
  for (const { slot, first, copies } of groups) {
    await db.all(`CREATE TEMP TABLE seed AS SELECT ${ofSeed} FROM original WHERE ${db.isOf(KEYS[table], slot)}`);
    const values = [];
    for (const column of columns) values.push(await copyOf(db, column, slot));
    // Oldest first, as real rows lie.
    const select = `INSERT INTO ${table} SELECT ${values} FROM slots CROSS JOIN seed WHERE slots.number =`;
    for (let copy = 0; copy < copies; copy++) await db.all(`${select} ${first + copy}`);
    await db.all("DROP TABLE seed");
  }
  await db.all("DROP TABLE original");
  for (const { make } of indexes) await db.all(make);
}

/** Each copy adds to the counters what its seed did. Spending counts in the copy's own month. */
async function addToCounters(db, groups) {
  const monthOf = (slot) => new Date(slot * SLOT_MS).toISOString().slice(0, 7);
  const sums = new Map();
  const add = (name, value) => sums.set(name, (sums.get(name) ?? 0) + value);
  for (const { slot, first, copies, counted } of groups) {
    for (const [name, value] of Object.entries(counted)) {
      add(name, -value);
      for (let copy = 0; copy < copies; copy++) add(name.replace(monthOf(slot), monthOf(first + copy)), value);
    }
  }
  for (const [name, value] of sums) {
    await db.all(`INSERT INTO counters SELECT (SELECT workspace_id FROM runs LIMIT 1), '${name}', ${value} WHERE true
      ON CONFLICT (workspace_id, name) DO UPDATE SET value = counters.value + excluded.value`);
  }
}

/**
 * `groups` are oldest first. Each was made in `slot`, added `counted` to the counters, and is to fill `copies` slots
 * from `first`. Gives the number of runs of each status, and of facts.
 */
async function multiplyAll(db, groups) {
  await db.all("BEGIN");
  const slots = groups.flatMap(({ first, copies }) => Array.from({ length: copies }, (_, copy) => first + copy));
  const rowOf = (slot) => `(${slot}, '${stampOf(slot)}', ${Object.values(marksOf(slot)).map(db.mark)})`;
  await db.all(`CREATE TEMP TABLE slots AS
    WITH given(number, stamp, as_id, as_time, as_text) AS (VALUES ${slots.map(rowOf)}) SELECT * FROM given`);
  await db.all("CREATE UNIQUE INDEX slots_by_number ON slots (number)");
  for (const table in KEYS) await multiply(db, table, groups);
  await addToCounters(db, groups);
  await db.all("COMMIT");
  const counts = await db.all("SELECT status, count(*) AS n FROM runs GROUP BY status");
  const [{ facts }] = await db.all(
    "SELECT sum(last) AS facts FROM (SELECT max(seq) AS last FROM facts GROUP BY run_id) AS journals",
  );
  return { runs: Object.fromEntries(counts.map(({ status, n }) => [status, Number(n)])), facts: Number(facts) };
}

const isPostgres = (data) => data.startsWith("postgres");

function openSqlite(data) {
  const file = new DatabaseSync(join(data, "onceover.db"));
  // In WAL mode every page would be written twice. The store turns it on again.
  file.exec("PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -500000; PRAGMA temp_store = MEMORY");
  const literal = (hex) => `x'${hex}'`;
  // `replace` works on bytes, but gives text.
  const finish = (value, name) => `iif(typeof(${name}) = 'blob', CAST(${value} AS BLOB), ${value})`;
  const bytes = { find: "instr", literal, finish };
  return {
    all: (sql) => file.prepare(sql).all(),
    close: () => file.close(),
    empty: "DELETE FROM",
    mark: literal,
    forms: { ANY: bytes, BLOB: bytes },
    isOf: (key, slot) => `substr(${key}, 2, 4) = ${literal(marksOf(slot).as_id)}`,
    columnsOf: (table) => `SELECT name, type FROM pragma_table_info('${table}')`,
    indexesOf: (table) => `SELECT 'DROP INDEX ' || name AS undo, sql AS make FROM sqlite_schema
      WHERE type = 'index' AND tbl_name = '${table}' AND sql IS NOT NULL`,
  };
}

async function openPostgres(data) {
  const options = "-c search_path=onceover -c jit=off -c maintenance_work_mem=512MB -c temp_buffers=64MB";
  const client = new pg.Client({ connectionString: data, options });
  await client.connect();
  const all = async (sql) => (await client.query(sql)).rows;
  const quoted = (text) => `'${text}'`;
  return {
    all,
    close: () => client.end(),
    // With `wal_level = minimal`, a table that was truncated in the transaction is filled with no log.
    empty: "TRUNCATE",
    mark: quoted,
    forms: {
      // PostgreSQL replaces only in text, so the seed has its bytes as hex.
      bytea: { find: "strpos", literal: quoted, isEncoded: true, finish: (value) => `decode(${value}, 'hex')` },
      text: {
        ...{ only: "as_text", column: "stamp", find: "strpos", finish: (value) => value },
        literal: (hex) => quoted(Buffer.from(hex, "hex")),
      },
    },
    isOf: (key, slot) => `substr(${key}, 4, 7) = '${stampOf(slot)}'`,
    columnsOf: (table) => `SELECT column_name AS name, data_type AS type FROM information_schema.columns
      WHERE table_schema = 'onceover' AND table_name = '${table}' ORDER BY ordinal_position`,
    indexesOf: (table) => `SELECT
        coalesce('ALTER TABLE ${table} DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexrelid::regclass) AS undo,
        coalesce('ALTER TABLE ${table} ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(pg_constraint.oid),
          pg_get_indexdef(indexrelid)) AS make
      FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid WHERE indrelid = '${table}'::regclass`,
  };
}

async function withDatabase(data, work) {
  const db = await (isPostgres(data) ? openPostgres : openSqlite)(data);
  try {
    return await work(db);
  } finally {
    await db.close();
  }
}

export const readCounters = (data) =>
  withDatabase(data, async (db) => {
    const rows = await db.all(`SELECT name, value FROM ${isPostgres(data) ? "counter_sums" : "counters"}`);
    return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
  });

export const fill = ({ data, groups }) =>
  withDatabase(data, async (db) => {
    // The latest audit entries may have no positions yet.
    if (isPostgres(data)) await db.all("SELECT seal('default')");
    const counts = await multiplyAll(db, groups);
    if (isPostgres(data)) await db.all("ANALYZE");
    return counts;
  });
