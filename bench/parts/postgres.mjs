import { createJiti } from "jiti";
import pg from "pg";
import { versionOf } from "../machine.mjs";
import { race, ratesTable, ratioCells } from "../race.mjs";
import { table } from "../report.mjs";

const SIDES = [
  { name: "Onceover", module: "onceover" },
  { name: "LangGraph JS", module: "langgraph", target: 5 },
  { name: "DBOS", module: "dbos", target: 3 },
];
const PEERS = ["@langchain/langgraph", "@langchain/langgraph-checkpoint-postgres", "@dbos-inc/dbos-sdk"];

export async function postgres({ quick }) {
  const rounds = quick ? 2 : 7;
  const loads = [{ concurrency: 64, seconds: quick ? 0.5 : 3 }];
  const { startPostgres } = await createJiti(import.meta.url).import("../../test/support/postgres-server.mjs");
  const server = await startPostgres();
  const client = new pg.Client(server.url);
  try {
    await client.connect();
    for (const { module } of SIDES) await client.query(`CREATE DATABASE ${module}`);
    const show = async (name) => `${name}=${(await client.query(`SHOW ${name}`)).rows[0][name]}`;
    const settings = [await show("server_version"), await show("fsync"), await show("synchronous_commit")];
    const given = SIDES.map((side) => ({
      ...side,
      options: { module: side.module, url: new URL(side.module, server.url).href },
    }));
    const [ours, ...peers] = await race(given, loads, rounds);
    return [
      "### PostgreSQL",
      `Cycles a second, on one node: the median of ${rounds} rounds (lowest–highest).`,
      ratesTable([ours, ...peers], loads),
      table(
        ["Onceover ÷", "Ratio", "By round", "Target", "Result"],
        peers.map(({ name, rates, target }) => [name, ...ratioCells(ours.rates[0], rates[0], target)]),
      ),
      `- PostgreSQL: ${settings.join(", ")}\n- Peers: ${PEERS.map((name) => `${name} ${versionOf(`node_modules/${name}`)}`).join(", ")}`,
    ].join("\n\n");
  } finally {
    await client.end();
    await server.remove();
  }
}
