import { execFile, spawn } from "node:child_process";
import { chmodSync, chownSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/core/store/postgres/connection.js";
import { callTool } from "../../src/sdk/testing.js";
import { whenDone } from "../support/after-file.js";
import { counting, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { freePort, ordinaryUser, startPostgres } from "../support/postgres-server.mjs";
import { findProgram } from "../support/programs.js";
import { tempFolder } from "../support/temp.js";

const run = promisify(execFile);
const IS_TLS = "SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END AS way FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

function openFolder() {
  const folder = tempFolder();
  chmodSync(folder, 0o755);
  return (name) => join(folder, name);
}

async function approveOneCall(file) {
  const [refund, calls] = counting("refund");
  const onceover = await startOnceover(desk([refund], [callTool("refund"), "Done."]), { file });
  expect(await onceover.decide(await onceover.ask())).toMatchObject({ status: "done" });
  expect(calls).toHaveLength(1);
  await onceover.close();
}

/** Its certificate is for localhost, from a private CA. Each user may connect only in the way that its name says. */
async function serverWithTls() {
  const at = openFolder();
  const make = (name, subject, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", at(`${name}.key`)];
    return run("openssl", ["req", "-x509", ...key, "-out", at(`${name}.crt`), "-subj", `/CN=${subject}`, ...more]);
  };
  await Promise.all([make("ca", "A private CA"), make("other", "Another CA")]);
  const signed = ["-CA", at("ca.crt"), "-CAkey", at("ca.key")];
  await Promise.all([make("server", "localhost", ...signed), make("client", "by_cert", ...signed)]);
  const { uid, gid } = ordinaryUser();
  if (uid) chownSync(at("server.key"), uid, gid);
  const rules = ["hostssl all by_tls all trust", "hostnossl all by_plain all trust", "hostssl all by_cert all cert"];
  writeFileSync(at("hba.conf"), [...rules, "host all onceover all trust", ""].join("\n"));
  const files = { ssl_cert_file: at("server.crt"), ssl_key_file: at("server.key"), ssl_ca_file: at("ca.crt") };
  const server = await startPostgres({ fsync: "off", ssl: "on", hba_file: at("hba.conf"), ...files });
  whenDone(server.remove);
  await sql(server.url, ["by_tls", "by_plain", "by_cert"].map((name) => `CREATE USER ${name} SUPERUSER;`).join(""));
  return { at, urlOf: (who, query = "") => `postgres://${who}:${new URL(server.url).port}/postgres?${query}` };
}

test.skipIf(!hasPostgres || !findProgram("openssl"))("each sslmode connects when and as psql does", async () => {
  const { at, urlOf } = await serverWithTls();
  const psql = join(dirname(realpathSync(findProgram("initdb"))), "psql");
  async function compare(url, variables = {}) {
    const env = { HOME: at("nowhere"), ...variables };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const theirs = await run(psql, [url, "-XAtc", IS_TLS], { env }).then(
      ({ stdout }) => stdout.trim(),
      () => "refused",
    );
    const ours = await connect(url).then(
      async (connection) => (await connection.script(IS_TLS).finally(connection.close))[0].way,
      () => "refused",
    );
    vi.unstubAllEnvs();
    expect(ours, `${url} ${JSON.stringify(variables)}`).toBe(theirs);
    return ours;
  }
  const [named, withoutTls] = ["onceover@localhost", await emptyDatabase()];
  const ca = `sslrootcert=${at("ca.crt")}`;
  for (const mode of ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "required"]) {
    await compare(urlOf(named, `sslmode=${mode}`));
    await compare(urlOf(named, `sslmode=${mode}&sslrootcert=${at("other.crt")}`));
    for (const who of ["by_tls@localhost", "by_plain@localhost", "onceover@127.0.0.1"]) {
      await compare(urlOf(who, `sslmode=${mode}&${ca}`));
    }
    await compare(`${withoutTls}?sslmode=${mode}`);
  }
  mkdirSync(at(".postgresql"));
  writeFileSync(at(".postgresql/root.crt"), readFileSync(at("other.crt")));
  expect([
    await compare(urlOf(named)),
    await compare(urlOf(named), { PGSSLMODE: "disable" }),
    await compare(urlOf(named, "sslmode=require"), { PGSSLMODE: "disable" }),
    await compare(urlOf(named), { PGSSLMODE: "verify-full", PGSSLROOTCERT: at("ca.crt") }),
    await compare(urlOf(named, "sslmode=require"), { HOME: at("") }),
    await compare(urlOf("by_cert@localhost", `sslcert=${at("client.crt")}`), { PGSSLKEY: at("client.key") }),
  ]).toEqual(["tls", "plain", "tls", "tls", "refused", "tls"]);

  await expect(connect(urlOf(named, "sslmode=verify-full"))).rejects.toThrow("sslrootcert");
  await expect(connect(urlOf(named, "sslmode=require&sslrootcert=/no/such.crt"))).rejects.toThrow("cannot be read");
  // The pool of readers goes the same way.
  await approveOneCall(urlOf("by_tls@localhost", "sslmode=require"));
  await approveOneCall(urlOf("by_tls@localhost", "sslmode=allow"));
});

describe.skipIf(!hasPostgres || !findProgram("pgbouncer"))("behind PgBouncer", () => {
  async function pooled(settings) {
    const [url, at, port] = [new URL(await emptyDatabase()), openFolder(), await freePort()];
    const lines = [
      "[databases]",
      `* = host=127.0.0.1 port=${url.port} user=onceover`,
      "[pgbouncer]",
      "auth_type = any",
    ];
    const place = ["listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir ="];
    writeFileSync(at("pgbouncer.ini"), [...lines, ...place, ...settings, ""].join("\n"));
    const pooler = spawn(findProgram("pgbouncer"), [at("pgbouncer.ini")], ordinaryUser());
    onTestFinished(() => void pooler.kill("SIGKILL"));
    await new Promise((resolve, reject) => {
      createInterface(pooler.stderr).on("line", (line) => line.includes("process up") && resolve(line));
      pooler.on("close", () => reject(new Error("PgBouncer did not start.")));
    });
    return Object.assign(url, { port }).href;
  }

  test("session mode works", async () => approveOneCall(await pooled(["pool_mode = session"])));

  test.each([
    ["transaction", 0],
    ["transaction", 1],
    ["statement", 0],
  ])("%s mode is refused at the start, and left as it was (round robin: %i)", async (mode, roundRobin) => {
    const file = await pooled([`pool_mode = ${mode}`, `server_round_robin = ${roundRobin}`]);
    // As other clients would, these leave several server connections open.
    await Promise.all([1, 2].map(() => sql(file, "SELECT pg_sleep(0.1)")));
    await expect(startOnceover({}, { file })).rejects.toThrow(/pooler in transaction mode.*pool_mode = session/);
    expect(await sql(file, "SHOW enable_seqscan")).toEqual([{ enable_seqscan: "on" }]);
  });
});
