const SYNCHRONOUS = ["OFF", "NORMAL", "FULL", "EXTRA"];

/** Asks the connection in use, because `synchronous` is not stored in the file. */
export function durabilityOf(connection, schema) {
  const read = (name) => connection.prepare(`PRAGMA ${schema}.${name}`).get()[name];
  const { version } = connection.prepare("SELECT sqlite_version() AS version").get();
  return `SQLite ${version}, journal_mode=${read("journal_mode")}, synchronous=${SYNCHRONOUS[read("synchronous")]}`;
}
