import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createOnceover } from "../../src/index.js";
import { ask, startShop } from "../accounts/fixtures.js";
import { whenDone } from "../support/after-file.js";
import { counting } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { clientOf, PASSWORD } from "../support/team.js";
import { tempFolder } from "../support/temp.js";

const entriesOf = async (api, filter) => (await api.audit.list({ order: "asc", ...filter })).entries;
const changesOf = async (api, operation) => (await entriesOf(api, { operation })).map(({ details }) => details.changes);

test("an entry has the old and the new role, rule and budget", async () => {
  const team = await startShop({ ann: "admin" });
  await team.members.update(team.ann.id, { role: "viewer" });
  expect(await changesOf(team, "members.update")).toEqual([[{ what: "role", from: "admin", to: "viewer" }]]);

  const [big, other] = [
    { id: "big", then: "ask", quorum: 2 },
    { tool: "refund", then: "deny" },
  ];
  const first = { tool: "refund", then: "allow" };
  await team.policy.set({ rules: [big, other] });
  await team.policy.set({ write_policy: "allow_all", rules: [first, { ...big, quorum: 1 }, other] });
  await team.policy.set({ write_policy: "allow_all", rules: [other, first, { ...big, quorum: 1 }] });
  expect((await changesOf(team, "policy.set")).slice(1)).toEqual([
    [
      { what: "write_policy", from: null, to: "allow_all" },
      { what: "rule big", from: big, to: { ...big, quorum: 1 } },
      { what: "rule", from: null, to: first },
    ],
    [{ what: "the order of the rules" }],
  ]);

  for (const tokens of [10, 20]) await team.budget.set({ tokens });
  expect((await changesOf(team, "budget.set"))[1]).toEqual([{ what: "tokens", from: 10, to: 20 }]);
});

test("of a definition, an entry has no value that could be a credential", async () => {
  const team = await startShop();
  await team.secrets.set("TOKEN", { value: "a value to keep quiet" });
  await team.tools.create({ name: "note", config: { method: "POST", url: "https://crm.example.com/first-path" } });
  await team.tools.update("note", { config: { url: "https://crm.example.com/second-path", risk_level: "R1" } });
  await team.policy.set({ rules: [{ then: "deny", when: 'args.key == "a value to keep quiet"' }] });
  expect(await changesOf(team, "tools.update")).toEqual([
    [{ what: "url" }, { what: "risk_level", from: null, to: "R1" }],
  ]);
  expect(JSON.stringify(await entriesOf(team))).not.toMatch(/-path|keep quiet/);
});

test("a decision is shown with its call, which its entry does not store", async () => {
  const team = await startShop();
  await team.decide(await ask(team));
  const [entry] = await entriesOf(team);
  expect(entry.calls).toMatchObject([{ tool: "refund", args: { amount: 40 } }]);
  expect((await team.store.in("default").auditEntry(entry.id)).details).toEqual({ decision: "approve" });
});

test("what the server's key did is not put down to the first owner", async () => {
  const team = await startShop();
  const email = "first@example.com";
  const { access_token } = await team.nobody.auth.register({
    email,
    password: PASSWORD,
    invite: await team.setupToken(),
  });
  await clientOf(team, access_token).budget.set({ tokens: 1 });
  await team.operator.budget.set({ tokens: 2 });
  await team.budget.set({ tokens: 3 });
  const all = await entriesOf(team, { operation: "budget.set" });
  expect(all.map(({ email, via }) => [email, via])).toEqual([
    [email, "api"],
    [null, "api"],
    [null, "library"],
  ]);
  expect((await team.audit.list({ by: email, limit: 1 })).entries).toEqual([all[0]]);
});

test("a removed member is known and found by email", async () => {
  const team = await startShop({ ann: "admin", bob: "viewer" });
  await team.ann.budget.set({ tokens: 1 });
  await team.members.delete(team.ann.id);
  const operations = async (filter) => (await entriesOf(team, filter)).map(({ operation }) => operation);
  expect(await operations({ by: " Ann@Example.com" })).toEqual(["auth.register", "budget.set"]);
  expect(await operations({ target: team.ann.email })).toContain("members.delete");
  expect(await operations({ by: "nobody@example.com" })).toEqual([]);
  expect((await team.bob.formerMembers.list()).members).toMatchObject([{ id: team.ann.id, email: team.ann.email }]);
});

describe.each(["SQLite", ...(hasPostgres ? ["PostgreSQL"] : [])])("on %s", (kind) => {
  test("a change of the config between two starts is one entry, and the first start is none", async () => {
    const data = kind === "SQLite" ? tempFolder() : await emptyDatabase();
    async function start(config, nodes = 1) {
      const log = { info() {}, warn() {}, error() {} };
      const all = await Promise.all(Array.from({ length: nodes }, () => createOnceover({ data, log, ...config })));
      const close = () => Promise.all(all.map((one) => one.close()));
      whenDone(close);
      const { entries } = await all[0].audit.export();
      await close();
      return entries.map(({ content }) => content);
    }
    const config = (more, token, policy = {}) => ({
      policy,
      tools: [counting("refund", { input_schema: z.object({ n: z.number() }), ...more })[0]],
      agents: { desk: { model: "fake:Hi." } },
      mcp_servers: { crm: { command: process.execPath, args: ["-e", ""], env: { TOKEN: token } } },
    });
    expect(await start(config({}, "the first token"))).toEqual([]);
    expect(await start(config({}, "the second token"))).toEqual([]);
    const changed = config({ side_effect: "read", input_schema: z.object({ n: z.string() }) }, "the second token", {
      write_policy: "allow_all",
    });
    changed.agents = { clerk: changed.agents.desk };
    const changes = [
      { what: "write_policy", from: null, to: "allow_all" },
      { what: "tool refund: input_schema, side_effect" },
      { what: "agent desk was removed" },
      { what: "agent clerk was added" },
    ];
    expect(await start(changed, kind === "SQLite" ? 1 : 2)).toMatchObject([
      { operation: "config.change", by: "config", details: { changes } },
    ]);
    expect(await start(changed)).toHaveLength(1);
  });
});
