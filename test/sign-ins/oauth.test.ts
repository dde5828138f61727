import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { EVERYTHING } from "../../src/core/model/reader.js";
import { rotateKey } from "../../src/features/backup/rotate-key.js";
import { callTool } from "../../src/sdk/testing.js";
import { FULL, lacksPython, probeDesk, runnerAgent, seenBy, steps } from "../runners/fixtures.js";
import { serveOnLoopback } from "../support/auth-server.js";
import { listed, SERVED, says, serverOf } from "../support/mcp-dialects.js";
import { oauthBank } from "../support/oauth-bank.js";
import { deferred, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";

const HOUR_MS = 3_600_000;
const BACK = { redirect_uri: "http://127.0.0.1/back" };
const env = { ONCEOVER_SECRET_KEY: "a".repeat(64) };
const ALLOW = { policy: { rules: [{ tool: "bank.*", then: "allow" }] } };
const ALL = ["AccessToken", "RefreshToken"];

function clerk(bank, oauth = true, more = {}) {
  const config = desk([], [callTool("bank.pay"), "Paid."], { ...bank.config(oauth), ...more });
  config.agents.desk.tools = ["bank.*"];
  return config;
}
const waitsOf = (api, run) => expect.poll(async () => (await api.runs.get(run.id)).waiting_on.map(({ kind }) => kind));
const ended = (api, run) => api.runs.wait(run.id, { until: "ended" });

async function signedIn(more = {}, options = {}) {
  const bank = await oauthBank();
  const onceover = await startOnceover(clerk(bank, true, more), options);
  await bank.signIn(onceover);
  return { bank, onceover };
}

test("a run waits for a sign-in across a restart and for days, and no token is ever shown or stored in the clear", async () => {
  const bank = await oauthBank();
  const file = join(tempFolder(), "onceover.db");
  const config = clerk(bank, true, { limits: { outage_seconds: 0 } });
  const first = await startOnceover(config, { file, env });
  const run = await first.ask();
  expect(run.waiting_on).toEqual([
    { kind: "sign_in", id: run.id, server: "bank", cause: expect.stringContaining("onceover mcp login bank") },
  ]);
  expect((await first.signIns.list()).sign_ins).toMatchObject([{ is_signed_in: false, waiting_runs: 1 }]);
  await first.close();
  first.clock.advance(72 * HOUR_MS);

  const onceover = await startOnceover(config, { file, env, clock: first.clock });
  const reply = await bank.signIn(onceover);
  await waitsOf(onceover, run).toEqual(["approval"]);
  expect(await onceover.decide(run)).toMatchObject({ status: "done", answer: "Paid." });
  expect(bank.calls).toEqual(["ada pay"]);
  const [action] = await onceover.actionsOf(run);
  expect(action.result).toBe("Done, with [redacted].");
  const shown = JSON.stringify([
    reply,
    onceover.logged,
    await onceover.audit.list(),
    await onceover.runs.journal(run.id),
  ]);
  expect(await onceover.store.in("default").entities("sign_in_wait", {}, EVERYTHING)).toEqual([]);
  await onceover.close();
  expect(bank.auth.issued).toHaveLength(2);
  for (const token of bank.auth.issued) expect(shown + readFileSync(file, "latin1")).not.toContain(token);
});

test("a lone call waits too, and one that was cancelled meanwhile stays so", async () => {
  const bank = await oauthBank();
  const onceover = await startOnceover(clerk(bank, true, ALLOW));
  const [kept, dropped] = [await onceover.call("bank.pay"), await onceover.call("bank.pay")];
  await onceover.runs.cancel(dropped.id);
  expect((await onceover.signIns.list()).sign_ins).toMatchObject([{ waiting_runs: 1 }]);
  await bank.signIn(onceover);
  expect(await ended(onceover, kept)).toMatchObject({ status: "done" });
  expect(bank.calls).toEqual(["ada pay"]);
});

describe("an approved write", () => {
  const once = (bank, work) => {
    bank.beforeCall = () => {
      bank.beforeCall = () => {};
      return work();
    };
  };

  test.each(["expires while it waits", "is revoked while it waits", "is revoked as it is sent"])(
    "happens once if its token %s",
    async (when) => {
      const { bank, onceover } = await signedIn();
      const run = await onceover.ask();
      if (when.startsWith("expires")) onceover.clock.advance(HOUR_MS);
      else if (when.endsWith("waits")) await bank.revoke();
      else once(bank, () => bank.revoke());
      await onceover.decide(run);
      expect(await onceover.actionsOf(run)).toMatchObject([{ status: "succeeded", attempt_count: 1 }]);
      expect(bank.calls).toEqual(["ada pay"]);
      expect(bank.auth.grants).toEqual(["authorization_code", "refresh_token"]);
    },
  );

  test.each(["while it waits", "as it is sent"])(
    "waits, still approved, if the sign-in is revoked %s",
    async (when) => {
      const { bank, onceover } = await signedIn({ limits: { outage_seconds: 0 } });
      const run = await onceover.ask();
      if (when.endsWith("waits")) await bank.revoke(ALL);
      else once(bank, () => bank.revoke(ALL));
      await onceover.decide(run);
      await waitsOf(onceover, run).toEqual(["sign_in"]);
      expect(await onceover.actionsOf(run)).toMatchObject([{ status: "ready", attempt_count: 0 }]);
      await bank.signIn(onceover);
      expect(await ended(onceover, run)).toMatchObject({ status: "done" });
      expect(bank.calls).toEqual(["ada pay"]);
    },
  );

  test("is not sent again if the tool acts and then answers 401", async () => {
    const { bank, onceover } = await signedIn();
    bank.refusesAfterActing = true;
    const run = await onceover.ask();
    await onceover.decide(run);
    expect(bank.calls).toEqual(["ada pay"]);
    expect(await onceover.actionsOf(run)).toMatchObject([{ status: "failed", attempt_count: 1 }]);
  });

  test("outlasts an authorisation server that is down, with no new sign-in", async () => {
    const { bank, onceover } = await signedIn();
    const run = await onceover.ask();
    onceover.clock.advance(HOUR_MS);
    bank.auth.intercept = (_request, response) => response.writeHead(503).end();
    await onceover.decide(run);
    await waitsOf(onceover, run).toEqual(["tool"]);
    bank.auth.intercept = () => false;
    onceover.clock.advance(60_000);
    expect(await ended(onceover, run)).toMatchObject({ status: "done" });
    expect(bank.calls).toEqual(["ada pay"]);
  });
});

test.each([
  ["was lost", (response) => response.destroy()],
  ["is a gateway's 502", (response) => response.writeHead(502).end()],
  ["is a gateway's 524", (response) => response.writeHead(524).end()],
])("a refresh token whose answer %s is not spent again", async (_, answer) => {
  const { bank, onceover } = await signedIn(ALLOW);
  let tries = 0;
  bank.auth.intercept = (request, response) => request.url === "/token" && ++tries && answer(response);
  onceover.clock.advance(HOUR_MS);
  expect(await onceover.call("bank.pay")).toMatchObject({ waiting_on: [{ kind: "sign_in" }] });
  expect(tries).toBe(1);
});

test.each(Object.keys(SERVED))(
  "a server with %s gets one call, though a token is revoked as it is sent",
  async (way) => {
    const bank = await oauthBank();
    const call = vi.fn(() => says("Paid."));
    bank.behind = (await SERVED[way](serverOf({ "tools/list": () => ({ tools: [listed("pay")] }), call }))).config.url;
    const onceover = await startOnceover(clerk(bank));
    await bank.signIn(onceover);
    const run = await onceover.ask();
    bank.beforeCall = vi.fn().mockImplementationOnce(() => bank.revoke());
    await onceover.decide(run);
    expect(await onceover.actionsOf(run)).toMatchObject([{ status: "succeeded", attempt_count: 1 }]);
    expect(call).toHaveBeenCalledOnce();
    expect(bank.auth.grants).toEqual(["authorization_code", "refresh_token"]);
  },
);

test("a tool that needs another scope waits for a sign-in that asks for it, and the others go on", async () => {
  const { bank, onceover } = await signedIn(ALLOW);
  const run = await onceover.call("bank.open_vault");
  expect(run.waiting_on).toMatchObject([{ kind: "sign_in", cause: expect.stringContaining("bank.open_vault") }]);
  await onceover.call("bank.pay");
  await bank.signIn(onceover);
  await ended(onceover, run);
  expect(bank.calls).toEqual(["ada pay", "ada open_vault"]);
});

test("with per_member, each run uses its own member's sign-in, which goes with the member", async () => {
  const bank = await oauthBank();
  const team = await startTeam(clerk(bank, { per_member: true }, ALLOW), { ada: "caller", bob: "caller" });
  const ask = (api, more = {}) => api.runs.create({ agent: "desk", input: "Go.", wait: 60, ...more });
  await bank.signIn(team.ada, "ada");
  const run = await ask(team.bob);
  expect(run.waiting_on).toMatchObject([{ kind: "sign_in" }]);
  expect((await team.ada.signIns.list()).sign_ins).toMatchObject([{ is_signed_in: true, waiting_runs: 0 }]);
  await ask(team.ada);
  await bank.signIn(team.bob, "bob");
  await ended(team, run);
  const borrowed = await ask(team, { actor: { id: team.ada.id } });
  expect(await team.actionsOf(borrowed)).toMatchObject([
    { error: { message: expect.stringContaining("as themselves") } },
  ]);
  expect(bank.calls).toEqual(["ada pay", "bob pay"]);
  await team.members.delete(team.ada.id);
  expect(await team.store.in("default").entities("sign_in", {}, EVERYTHING)).toMatchObject([{ parent: team.bob.id }]);
});

test.skipIf(lacksPython)("with per_member, no run reads a resource with another member's sign-in", async () => {
  const bank = await oauthBank();
  const agents = { desk: runnerAgent(FULL, { "mcp-resource-agent-read-enabled": true }) };
  const config = probeDesk([], { ...bank.config({ per_member: true }), agents });
  const team = await startTeam(config, { ada: "caller", bob: "caller" });
  async function read(api, more = {}) {
    const script = steps(["resources.read", { server_name: "bank", uri: "bank://account" }]);
    return JSON.stringify(seenBy(await api.runs.create({ agent: "desk", ...script, wait: 60, ...more })).results);
  }
  await bank.signIn(team.ada, "ada");
  expect(await read(team.bob)).toContain("needs a sign-in");
  expect(await read(team, { actor: { id: team.ada.id } })).toContain("as themselves");
  await bank.signIn(team.bob, "bob");
  expect(await read(team.ada)).toContain("Of ada.");
  expect(await read(team.bob)).toContain("Of bob.");
});

test("a state works once, for the member who began it, for a while, and with the issuer that it was for", async () => {
  const bank = await oauthBank();
  const team = await startTeam(clerk(bank), { ada: "builder", bob: "builder", eve: "approver" });
  const back = async (who = "ada") =>
    (await bank.auth.visit((await team.ada.signIns.start("bank", BACK)).url, who)).search;
  await expect(team.eve.signIns.start("bank", BACK)).rejects.toMatchObject({ code: "forbidden" });
  await expect(team.ada.signIns.start("bnak", BACK)).rejects.toThrow('"bank"');
  await expect(team.ada.signIns.finish({ query: await back("") })).rejects.toThrow("access_denied");
  await expect(
    team.ada.signIns.finish({ query: (await back()).replace(/iss=[^&]*/, "iss=https://other.example") }),
  ).rejects.toThrow(/issuer/i);
  const late = await back();
  team.clock.advance(HOUR_MS);
  await expect(team.ada.signIns.finish({ query: late })).rejects.toThrow("Start it again");
  const query = await back();
  await expect(team.bob.signIns.finish({ query })).rejects.toThrow("Start it again");
  const both = await Promise.allSettled([1, 2].map(() => team.ada.signIns.finish({ query })));
  expect(both.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  expect(bank.auth.grants).toEqual(["authorization_code"]);
  await expect(team.eve.signIns.delete("bank")).rejects.toMatchObject({ code: "forbidden" });
});

test("signing out revokes the tokens, and the next run waits", async () => {
  const { bank, onceover } = await signedIn(ALLOW);
  await onceover.call("bank.pay");
  await onceover.signIns.delete("bank");
  expect(await bank.auth.provider.RefreshToken.find(bank.auth.issued[1])).toBeUndefined();
  expect(await onceover.call("bank.pay")).toMatchObject({ waiting_on: [{ kind: "sign_in" }] });
});

test("a sign-in outlasts a rotation of the key", async () => {
  const file = join(tempFolder(), "onceover.db");
  const { bank, onceover: first } = await signedIn({}, { file, env });
  const next = "b".repeat(64);
  await rotateKey(first.store, Buffer.from(env.ONCEOVER_SECRET_KEY, "hex"), Buffer.from(next, "hex"), Date.now());
  await first.close();
  const onceover = await startOnceover(clerk(bank, true, ALLOW), { file, env: { ONCEOVER_SECRET_KEY: next } });
  expect(await onceover.call("bank.pay")).toMatchObject({ status: "done" });
});

test.each(["issuer", "authorization_endpoint", "token_endpoint", "registration_endpoint"])(
  "a private address as the %s is refused",
  async (name) => {
    const bank = await oauthBank();
    let hits = 0;
    const hidden = await serveOnLoopback((_request, response) => response.end(String(++hits)));
    const metadata = await (await fetch(`${bank.issuer}/.well-known/openid-configuration`)).json();
    if (name === "issuer") bank.issuer = hidden;
    bank.auth.intercept = ({ url }, response) =>
      url.includes(".well-known") && response.end(JSON.stringify({ ...metadata, [name]: `${hidden}/x` }));
    const onceover = await startOnceover(clerk(bank));
    await expect(onceover.signIns.start("bank", BACK)).rejects.toThrow(
      `add "${new URL(hidden).host}" to allowed_hosts`,
    );
    expect(hits).toBe(0);
  },
);

test("a stored server signs in as a client of its own, and its tokens do not follow it to another URL", async () => {
  const client = {
    client_id: "ours",
    client_secret: "a secret of the client",
    redirect_uris: [BACK.redirect_uri],
    grant_types: ["authorization_code", "refresh_token"],
  };
  const bank = await oauthBank({ clients: [client], features: { registration: { enabled: false } } });
  const onceover = await startOnceover({ allowed_hosts: [bank.url, bank.issuer].map((url) => new URL(url).host) });
  const save = (oauth, url = bank.url) => onceover.mcpServers.replace("bank", { config: { url, oauth } });
  await onceover.mcpServers.create({ name: "bank", config: { url: bank.url, oauth: true } });
  await expect(bank.signIn(onceover)).rejects.toThrow("client_id");
  await expect(save({ client_id: "ours", client_secret: client.client_secret })).rejects.toThrow("secret://NAME");
  await onceover.secrets.set("CLIENT", { value: client.client_secret });
  const oauth = { client_id: "ours", client_secret: "secret://CLIENT", scopes: ["bank", "vault"] };
  await save(oauth);
  await bank.signIn(onceover);
  onceover.clock.advance(HOUR_MS);
  await onceover.decide(await onceover.call("bank.open_vault"));
  expect(bank.calls).toEqual(["ada open_vault"]);
  await save(oauth, `${bank.url}/other`);
  expect((await onceover.signIns.list()).sign_ins).toMatchObject([{ is_signed_in: false }]);
  await onceover.mcpServers.delete("bank");
  expect(await onceover.store.in("default").entities("sign_in", {}, EVERYTHING)).toEqual([]);
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  async function twoNodes() {
    const [bank, file] = [await oauthBank(), await emptyDatabase()];
    const start = () => startOnceover(clerk(bank, true, ALLOW), { file, env });
    return { bank, nodes: [await start(), await start()] };
  }

  test("a sign-in that one node began and another finished wakes a run, and they never spend a refresh token twice", async () => {
    const { bank, nodes } = await twoNodes();
    const run = await nodes[0].ask();
    const { url } = await nodes[0].signIns.start("bank", BACK);
    await nodes[1].signIns.finish({ query: (await bank.auth.visit(url)).search });
    expect(await ended(nodes[0], run)).toMatchObject({ status: "done" });
    for (let round = 1; round <= 3; round++) {
      await bank.revoke();
      const runs = await Promise.all([...nodes, ...nodes].map((node) => node.call("bank.pay")));
      expect(runs.map(({ status }) => status)).toEqual(Array(4).fill("done"));
      expect(bank.auth.grants).toEqual(["authorization_code", ...Array(round).fill("refresh_token")]);
    }
    expect(bank.calls).toHaveLength(13);
  });

  test("a node that stalls in a refresh is not followed by another", async () => {
    const { bank, nodes } = await twoNodes();
    await bank.signIn(nodes[0]);
    await bank.revoke();
    const [arrived, held] = [deferred(), deferred()];
    bank.auth.intercept = () => {
      arrived.resolve();
      return held.promise;
    };
    const stalled = nodes[0].call("bank.pay");
    await arrived.promise;
    await nodes[1].store.cluster.catchUp();
    nodes[1].clock.advance(61_000);
    expect(await nodes[1].call("bank.pay")).toMatchObject({ waiting_on: [{ kind: "sign_in" }] });
    held.resolve();
    await stalled;
    expect(bank.auth.grants).toEqual(["authorization_code", "refresh_token"]);
  });
});
