import { Socket } from "node:net";
import { onTestFinished, vi } from "vitest";
import { OnceoverError } from "../../src/lib/errors.js";
import { callTool } from "../../src/sdk/testing.js";
import { listen, shop } from "../api/fixtures.js";
import { PLUGINS } from "../runners/fixtures.js";
import { startTeam } from "../support/team.js";
import { BODIES, workflows } from "./examples.js";

export const HOOK_SECRET = `whsec_${btoa("a key of twenty-four bytes")}`;
export const SLACK_SECRET = "a signing secret";

/** Made-up code is never run. */
const NO_SANDBOX = {
  start: () => Promise.reject(new OnceoverError("resource_unavailable", "No cell runs here.")),
  warm: async () => {},
  close: async () => {},
};

/** Made-up URLs are never contacted, or even looked up: until the test ends, a socket reaches only these. */
function allowOnly(urls) {
  const allowed = urls.map((url) => new URL(url).host);
  const { connect } = Socket.prototype;
  const spy = vi.spyOn(Socket.prototype, "connect").mockImplementation(function (...args) {
    const [first, second] = args.flat();
    const { host, port } = typeof first === "object" ? first : { port: first, host: second };
    if (allowed.includes(`${host}:${port}`)) return connect.apply(this, args);
    process.nextTick(() => this.destroy(Object.assign(new Error("Not a test's server"), { code: "ECONNREFUSED" })));
    return this;
  });
  onTestFinished(() => spy.mockRestore());
}

/** A server on loopback with one of everything. `fill` puts real ids in place of each @@NAME@@. */
export async function startSite(file) {
  const mock = await listen({ fetch: async () => Response.json({ error: "refused" }, { status: 400 }) });
  const steps = [callTool("refund", { amount: 40 }, "call_1"), callTool("refund", { amount: 41 }), "Refunded."];
  const slack = { type: "slack", token: "t", signing_secret: SLACK_SECRET, channel: "C1", api_url: mock.url };
  const { config } = shop({
    steps,
    plugins: [PLUGINS.python],
    allowed_hosts: [new URL(mock.url).host],
    channels: { slack: { ...slack, events: [] } },
    gateway: { tools: ["*"], hold_seconds: 0 },
    limits: { sign_in_failures: 1e6, sign_ups_per_minute: 1e6 },
  });
  const env = { ONCEOVER_SECRET_KEY: "ab".repeat(32) };
  const team = await startTeam(config, { owner: "owner" }, { file, env, sandbox: NO_SANDBOX });
  const server = await listen(team);
  allowOnly([mock.url, server.url, ...(file.startsWith("postgres") ? [file] : [])]);
  await team.secrets.set("HOOK", { value: HOOK_SECRET });

  let count = 0;
  const name = () => `thing${++count}`;
  const made = new Map();
  const current = async (kind) => made.get(kind) ?? made.set(kind, await makers[kind]()).get(kind);
  const idOf = async (promise) => (await promise).id;
  const example = async (operation, at = 0) => JSON.parse(await fill(JSON.stringify(BODIES[operation][at])));
  const stored =
    (group, at = 0) =>
    async () =>
      (await team[group].create(await example(`${group}.create`, at))).name;
  const secret = (group) => async () => (await team[group].set(name(), { value: "a secret value" })).name;
  const waiting = async () => (await team.ask()).waiting_on[0].id;
  const newWorkflow = async (at) =>
    team.workflows.create(await current("project"), { name: name(), executable: workflows(mock.url).at(at) });

  const makers = {
    mock: () => mock.url,
    run: () => idOf(team.ask()),
    approval: waiting,
    action: async () => (await team.call("wire", { name: name() })).waiting_on[0].id,
    thread: async () => (await team.ask({ agent: "chat" })).thread_id,
    grant: async () => (await team.approvals.decide(await waiting(), BODIES["approvals.decide"][0])).grant_id,
    invite: () => idOf(team.invites.create({ email: `${name()}@example.com`, role: "viewer" })),
    member: () => idOf(team.join(name(), "viewer")),
    key: () => idOf(team.apiKeys.create({ name: name() })),
    ...Object.fromEntries(["agents", "tools", "providers", "mcpServers"].map((group) => [group, stored(group)])),
    runner: stored("agents", 2),
    secrets: secret("secrets"),
    mySecrets: secret("mySecrets"),
    roundtable: async () => idOf(team.roundtables.create(await example("roundtables.create"))),
    project: () => idOf(team.projects.create({ name: name() })),
    workflow: () => idOf(newWorkflow(count % 4)),
    flowRun: async () => idOf(team.runs.create({ workflow_id: await current("workflow"), input: "Go." })),
    hook: async () => (await newWorkflow(0)).triggers[0].key,
    guarded: async () => idOf(team.guard.propose(await example("guard.propose"))),
    async wrapper() {
      const [wrapper, loan] = [name(), { about: "A server", trust_annotations: true, tools: [] }];
      await server.send("POST", "/mcp/loan", loan, { "onceover-lender": `${wrapper}/1` });
      return wrapper;
    },
    async chat() {
      const body = await example("chat.send");
      const { text } = await server.send("POST", "/v1/chat/desk", body);
      made.set("reply", /run_\w+/.exec(text)?.[0]).set("approval", /apr_\w+/.exec(text)?.[0]);
      return body.id;
    },
    reply: async () => (await current("chat")) && made.get("reply"),
    completion: async () =>
      (await server.send("POST", "/v1/chat/completions", await example("chat.complete", 1))).body.id,
  };
  const fresh = { name, email: () => `${name()}@example.com` };

  async function fill(text) {
    let filled = text;
    for (const [mark, kind] of text.matchAll(/@@(\w+)@@/g)) {
      const value = fresh[kind]?.() ?? (await current(kind));
      filled = filled.replace(mark, () => value);
    }
    return filled;
  }

  /** A change may have used things up, so the next request gets new ones. */
  const renew = () => made.clear();
  return { team, url: server.url, fill, renew };
}
