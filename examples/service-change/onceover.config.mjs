import { appendFileSync, cpSync, existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { defineConfig, defineTool, ToolError } from "onceover";
import { z } from "zod";

// The service is a copy, so that the example can be run again. Two of its customers share an address.
const service = resolve("service-copy");
function withDatabase(work) {
  const db = new DatabaseSync(join(service, "billing.db"));
  try {
    return work(db);
  } finally {
    db.close();
  }
}
if (!existsSync(service)) {
  cpSync(new URL("./service", import.meta.url), service, { recursive: true });
  withDatabase((db) =>
    db.exec(`
      CREATE TABLE customers (username TEXT, email TEXT);
      INSERT INTO customers VALUES ('ada', 'ada@example.com'), ('ada2', 'ada@example.com');
      PRAGMA user_version = 6;`),
  );
}

const migrate = defineTool({
  name: "migrate",
  description: "Run SQL on the service's database, in one transaction.",
  input_schema: z.strictObject({ sql: z.string() }),
  preview: () => "Migrate the database",
  execute: ({ sql }) =>
    withDatabase((db) => {
      const schema = db.prepare("PRAGMA user_version").get().user_version + 1;
      try {
        db.exec(`BEGIN; ${sql}; PRAGMA user_version = ${schema}; COMMIT`);
      } catch (error) {
        // Closing the database rolls the transaction back, and a ToolError says that nothing changed.
        throw new ToolError(`The migration was rolled back: ${error.message}`);
      }
      return { schema };
    }),
});

const restart = defineTool({
  name: "restart",
  description: "Restart the service.",
  input_schema: z.strictObject({ note: z.string() }),
  preview: () => "Restart the service",
  // Stands in for your process manager.
  execute: ({ note }) => appendFileSync(join(service, "restarts.log"), `${note}\n`),
});

const filesystemServer = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"));

export default defineConfig({
  mcp_servers: { files: { command: process.execPath, args: [filesystemServer, service] } },
  tools: [migrate, restart],
});
