import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openDatabase } from "../../src/core/store/sqlite/database.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { quickProject } from "../support/quick-cli.js";
import { project } from "../support/server.js";

const CONFIG = `import { appendFileSync } from "node:fs";
const write = (name) => ({ name, execute: ({ n }) => appendFileSync("effects", name + " " + n + "\\n") });
export default { tools: [write("refund"), write("note")], policy: { rules: [{ tool: "note", then: "allow" }] } };`;

const env = { ONCEOVER_API_KEY: "a-key-0123456789abcdef", ONCEOVER_SECRET_KEY: "ab".repeat(32) };
const NEW_KEY = "cd".repeat(32);

const call = ({ api }, tool, n) => api.runs.create({ tool, args: { n }, wait: 60 });
const pending = async ({ api }) => (await api.approvals.list({ status: "pending", order: "asc" })).approvals;
const approve = ({ api }, { id }, more = {}) => api.approvals.decide(id, { decision: "approve", wait: 60, ...more });

const PLACES = [
  { name: "SQLite", isThere: true, newData: async (name) => name },
  { name: "PostgreSQL", isThere: hasPostgres, newData: () => emptyDatabase() },
];

for (const { name, isThere, newData } of PLACES) {
  test.skipIf(!isThere)(
    `on ${name}, a write made after a backup is not made again unasked by its restore`,
    async () => {
      const shop = quickProject(CONFIG);
      const [before, after] = [await newData("before"), await newData("after")];
      const first = await shop.serve(["--data", before], { env });
      await call(first, "refund", 0);
      await approve(first, (await pending(first))[0], { grant: { calls: 5 } });
      await call(first, "refund", 1);
      const [asked] = await pending(first);
      expect(await shop.json(["backup", "copy.db", "--data", before], { env })).toMatchObject({ exit: 0 });
      await approve(first, asked);
      await first.stop();
      expect(statSync(shop.path("copy.db")).mode & 0o077).toBe(0);

      const bytes = readFileSync(shop.path("copy.db"));
      expect(await shop.json(["restore", "copy.db", "--data", after])).toMatchObject({ exit: 0, unfinished_writes: 1 });
      expect(readFileSync(shop.path("copy.db")).equals(bytes)).toBe(true);
      expect(await shop.json(["restore", "copy.db", "--data", after])).toMatchObject({ error: { code: "conflict" } });
      const second = await shop.serve(["--data", after], { env });
      await expect(approve(second, asked)).rejects.toMatchObject({ status: 409 });
      await second.api.runs.wait(asked.run_id);
      expect((await pending(second))[0].reasons.join(" ")).toContain("may already have happened");
      expect(await call(second, "note", 2)).toMatchObject({ status: "waiting" });
      expect(shop.lines("effects")).toEqual(["refund 0", "refund 1"]);

      expect(await shop.json(["hold", "--lift", "--url", second.url], { env })).toMatchObject({ held: false, exit: 0 });
      expect(await call(second, "note", 3)).toMatchObject({ status: "done" });
      expect(shop.lines("effects")).toEqual(["refund 0", "refund 1", "note 3"]);
      await second.stop();
      expect(await shop.json(["check", "--data", after])).toMatchObject({ ok: true, runs: 4 });
    },
  );
}

describe.skipIf(!hasPostgres)("with PostgreSQL", () => {
  test("a move keeps paused runs and the audit log, and the folder cannot be served again", async () => {
    const [shop, url] = [quickProject(CONFIG), await emptyDatabase()];
    const first = await shop.serve([], { env });
    await first.api.secrets.set("CRM", { value: "a secret value" });
    await call(first, "refund", "\0 \ud800");
    expect(await shop.json(["move", url])).toMatchObject({ error: { code: "data_in_use" } });
    await first.stop();
    expect(await shop.json(["move", url])).toMatchObject({ exit: 0 });
    await expect(shop.serve([], { env })).rejects.toThrow(/was moved to postgres:/);
    for (const command of [["inbox"], ["move", await emptyDatabase()]]) {
      expect((await shop.json(command)).error.message).toMatch(/was moved to postgres:/);
    }

    const second = await shop.serve(["--data", url], { env });
    const [approval] = await pending(second);
    expect(approval.args).toEqual({ n: "\0 \ud800" });
    await approve(second, approval);
    expect(shop.lines("effects")).toHaveLength(1);
    expect((await second.api.audit.list({ operation: "secrets.set" })).entries).toHaveLength(1);
    expect(await shop.json(["check", "--data", url])).toMatchObject({ ok: true, runs: 1 });
    const rotation = await shop.json(["rotate-key", "--data", url], {
      env: { ...env, ONCEOVER_NEW_SECRET_KEY: NEW_KEY },
    });
    expect(rotation.error.message).toContain("in use by 1 node");
  });

  test("a database that Onceover has never used gives no backup, and is left as it is", async () => {
    const [shop, url] = [quickProject(CONFIG), await emptyDatabase()];
    expect(await shop.json(["backup", "copy.db", "--data", url])).toMatchObject({ error: { code: "not_found" } });
    expect(await sql(url, "SELECT FROM pg_namespace WHERE nspname = 'onceover'")).toEqual([]);
  });
});

test("a backup takes the server's own key, a damaged one is refused, and a check finds a row that was altered", async () => {
  const shop = project(CONFIG);
  const server = await shop.serve([], { env });
  const run = await call(server, "note", 1);
  const { key } = await server.api.apiKeys.create({ name: "admin", role: "owner" });
  expect(await shop.json(["backup", "copy.db", "--api-key", key])).toMatchObject({ error: { code: "forbidden" } });
  expect((await shop.json(["restore", ".onceover/onceover.db", "--data", "new"])).error.message).toContain("no backup");
  await server.stop();
  expect(await shop.json(["backup", "copy.db"])).toMatchObject({ exit: 0 });
  writeFileSync(shop.path("cut.db"), readFileSync(shop.path("copy.db")).subarray(0, 40_000));
  expect((await shop.json(["restore", "cut.db", "--data", "new"])).error).toMatchObject({
    code: "data_unreadable",
    message: expect.stringContaining("cut.db"),
  });
  expect(existsSync(shop.path("new/onceover.db"))).toBe(false);
  expect([...readdirSync(shop.folder), ...readdirSync(shop.path("new"))].join()).not.toContain("partial");

  const db = openDatabase(shop.path(".onceover/onceover.db"));
  db.run("UPDATE actions SET status = 'failed'");
  db.run("DELETE FROM facts WHERE seq = (SELECT min(seq) FROM facts)");
  db.run(
    "INSERT INTO audit SELECT workspace_id, 'aud_later', id_ms, 0, member_id, operation, target, record FROM audit",
  );
  db.run("DELETE FROM counters WHERE name = 'stored/done'");
  db.close();
  expect(await shop.json(["check", "--data", ".onceover"])).toMatchObject({
    exit: 1,
    findings: [
      { run_id: run.id, problem: expect.stringContaining("differ in status") },
      { run_id: run.id, problem: expect.stringContaining("its journal has") },
      { run_id: null, problem: "Its chain has no entry for the audit aud_later." },
      { run_id: null, problem: expect.stringContaining("stored/done is 0") },
    ],
  });
});

test("a rotation that was cut off after its commit is finished by the next, whatever key that one has", async () => {
  const shop = quickProject(CONFIG);
  const server = await shop.serve();
  await server.api.secrets.set("CRM", { value: "a secret value" });
  await server.stop();
  const rotate = (key) => shop.json(["rotate-key"], { env: { ONCEOVER_NEW_SECRET_KEY: key } });
  const file = shop.path(".onceover/secret-key");
  const first = readFileSync(file);
  await rotate(NEW_KEY);
  renameSync(file, `${file}.new`);
  writeFileSync(file, first);

  expect(await rotate("ef".repeat(32))).toMatchObject({ exit: 0, secrets: 1 });
  expect([readFileSync(file, "utf8").trim(), existsSync(`${file}.new`)]).toEqual(["ef".repeat(32), false]);
});
