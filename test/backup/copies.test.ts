import { execFile, execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { createOnceover } from "../../src/index.js";
import { oncePerFile, whenDone } from "../support/after-file.js";
import { API_KEY, counting } from "../support/onceover.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { startProxy } from "../support/postgres-proxy.mjs";
import { startPostgres } from "../support/postgres-server.mjs";
import { quickProject } from "../support/quick-cli.js";
import { tempFolder } from "../support/temp.js";

const shell = (script, cwd = undefined) => execFileSync("sh", ["-ec", script], { cwd, stdio: "pipe" });

/** One receiver, whichever data is served. A refund asks, and a note does not. */
function shop() {
  const [[refund, refunds], [note, notes]] = [counting("refund"), counting("note")];
  async function serve(data) {
    const warnings = [];
    const log = { info() {}, warn: (_fields, message) => warnings.push(message), error() {} };
    const policy = { rules: [{ tool: "note", then: "allow" }] };
    const config = { tools: [refund, note], policy, limits: { lease_seconds: 2 } };
    const onceover = await createOnceover({ ...config, data, api_key: API_KEY, log });
    whenDone(() => onceover.close());
    return {
      ...onceover,
      warnings,
      call: (tool) => onceover.runs.create({ tool, args: { n: refunds.length + notes.length }, wait: 60 }),
      approve: (run) => onceover.approvals.decide(run.waiting_on[0].id, { decision: "approve", wait: 60 }),
    };
  }
  async function during(data, work) {
    const onceover = await serve(data);
    return work(onceover).finally(() => onceover.close());
  }
  /** The refund was paid after the copy was taken. */
  async function expectHeld(onceover, run, cause) {
    expect(await onceover.hold.get()).toMatchObject({ held: true, cause });
    await expect(onceover.approve(run)).rejects.toMatchObject({ status: 409 });
    const pending = async () => (await onceover.approvals.list({ run_id: run.id, status: "pending" })).approvals;
    await expect.poll(pending).toHaveLength(1);
    expect((await pending())[0].reasons.join(" ")).toContain("may already have happened");
    expect((await onceover.call("note")).status).toBe("waiting");
    expect([refunds.length, notes.length]).toEqual([1, 0]);
  }
  return { serve, during, expectHeld, refunds };
}

describe("on SQLite", () => {
  test.for([
    ["a copy", "cp -a old served", "served", "copy"],
    ["a copy from an archive", "mkdir served; tar -C old -c . | tar -C served -x", "served", "copy"],
    ["a copy of the file alone", "mkdir served; cp old/onceover.db served", "served", "copy"],
    ["a copy that replaces the folder", "rm -r data; cp -a old data", "data", "copy"],
    ["a copy that is renamed over the file", "mv old/onceover.db data", "data", "copy"],
    ["a copy that is written into the same file", "cat old/onceover.db > data/onceover.db", "data", "behind"],
    ["a copy that is written over the folder", "cp -a old/. data", "data", "behind"],
    ["a copy that is mirrored in place", "rm data/tally-*; cp -a old/. data", "data", "behind"],
  ])("%s is held", async ([_name, script, served, cause]) => {
    const [{ serve, during, expectHeld }, root] = [shop(), tempFolder()];
    const run = await during(join(root, "data"), ({ call }) => call("refund"));
    shell("cp -a data old", root);
    await during(join(root, "data"), ({ approve }) => approve(run));
    shell(script, root);
    const onceover = await serve(join(root, served));
    await expectHeld(onceover, run, cause);
    expect(onceover.warnings).toEqual([expect.stringContaining((await onceover.hold.get()).reason)]);
  });

  test("a rename, new permissions and a restart bring no hold, and a hold that was lifted stays so", async () => {
    const [{ during, refunds }, root] = [shop(), tempFolder()];
    const run = await during(join(root, "data"), ({ call }) => call("refund"));
    shell("mv data moved; chmod -R g+r moved; touch moved/*", root);
    await during(join(root, "moved"), ({ approve }) => approve(run));
    expect(refunds).toHaveLength(1);
    shell("mkdir alone; mv moved/onceover.db alone; cp -a alone copy", root);
    expect((await during(join(root, "alone"), ({ call }) => call("note"))).status).toBe("done");
    await during(join(root, "copy"), ({ hold }) => hold.lift());
    expect((await during(join(root, "copy"), ({ call }) => call("note"))).status).toBe("done");
    rmSync(join(root, "copy/onceover.db"));
    expect((await during(join(root, "copy"), ({ hold }) => hold.get())).held).toBe(false);
  });

  test("sessions and invites do not come back with a copy", async () => {
    const [{ during }, root] = [shop(), tempFolder()];
    const account = { email: "ada@example.com", password: "a long password" };
    const me = ({ fetch }, token) =>
      fetch(new Request("http://localhost/v1/auth/me", { headers: { authorization: `Bearer ${token}` } }));
    const { access_token, invite } = await during(join(root, "data"), async (onceover) => {
      await onceover.auth.register({ ...account, invite: await onceover.setupToken() });
      const { access_token } = await onceover.auth.login(account);
      expect((await me(onceover, access_token)).status).toBe(200);
      return {
        access_token,
        invite: (await onceover.invites.create({ email: "eve@example.com", role: "admin" })).token,
      };
    });
    shell("cp -a data copy", root);
    await during(join(root, "copy"), async (onceover) => {
      expect((await me(onceover, access_token)).status).toBe(401);
      await expect(onceover.auth.register({ ...account, email: "eve@example.com", invite })).rejects.toThrow(/invite/);
      expect((await me(onceover, (await onceover.auth.login(account)).access_token)).status).toBe(200);
    });
  });

  const CONFIG = `export default { tools: [{ name: "refund", execute() {} }] };`;

  test("a backup that is served directly is held, the CLI says why, and reading changes nothing", async () => {
    const { serve, cli, json, path } = quickProject(CONFIG);
    const server = await serve();
    const run = await server.api.runs.create({ tool: "refund", args: {}, wait: 60 });
    await cli(["backup", "backup.db"]);
    mkdirSync(path("direct"));
    renameSync(path("backup.db"), path("direct/onceover.db"));
    const bytes = readFileSync(path("direct/onceover.db"));
    expect((await cli(["inbox", "--data", "direct"])).stderr).toContain("restored from a backup. Once it is served");
    expect(readFileSync(path("direct/onceover.db")).equals(bytes)).toBe(true);
    expect((await json(["approve", run.waiting_on[0].id, "--data", "direct"])).exit).not.toBe(0);
    expect((await cli(["hold", "--data", "direct"])).stdout).toContain("restored from a backup. Every write asks");
  });

  test("a copy of a running server's files is held when it is put back after a crash", async () => {
    const { serve, path } = quickProject(CONFIG);
    const server = await serve();
    const run = await server.api.runs.create({ tool: "refund", args: {}, wait: 60 });
    cpSync(path(".onceover"), path("old"), { recursive: true });
    await server.api.approvals.decide(run.waiting_on[0].id, { decision: "approve", wait: 60 });
    const again = await server.restart("SIGKILL");
    expect((await again.api.hold.get()).held).toBe(false);
    await again.kill();
    shell("cp -a old/. .onceover", path("."));
    expect(await (await serve()).api.hold.get()).toMatchObject({ held: true, cause: "behind" });
  });

  test.skipIf(!hasPostgres)("a move takes a copy's hold along, and a dump of what was moved is a copy", async () => {
    const [{ during }, { json, path }] = [shop(), quickProject(CONFIG)];
    await during(path("data"), ({ call }) => call("refund"));
    shell("cp -a data copy", path("."));
    const [fromCopy, moved, dumped] = [await emptyDatabase(), await emptyDatabase(), await emptyDatabase()];
    expect(await json(["move", fromCopy, "--data", "copy"])).toMatchObject({ exit: 0 });
    expect(await json(["move", moved, "--data", "data"])).toMatchObject({ exit: 0 });
    shell(`pg_dump ${moved} | psql -q ${dumped}`);
    const isHeld = async (url) => (await during(url, ({ hold }) => hold.get())).held;
    expect([await isHeld(fromCopy), await isHeld(moved), await isHeld(dumped)]).toEqual([true, false, true]);
  });
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  const TABLES = `format, runs, facts, actions, approvals, threads, definitions, requests, entities, feed, counters,
    nodes, notices, receipts, blobs, audit, chain, unsealed_chain, unsealed_feed, counter_deltas`;
  const dumpOf = (url, flags) => {
    const file = join(tempFolder(), "dump.sql");
    writeFileSync(file, shell(`pg_dump ${flags} ${url}`));
    return file;
  };
  const causeAt = (node) => node.hold.get().then(({ cause }) => cause, String);
  const EMPTY_TABLES = `SET search_path = onceover; TRUNCATE ${TABLES}`;

  test("nodes that start together on a database made from a template place one hold", async () => {
    const [{ serve, during, expectHeld }, url] = [shop(), await emptyDatabase()];
    const run = await during(url, ({ call }) => call("refund"));
    const copy = await emptyDatabase(`TEMPLATE ${new URL(url).pathname.slice(1)}`);
    await sql(url, "VACUUM (FULL, FREEZE)");
    await during(url, ({ approve }) => approve(run));
    const nodes = await Promise.all([serve(copy), serve(copy), serve(copy)]);
    await expectHeld(nodes[0], run, "copy");
    await nodes[1].hold.lift();
    expect((await (await serve(copy)).hold.get()).held).toBe(false);
  });

  test.for([
    ["tables and all", "--clean", ""],
    ["into the same tables", "--data-only", EMPTY_TABLES],
  ])("a dump that is restored under the same name, %s, is held", async ([_name, flags, first]) => {
    const [{ serve, during, expectHeld }, url] = [shop(), await emptyDatabase()];
    const run = await during(url, ({ call }) => call("refund"));
    const dump = dumpOf(url, flags);
    await during(url, ({ approve }) => approve(run));
    shell(`psql -q -c '${first}' -f ${dump} ${url}`);
    await expectHeld(await serve(url), run, "copy");
  });

  test("a dump that is restored under running nodes is held", async () => {
    const [{ serve, expectHeld }, url] = [shop(), await emptyDatabase()];
    const [first, second] = [await serve(url), await serve(url)];
    const run = await first.call("refund");
    const dump = dumpOf(url, "--clean");
    await second.approve(run);
    // A node that had not yet heard of the payment would know the data only for a copy.
    await first.hold.get();
    // Table by table, since one transaction would deadlock with the nodes.
    await promisify(execFile)("psql", ["-q", "-f", dump, url]);
    for (const node of [first, second]) await expect.poll(() => causeAt(node)).toBe("behind");
    await expectHeld(first, run, "behind");
  });

  /** Cuts a node off, and stalls it where it next sends `text`. Gives the function that lets it go on. */
  async function stallAt(proxy, text) {
    const kept = [];
    proxy.intercept = (bytes, link) => (link === kept[0]?.link || bytes.includes(text)) && kept.push({ bytes, link });
    proxy.cut();
    await expect.poll(() => kept.length).toBeGreaterThan(0);
    return () => {
      proxy.intercept = undefined;
      for (const { bytes, link } of kept) link.database.write(bytes);
    };
  }

  test.for([
    ["before it locks the format", "pg_postmaster_start_time", "--clean", "copy"],
    ["before it announces itself", "INSERT INTO nodes", "--clean", "behind"],
    ["before it announces itself", "INSERT INTO nodes", "--data-only", "copy"],
  ])("a restore is held if a node that connects stalls %s (%s, %s, %s)", async ([_name, text, flags, cause]) => {
    const [{ serve, during, expectHeld }, url] = [shop(), await emptyDatabase()];
    const proxy = await startProxy(url);
    whenDone(proxy.close);
    const node = await serve(proxy.url);
    const run = await node.call("refund");
    const dump = dumpOf(url, flags);
    if (cause === "behind") await node.approve(run);
    const goOn = await stallAt(proxy, text);
    if (cause === "copy") await during(url, ({ approve }) => approve(run));
    await promisify(execFile)("psql", ["-q", "-c", flags === "--clean" ? "" : EMPTY_TABLES, "-f", dump, url]);
    goOn();
    await expect.poll(() => causeAt(node)).toBe(cause);
    await expectHeld(node, run, cause);
  });

  test("a node that connects while the tables are empty writes nothing that is in a dump's way", async () => {
    const [{ serve, expectHeld }, url] = [shop(), await emptyDatabase()];
    const node = await serve(url);
    const run = await node.call("refund");
    const dump = dumpOf(url, "--data-only");
    await node.approve(run);
    // One at a time, since all at once could deadlock with the node.
    for (const table of TABLES.split(/,\s+/)) await sql(url, `TRUNCATE onceover.${table}`);
    // The first loses the connection, and the second makes another.
    for (let count = 0; count < 2; count++) await expect(node.hold.get()).rejects.toThrow();
    await promisify(execFile)("psql", ["-q1", "-v", "ON_ERROR_STOP=1", "-f", dump, url]);
    await expect.poll(() => causeAt(node)).toBe("behind");
    await expectHeld(node, run, "behind");
  });

  const ownServer = oncePerFile(
    () => startPostgres({ fsync: "off" }),
    (server) => server.remove(),
  );
  let databases = 0;

  /** A database on a server that can be copied. `copy` gives its URL on the new server. */
  async function primary() {
    const server = await ownServer();
    const name = `shop${++databases}`;
    await sql(server.url, `CREATE DATABASE ${name}`);
    async function copy(...flags) {
      const other = await startPostgres({ fsync: "off" }, ["-d", server.url, ...flags]);
      whenDone(other.remove);
      return new URL(name, other.url).href;
    }
    return { server, url: new URL(name, server.url).href, copy };
  }

  const promote = (url) => sql(url, "SELECT pg_promote()");

  /** Gives a URL, and the function that points it at another server. */
  async function address(url) {
    const target = new URL(url);
    const proxy = await startProxy(target);
    whenDone(proxy.close);
    return [proxy.url, (other) => Object.assign(target, { port: new URL(other).port }) && proxy.cut()];
  }

  test("a base backup is held, promoted or not, and a crash of the server is no cause", async () => {
    const [{ serve, during, expectHeld }, { server, url, copy }] = [shop(), await primary()];
    const run = await during(url, ({ call }) => call("refund"));
    const [plain, standby] = [await copy(), await copy("-R")];
    await promote(standby);
    const node = await serve(url);
    await server.stop();
    await server.start();
    await expect.poll(() => node.hold.get().catch(String)).toMatchObject({ held: false });
    await node.approve(run);
    for (const data of [plain, standby]) await expectHeld(await serve(data), run, "copy");
  });

  test("a failover that loses nothing brings no hold", async () => {
    const [{ serve, refunds }, { url, copy }] = [shop(), await primary()];
    const [stable, pointAt] = await address(url);
    const node = await serve(stable);
    const run = await node.call("refund");
    const standby = await copy("-R");
    await promote(standby);
    pointAt(standby);
    await expect.poll(() => node.hold.get().catch(String)).toMatchObject({ held: false });
    await (await serve(standby)).approve(run);
    expect(refunds).toHaveLength(1);
  });

  test("a failover that loses a commit is held, even if a node that missed it comes first and goes past it", async () => {
    const [{ serve, expectHeld }, { url, copy }] = [shop(), await primary()];
    const [[firstUrl, pointFirst], [secondUrl, pointSecond]] = [await address(url), await address(url)];
    const [first, second] = [await serve(firstUrl), await serve(secondUrl)];
    const run = await second.call("refund");
    const standby = await copy("-R");
    await promote(standby);
    pointFirst(standby);
    await expect.poll(() => first.hold.get().catch(String)).toMatchObject({ held: false });
    await first.close();
    await second.approve(run);
    const busy = await serve(standby);
    for (let count = 0; count < 5; count++) await busy.call("refund");
    pointSecond(standby);
    await expect.poll(() => second.hold.get().catch(String)).toMatchObject({ held: true });
    await expectHeld(second, run, "behind");
  });
});
