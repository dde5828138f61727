import { createHash } from "node:crypto";
import { cpSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { contentDigest, lineOf, nextHash } from "../../src/core/model/chain.js";
import { openDatabase } from "../../src/core/store/sqlite/database.js";
import { storedHead } from "../../src/features/audit/heads.js";
import { oncePerFile } from "../support/after-file.js";
import { startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { quickProject } from "../support/quick-cli.js";

const CONFIG = `export default {
  tools: [{ name: "pay", execute: ({ to }) => { if (to === "lost") throw new Error("cut"); return { paid: true }; } }],
};`;
const env = { ONCEOVER_API_KEY: "a-key-0123456789abcdef", ONCEOVER_SECRET_KEY: "ab".repeat(32) };

/** An approved, an edited, a rejected and an uncertain payment, and a change of settings. */
async function work({ api }) {
  async function pay(args, choice) {
    const { waiting_on } = await api.runs.create({ tool: "pay", args, wait: 60 });
    await api.approvals.decide(waiting_on[0].id, { ...choice, wait: 60 });
  }
  await pay({ to: "Acme", amount: "7200", reference: 2n ** 60n }, { decision: "approve", comment: "As invoiced" });
  await pay({ to: "Bolt", amount: "90" }, { decision: "edit", args: { to: "Bolt", amount: "9" } });
  await pay({ to: "Crux", amount: "5" }, { decision: "reject" });
  await pay({ to: "lost", amount: "1" }, { decision: "approve" });
  const [unsure] = (await api.actions.list({ status: "uncertain" })).actions;
  await api.actions.resolve(unsure.id, { outcome: "happened", wait: 60 });
  await api.secrets.set("BANK", { value: "a secret value" });
}

const parse = (text) => text.trim().split("\n").map(JSON.parse);

describe("an export", () => {
  const exported = oncePerFile(async () => {
    const shop = quickProject(CONFIG);
    const server = await shop.serve();
    const early = await server.api.audit.head();
    await work(server);
    const head = await server.api.audit.head();
    await server.api.secrets.delete("BANK");
    const served = await shop.cli(["audit", "export"]);
    await server.stop();
    const stopped = await shop.cli(["audit", "export"]);
    return { text: served.stdout, afterStop: stopped.stdout, early, head };
  });

  async function verify(lines, ...flags) {
    const elsewhere = quickProject();
    writeFileSync(elsewhere.path("record.jsonl"), Array.isArray(lines) ? lines.join("\n") : lines);
    return elsewhere.json(["audit", "verify", "record.jsonl", ...flags]);
  }
  const linesOf = async () => (await exported()).text.trim().split("\n");

  test("has every decision, write, outcome and change, and verifies with nothing else at hand", async () => {
    const { text, afterStop, early, head } = await exported();
    const entries = parse(text);
    const of = (type) => entries.filter((entry) => entry.type === type).map(({ content }) => content);
    expect(of("decision").map(({ decision, args }) => `${decision} ${args.amount}`)).toEqual([
      "approve 7200",
      "edit 9",
      "reject 5",
      "approve 1",
    ]);
    expect(of("write").map(({ args }) => args.to)).toEqual(["Acme", "Bolt", "lost"]);
    expect(of("uncertain")).toHaveLength(1);
    expect(of("outcome").map(({ status }) => status)).toEqual(["succeeded", "succeeded", "rejected", "succeeded"]);
    expect(of("audit").map(({ operation }) => operation)).toContain("secrets.set");
    expect(text).toContain(String(2n ** 60n));
    expect(text).not.toContain("a secret value");
    expect(afterStop).toBe(text);
    for (const { hash } of [early, head])
      expect(await verify(text, "--head", hash.toUpperCase(), "--key", head.public_key)).toMatchObject({ exit: 0 });
  });

  test("can be checked as the manual says, without Onceover", async () => {
    const sha256 = (text) => createHash("sha256").update(text).digest("hex");
    const sorted = (_key, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
    const { previous, at, type, id, number, digest, content, hash } = parse((await exported()).text).at(-2);
    expect(sha256(JSON.stringify(content, sorted)).slice(0, 32)).toBe(digest);
    expect(sha256([previous, at, type, id, number, digest].join(" "))).toBe(hash);
  });

  test("reads the same with a byte-order mark, CRLF, blank lines or UTF-16", async () => {
    const saved = `\ufeff${(await linesOf()).join("\r\n\r\n")}\r\n`;
    for (const bytes of [Buffer.from(saved), Buffer.from(saved, "utf16le")])
      expect(await verify(bytes)).toMatchObject({ exit: 0 });
  });

  test("names the entry in which any field was changed", async () => {
    const lines = await linesOf();
    const index = 6;
    const entry = JSON.parse(lines[index]);
    const other = { string: (text) => text.replace(/.$/, (end) => (end === "0" ? "1" : "0")), number: (n) => n + 1 };
    const changes = Object.entries(entry).map(([name, value]) => ({ [name]: other[typeof value]?.(value) ?? {} }));
    for (const change of [...changes, { content: null }, { note: "added" }, { position: 1 }]) {
      const { exit, flaw } = await verify(lines.with(index, JSON.stringify({ ...entry, ...change })));
      expect({ change, exit, ...flaw }).toMatchObject({ exit: 1, kind: "changed", position: index + 1 });
    }
    const first = lines.findIndex((line) => line.includes("7200")) + 1;
    expect((await verify(lines.join("\n").replaceAll("7200", "720"))).flaw).toMatchObject({ position: first });
  });

  test("names the entry that was dropped, moved or repeated, wherever it stood", async () => {
    const lines = await linesOf();
    const last = lines.length - 2;
    for (const index of [0, 5, last]) {
      const position = index + 1;
      expect((await verify(lines.toSpliced(index, 1))).flaw).toMatchObject({ kind: "dropped", position });
      expect((await verify(lines.toSpliced(index, 0, lines[index]))).flaw).toMatchObject({ kind: "moved", position });
      if (index === last) continue;
      const swapped = lines.toSpliced(index, 2, lines[index + 1], lines[index]);
      expect((await verify(swapped)).flaw).toMatchObject({ kind: "moved", position });
    }
    for (const cut of [lines.slice(0, -1), lines.slice(0, 4), [], [lines.at(-1)], [...lines, lines[0]]])
      expect(await verify(cut)).toMatchObject({ exit: 1 });
  });

  test("that was rewritten whole is caught by its signature, by the key, or by a head that was noted", async () => {
    const { text, head: noted } = await exported();
    const entries = parse(text.replaceAll("7200", "720"));
    const head = entries.pop();
    let previous = entries[0].previous;
    for (const entry of entries) {
      Object.assign(entry, { previous, digest: contentDigest(entry.content) });
      entry.hash = previous = nextHash(previous, lineOf(entry.at, entry));
    }
    const under = (forged) => [...entries, { ...head, ...forged }].map((line) => JSON.stringify(line));
    for (const forged of [{}, { hash: previous }, { hash: previous, signature: null }])
      expect((await verify(under(forged))).flaw).toMatchObject({ kind: "head" });
    const unsigned = under({ hash: previous, signature: null, public_key: null });
    expect(await verify(unsigned, "--key", noted.public_key)).toMatchObject({ exit: 1 });
    expect(await verify(unsigned, "--head", noted.hash)).toMatchObject({ exit: 1 });
  });

  test("that is missing is bad usage, and no verdict", async () => {
    expect(await quickProject().json(["audit", "verify", "none.jsonl"])).toMatchObject({ exit: 2 });
  });
});

test("a server signs a head by itself, a minute after a change", async () => {
  const app = await startOnceover({});
  for (const name of ["FIRST", "SECOND"]) {
    await app.secrets.set(name, { value: "a secret value" });
    const reader = app.store.in("default");
    const end = await reader.chainEnd();
    app.clock.advance(60_000);
    await expect
      .poll(async () => (await storedHead(reader))?.body)
      .toMatchObject({ ...end, signature: expect.any(String) });
  }
});

const STORES = [
  {
    name: "SQLite",
    isThere: true,
    newData: async () => "data",
    async alteredCopy(shop, data, name, statements) {
      cpSync(shop.path(data), shop.path(name), { recursive: true });
      const db = openDatabase(shop.path(`${name}/onceover.db`));
      db.script(statements.replaceAll(/REPLACED\((\w+)\)/g, "CAST(replace($1, '7200', '0720') AS BLOB)"));
      db.close();
      return name;
    },
  },
  {
    name: "PostgreSQL",
    isThere: hasPostgres,
    newData: () => emptyDatabase(),
    async alteredCopy(_shop, data, _name, statements) {
      const copy = await emptyDatabase(`TEMPLATE ${new URL(data).pathname.slice(1)}`);
      const replaced = "decode(replace(encode($1, 'escape'), '7200', '0720'), 'escape')";
      await sql(copy, `SET search_path = onceover; ${statements.replaceAll(/REPLACED\((\w+)\)/g, replaced)}`);
      return copy;
    },
  },
];

const nth = (n) => `(SELECT position FROM chain ORDER BY position LIMIT 1 OFFSET ${n})`;
const LAST = "(SELECT max(position) FROM chain)";

const ALTERATIONS = [
  ["", undefined],
  ["UPDATE facts SET body = REPLACED(body)", /Entry \d+ \(decision apr_\w+\) was changed: its content/],
  ["DELETE FROM audit WHERE operation = 'secrets.set'", /\(audit aud_\w+\) was changed: its content is gone/],
  [`UPDATE chain SET hash = (SELECT hash FROM chain WHERE position = ${LAST}) WHERE position = ${nth(2)}`, /changed/],
  [`DELETE FROM chain WHERE position = ${nth(2)}`, /dropped/],
  [`DELETE FROM chain WHERE position = ${nth(0)}`, /Entr\w+ 1 .*dropped/],
  [`UPDATE chain SET position = position + 100 WHERE position = ${nth(2)}`, /dropped/],
  [`DELETE FROM chain WHERE position = ${LAST}`, /does not lead to entry \d+, which was signed/],
  [
    `DELETE FROM chain WHERE position = ${LAST}; DELETE FROM entities WHERE kind = 'audit_head'`,
    /no entry for the audit/,
  ],
  ["UPDATE entities SET record = replace(record, '\"at\":\"2', '\"at\":\"1') WHERE kind = 'audit_head'", /signature/],
];

for (const { name, isThere, newData, alteredCopy } of STORES) {
  test.skipIf(!isThere)(`on ${name}, a check of the data finds what was altered, dropped or moved`, async () => {
    const shop = quickProject(CONFIG);
    const data = await newData();
    const server = await shop.serve(["--data", data], { env });
    await work(server);
    await server.api.audit.head();
    await server.stop();
    const copies = [];
    for (const [index, [statements, problem]] of ALTERATIONS.entries()) {
      copies.push(await alteredCopy(shop, data, `copy${index}`, statements));
      const { exit, findings } = await shop.json(["check", "--data", copies[index]], { env });
      expect({ statements, exit, first: findings[0]?.problem }).toEqual({
        statements,
        exit: problem ? 1 : 0,
        first: problem && expect.stringMatching(problem),
      });
    }
    const other = { env: { ONCEOVER_SECRET_KEY: "cd".repeat(32) } };
    expect((await shop.json(["check", "--data", data], other)).findings[0].problem).toContain("another key");
    await shop.json(["rotate-key", "--data", data], { env: { ...env, ONCEOVER_NEW_SECRET_KEY: "cd".repeat(32) } });
    expect(await shop.json(["check", "--data", data], other)).toMatchObject({ exit: 0 });

    // The server signs nothing on top of a chain that lost its signed end.
    const cut = await shop.serve(["--data", copies[7]], { env });
    await cut.api.secrets.set("OTHER", { value: "another value" });
    await expect(cut.api.audit.head()).rejects.toMatchObject({ code: "data_unreadable" });
    const { stdout } = await shop.cli(["audit", "export", "--url", cut.url], { env });
    writeFileSync(shop.path("record.jsonl"), stdout);
    expect(await shop.json(["audit", "verify", "record.jsonl"])).toMatchObject({ exit: 1, flaw: { kind: "head" } });
  });
}

test.skipIf(!hasPostgres)("nodes that commit at once make one chain, which a backup carries on", async () => {
  const shop = quickProject(CONFIG);
  const data = await emptyDatabase();
  const nodes = [await shop.serve(["--data", data], { env }), await shop.serve(["--data", data], { env })];
  const change = async ({ api }, at) => {
    for (let n = 0; n < 20; n++) await api.secrets.set(`S_${at}_${n}`, { value: "a secret value" });
  };
  const [, , noted] = await Promise.all([...nodes.map(change), nodes[0].api.audit.head()]);
  expect(await shop.json(["backup", "copy.db", "--data", data], { env })).toMatchObject({ exit: 0 });
  const head = await nodes[1].api.audit.head();
  expect(head.position).toBeGreaterThanOrEqual(40);
  await shop.json(["restore", "copy.db", "--data", "restored"]);
  writeFileSync(shop.path("record.jsonl"), (await shop.cli(["audit", "export", "--data", "restored"], { env })).stdout);
  for (const { hash } of [noted, head])
    expect(await shop.json(["audit", "verify", "record.jsonl", "--head", hash])).toMatchObject({ exit: 0 });
});
