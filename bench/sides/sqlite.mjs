// What a side's live SQLite connection says of itself.
const SYNCHRONOUS = ["OFF", "NORMAL", "FULL", "EXTRA"];

const pragma = (connection, schema, name) => connection.prepare(`PRAGMA ${schema}.${name}`).get()[name];

/** Asks the connection in use, because `synchronous` is not stored in the file. */
export function durabilityOf(connection, schema) {
  const { version } = connection.prepare("SELECT sqlite_version() AS version").get();
  const [mode, level] = ["journal_mode", "synchronous"].map((name) => pragma(connection, schema, name));
  return `SQLite ${version}, journal_mode=${mode}, synchronous=${SYNCHRONOUS[level]}`;
}

/** The pages in use, whether they are in the file yet or still in its log. */
export function bytesOf(connection, schema) {
  const [all, free, size] = ["page_count", "freelist_count", "page_size"].map((name) =>
    pragma(connection, schema, name),
  );
  return (all - free) * size;
}
