import { randomUUID } from "node:crypto";
import pg from "pg";
import { inject } from "vitest";
import { whenDone } from "./after-file.js";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl?: string;
  }
}

const shared = inject("postgresUrl");

export const hasPostgres = shared !== undefined;

/** Runs SQL on a connection of its own, and gives the rows of its last statement. */
export async function sql(url: string | undefined, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return [await client.query(text, values).finally(() => client.end())].flat().at(-1)?.rows ?? [];
}

/** The URL of a new database on the shared server. It is dropped when the test ends. */
export async function emptyDatabase(options = "") {
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  await sql(shared, `CREATE DATABASE ${name} ${options}`);
  whenDone(() => sql(shared, `DROP DATABASE ${name} WITH (FORCE)`));
  return new URL(name, shared).href;
}
