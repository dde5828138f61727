// Who is compared. `module` names a file in sides/.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createJiti } from "jiti";
import pg from "pg";

export const ONCEOVER = { name: "Onceover", module: "onceover" };
export const LANGGRAPH = { name: "LangGraph JS", module: "langgraph" };
export const LANGGRAPH_DELTAS = { ...LANGGRAPH, name: "LangGraph JS, delta channel", savesDeltas: true };
export const LANGGRAPH_GUARD = { name: "LangGraph JS with the guard", module: "langgraph-guard" };
export const MASTRA = { name: "Mastra workflow", module: "mastra" };
export const MASTRA_AGENT = { name: "Mastra agent", module: "mastra-agent" };
export const DBOS = { name: "DBOS", module: "dbos" };
export const AI_SDK = { name: "Floor: AI SDK in memory", module: "ai-sdk" };
export const BARE_COMMITS = { name: "Floor: bare commits", module: "bare-commits" };

export const SYSTEMS = [ONCEOVER, LANGGRAPH, MASTRA, DBOS];

const support = (file) => createJiti(import.meta.url).import(`../test/support/${file}`);

async function startPostgresIfInstalled() {
  if ((await support("programs.ts")).findProgram("initdb"))
    return (await support("postgres-server.mjs")).startPostgres();
  console.error("DBOS is left out, because PostgreSQL is not installed.");
}

async function newDatabase(server, name) {
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return new URL(name, server.url).href;
}

/** Calls `use` with each side as `{ name, options }`, where the options name a new folder or database. */
export async function withStores(sides, parent, use) {
  const needsPostgres = ({ module }) => module === DBOS.module;
  const server = sides.some(needsPostgres) ? await startPostgresIfInstalled() : undefined;
  try {
    const placed = [];
    for (const { name, ...options } of sides.filter((side) => server || !needsPostgres(side))) {
      options.folder = mkdtempSync(join(parent, `${options.module}-`));
      if (needsPostgres(options)) options.url = await newDatabase(server, `side_${placed.length}`);
      placed.push({ name, options });
    }
    return await use(placed);
  } finally {
    await server?.remove();
  }
}

export const sideLike = ({ name }, sides) => sides.find((side) => side.name === name);
