// Connections to PostgreSQL: their settings, prepared statements, errors and array parameters.
import pg from "pg";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import type { SqlValue } from "../sql/tables.js";
import { Refusal } from "../store.js";
import { waysTo } from "./tls.js";

/** Each statement is prepared once for each connection. It rejects with `store_unavailable` or a `Refusal`. */
export type Query = <Row>(sql: string, ...values: unknown[]) => Promise<Row[]>;

export interface Connection {
  query: Query;
  /** A query with a short timeout, which finds a dead connection sooner. The statement must wait for no lock. */
  brief: Query;
  /** Runs several statements with no parameters in one round trip, and returns the rows of the last. */
  script<Row>(sql: string): Promise<Row[]>;
  briefScript(sql: string): Promise<unknown>;
  close(): Promise<void>;
}

interface Listeners {
  onNotification?(text: string): void;
  onLost?(): void;
}

/** How long a node may stall inside a transaction. */
export const STALL_MS = 3000;
const CONNECT_MS = 5000;
/** How long to wait for an answer, since a connection may be cut with no error. */
const ANSWER_MS = 20_000;
export const BRIEF_ANSWER_MS = 5000;
const READ_CONNECTIONS = 6;

// A prepared statement keeps one plan, so these settings make the planner use an index even while a table is small.
// Bitmap scans are off because they never mark the index entries of dead rows: each search for due runs would visit
// every run since the last vacuum. Starting parallel workers takes longer than any page does.
const SESSION = `
  SET search_path = onceover; SET jit = off; SET plan_cache_mode = force_generic_plan;
  SET max_parallel_workers_per_gather = 0;
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
  SET statement_timeout = ${ANSWER_MS}; SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = ${STALL_MS}; SET tcp_user_timeout = ${STALL_MS};
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

// The parsers are not set globally, because the app that embeds Onceover may use the same copy of the driver.
const types = new pg.TypeOverrides();
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);

const SETTINGS: pg.ClientConfig = {
  fallback_application_name: "onceover",
  types,
  connectionTimeoutMillis: CONNECT_MS,
  query_timeout: ANSWER_MS,
  keepAlive: true,
};

/** For each URL, whether its latest connection used TLS. A pool makes only one try, so it goes the same way. */
const usedTls = new Map<string, boolean>();
const keepsSessions = new Set<string>();

const NO_TLS = "The server does not support SSL connections";

async function openClient(url: string): Promise<pg.Client> {
  const causes = new Set<string>();
  for (const way of waysTo(url)) {
    // A lost connection also fails its query. Without a listener it would end the process.
    const client = new pg.Client({ ...SETTINGS, ...way }).on("error", () => {});
    try {
      await client.connect();
      usedTls.set(url, way.ssl !== false);
      return client;
    } catch (error) {
      void client.end();
      causes.delete(NO_TLS);
      const cause = messageOf(error);
      causes.add(way.ssl && /certificate/.test(cause) ? `${cause}; see sslmode and sslrootcert` : cause);
      const isUnreached = ["connect", "getaddrinfo"].includes(Object(error).syscall) || cause === "timeout expired";
      if (isUnreached) break;
    }
  }
  throw unavailable([...causes].join(", and then "));
}

/**
 * A pooler gives its clients process ids of its own. If it also lends out server connections by the transaction, one
 * client meets two of them, or two clients meet the same. This comes before any SET, which its other clients would get.
 */
async function refuseSharedSessions(url: string, client: pg.Client): Promise<void> {
  const pidOf = async (one: pg.Client) =>
    (await scriptOf(one, BRIEF_ANSWER_MS)<{ pid: number }>("SELECT pg_backend_pid() AS pid"))[0]?.pid;
  const own = await pidOf(client);
  if (own === Object(client).processID) return;
  const other = await openClient(url);
  try {
    for (let round = 0; round < 5; round++) {
      if ((await pidOf(client)) === own && (await pidOf(other)) !== own) continue;
      throw new OnceoverError(
        "data_unreadable",
        "Cannot open the data: the URL leads to a pooler in transaction mode, such as PgBouncer, and Onceover needs " +
          "LISTEN and locks that last for a session. Connect to PostgreSQL directly, or set pool_mode = session.",
      );
    }
  } finally {
    await other.end();
  }
}

export async function connect(url: string, { onNotification, onLost }: Listeners = {}): Promise<Connection> {
  const client = await openClient(url);
  client.on("error", () => onLost?.()).on("notification", ({ payload = "" }) => onNotification?.(payload));
  const connection: Connection = {
    query: oneAtATime(queryOf(client)),
    brief: queryOf(client, BRIEF_ANSWER_MS),
    script: scriptOf(client),
    briefScript: scriptOf(client, BRIEF_ANSWER_MS),
    close: () => client.end(),
  };
  try {
    if (!keepsSessions.has(url)) await refuseSharedSessions(url, client);
    keepsSessions.add(url);
    await connection.script(SESSION);
    return connection;
  } catch (error) {
    void connection.close();
    throw error;
  }
}

/** The driver takes one query at a time on a connection. */
function oneAtATime(query: Query): Query {
  let last: Promise<unknown> = Promise.resolve();
  return <Row>(sql: string, ...values: unknown[]) => {
    const rows = last.then(() => query<Row>(sql, ...values));
    last = rows.catch(() => {});
    return rows;
  };
}

interface Pool extends Pick<Connection, "query" | "script" | "close"> {
  /** Runs a statement, and rolls it back. */
  rehearse(sql: string, ...values: unknown[]): Promise<void>;
}

export function openPool(url: string): Pool {
  const onConnect = async (client: pg.ClientBase) => void (await client.query(SESSION));
  class Client extends pg.Client {
    constructor() {
      const ways = waysTo(url);
      super({ ...SETTINGS, ...(ways.find(({ ssl }) => Boolean(ssl) === usedTls.get(url)) ?? ways[0]) });
    }
  }
  const pool = new pg.Pool({ ...SETTINGS, Client, max: READ_CONNECTIONS, onConnect });
  // The pool has already dropped the idle connection that failed.
  pool.on("error", () => {});
  async function rehearse(sql: string, ...values: unknown[]): Promise<void> {
    const client = await pool.connect();
    // A lost connection also fails its query. Without a listener it would end the process.
    const ignore = () => {};
    const query = queryOf(client.on("error", ignore), BRIEF_ANSWER_MS);
    try {
      await query("BEGIN");
      await query(sql, ...values);
      await query("ROLLBACK");
      client.off("error", ignore).release();
    } catch (error) {
      client.release(true);
      throw error;
    }
  }
  return { query: queryOf(pool), script: scriptOf(pool), rehearse, close: () => pool.end() };
}

const statementNames = new Map<string, string>();

function queryOf(client: pg.ClientBase | pg.Pool, query_timeout = ANSWER_MS): Query {
  return async (text, ...values) => {
    if (!statementNames.has(text)) statementNames.set(text, `onceover_${statementNames.size}`);
    const statement = { name: statementNames.get(text), text, values, query_timeout };
    return (await client.query(statement).catch(failed)).rows;
  };
}

function scriptOf(client: pg.ClientBase | pg.Pool, query_timeout = ANSWER_MS): Connection["script"] {
  return async (text) => {
    const script = { text, query_timeout };
    return [await client.query(script).catch(unanswered)].flat().at(-1)?.rows ?? [];
  };
}

/** Text as it is written in a script. */
export const literal = pg.escapeLiteral;

/** PostgreSQL has undone the transaction, to let another go on. */
export class Deadlock extends OnceoverError {
  constructor() {
    super("store_unavailable", "The database did not answer (two transactions waited for each other).");
  }
}

const DEADLOCK = "40P01";
// The classes of SQLSTATE for a bad value, a broken constraint, and something too large.
const REFUSED = /^(22|23|54)/;

function failed(error: unknown): never {
  if (error instanceof pg.DatabaseError && REFUSED.test(error.code ?? "")) throw new Refusal(error);
  if (error instanceof pg.DatabaseError && error.code === DEADLOCK) throw new Deadlock();
  return unanswered(error);
}

function unanswered(error: unknown): never {
  throw unavailable(messageOf(error));
}

export const unavailable = (why: string) =>
  new OnceoverError("store_unavailable", `The database did not answer (${why}).`);

const TYPE_IDS = { text: 25, bytea: 17 };
const HEADER_BYTES = 20;
const LENGTH_BYTES = 4;
const NULL_LENGTH = -1;

/**
 * A `text[]` or `bytea[]` parameter in PostgreSQL's binary form. In the text form, the driver would escape every value,
 * and the server would take each escape out again.
 */
export function binaryArray(values: readonly SqlValue[], type: keyof typeof TYPE_IDS = "text"): Buffer {
  const items = values.map((value) => (typeof value === "number" ? String(value) : value));
  const size = items.reduce((sum, item) => sum + LENGTH_BYTES + Buffer.byteLength(item ?? ""), HEADER_BYTES);
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  // Dimensions, whether it may have a null, the type, the length, and the first subscript.
  for (const field of [1, 1, TYPE_IDS[type], items.length, 1]) at = bytes.writeInt32BE(field, at);
  for (const item of items) {
    if (item instanceof Uint8Array) bytes.set(item, at + LENGTH_BYTES);
    const length = typeof item === "string" ? bytes.write(item, at + LENGTH_BYTES) : (item?.length ?? 0);
    at = bytes.writeInt32BE(item === null ? NULL_LENGTH : length, at) + length;
  }
  return bytes;
}

export const numberArray = (values: readonly SqlValue[]) => `{${values.map((value) => value ?? "NULL").join()}}`;
