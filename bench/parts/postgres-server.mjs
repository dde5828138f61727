import { createJiti } from "jiti";
import pg from "pg";

/** Gives `work` a server of its own, and removes it afterwards. */
export async function withPostgres(settings, work) {
  // It imports TypeScript, which Node 20 cannot.
  const { startPostgres } = await createJiti(import.meta.url).import("../../test/support/postgres-server.mjs");
  const server = await startPostgres(settings);
  const client = new pg.Client(server.url);
  let databases = 0;
  async function newDatabase() {
    const name = `bench_${++databases}`;
    await client.query(`CREATE DATABASE ${name}`);
    return new URL(name, server.url).href;
  }
  const show = async (name) => `${name}=${(await client.query(`SHOW ${name}`)).rows[0][name]}`;
  try {
    await client.connect();
    return await work({ newDatabase, show });
  } finally {
    await client.end();
    await server.remove();
  }
}
