import { beforeAll, expect, test } from "vitest";
import { ROUTES } from "#routes";
import { callTool } from "../../src/sdk/testing.js";
import { PLUGINS } from "../runners/fixtures.js";
import { desk } from "../support/onceover.js";
import { clientOf, startTeam } from "../support/team.js";
import { ask } from "./fixtures.js";
import { CLAIM, CONFIGS, FLOW, ROLES, ROUTE_TABLE, SAID, TABLE } from "./route-table.js";

async function startWalk() {
  const tools = [
    { name: "refund", execute: () => ({}), undo: () => ({ tool: "refund", args: { amount: 0 } }) },
    { name: "wire", execute: () => Promise.reject(new Error("The reply was lost.")) },
  ];
  const rules = [
    { tool: "refund", then: "ask", approvers: ["requester", "role:owner", "role:admin", "role:approver"] },
    { tool: "wire", then: "allow" },
  ];
  const steps = [callTool("refund", { amount: 1 }), callTool("refund", { amount: 2 }), "Done."];
  const members = { ...Object.fromEntries(ROLES.map((role) => [role, role])), second: "caller" };
  return startTeam(desk(tools, steps, { policy: { rules }, plugins: [PLUGINS.python] }), members);
}

/** Each operation's method and path. */
let routes: object;
beforeAll(async () => {
  const { paths } = (await (await startWalk()).nobody.http("GET", "/openapi.json")).body;
  const rows = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => [operationId, { method: method.toUpperCase(), path }]),
  );
  routes = Object.fromEntries(rows);
});

const storing =
  (group) =>
  async ({ team, name }) =>
    team[group].create({ name, config: CONFIGS[group] });
const project = ({ team }) => team.projects.create({ name: "Desk" });

async function workflow(given, executable = FLOW) {
  const { id } = await project(given);
  const made = await given.team.workflows.create(id, { name: "Reply", executable });
  return { ...made, id, workflow_id: made.id, version: 1 };
}

async function refunded({ starter, name }) {
  const { waiting_on } = await starter.runs.create({ tool: "refund", args: { name }, wait: 60 });
  return starter.approvals.decide(waiting_on[0].id, { decision: "approve", wait: 60 });
}

/** Each makes a fresh thing, and gives the path's parameters. Runs are `starter`'s, and personal things `holder`'s. */
const THINGS = {
  ...Object.fromEntries(Object.keys(CONFIGS).map((group) => [group, storing(group)])),
  run: ({ starter }) => ask(starter),
  approval: async ({ starter }) => ({ id: (await ask(starter)).approval_id }),
  action: async ({ starter, name }) =>
    (await starter.runs.create({ tool: "wire", args: { name }, wait: 60 })).waiting_on[0],
  undoable: async (given) => ({ id: (await refunded(given)).action_id }),
  undoableRun: async (given) => ({ id: (await refunded(given)).run_id }),
  thread: async ({ starter }) => ({ id: (await starter.runs.cancel((await ask(starter)).id)).thread_id }),
  async grant({ starter }) {
    const choice = { decision: "approve", grant: { calls: 1, when: "args.amount == 1" }, wait: 60 };
    return { id: (await starter.approvals.decide((await ask(starter)).approval_id, choice)).grant_id };
  },
  invite: ({ team, email }) => team.invites.create({ email, role: "viewer" }),
  member: ({ team, name }) => team.join(name, "viewer"),
  key: ({ holder }) => holder.apiKeys.create({ name: "a key" }),
  secrets: ({ team, name }) => team.secrets.set(name, { value: "a secret value" }),
  mySecrets: ({ holder, name }) => holder.mySecrets.set(name, { value: "a secret value" }),
  guarded: ({ team, name }) =>
    team.guard.propose({ app: "billing", tool: { name, side_effect: "read" }, args: {}, session: "desk", ...CLAIM }),
  plugin: () => ({ author: "test", name: "probe" }),
  runnerAgent: ({ team, name }) => team.agents.create({ name, config: { runner: { id: "plugin:test/probe/bare" } } }),
  async wrapper({ team, name }) {
    const loan = { about: "A server", trust_annotations: true, tools: [] };
    await team.operator.send("POST", "/mcp/loan", loan, { "onceover-lender": `${name}/1` });
    return { id: name };
  },
  chat: ({ name }) => ({ agent: "desk", chat: name }),
  async completion({ starter, name }) {
    const client = starter.http ? starter : clientOf(starter);
    const messages = [{ ...SAID, content: name }];
    return (await client.http("POST", "/v1/chat/completions", { model: "desk", messages })).body;
  },
  roundtable: ({ team }) => team.roundtables.create(TABLE),
  project,
  workflow,
  anyWorkflow: async (given) => ({ id: (await workflow(given)).workflow_id }),
  workflowRun: async (given) =>
    given.team.runs.create({ workflow_id: (await workflow(given)).workflow_id, input: "Hi" }),
  async hook(given) {
    await given.team.secrets.set("HOOK", { value: `whsec_${btoa("a key of twenty-four bytes")}` });
    const hook = { id: "hook", type: "webhook_in", config: { secret_ref: "secret://HOOK" } };
    const executable = {
      ...FLOW,
      nodes: [...FLOW.nodes, hook],
      edges: [...FLOW.edges, { source: "hook", target: "reply" }],
    };
    return (await workflow(given, executable)).triggers[0];
  },
};

/** Who calls, whose things they are tried on, and what the table says that they get. */
async function visitsOf(team, roles, { status = 200, open, actors, confined, on, stranger = on ? 404 : status }) {
  // The strongest key there is: an actor must have none of its rights.
  const app = await team.keyOf(team.owner, { can_act_as: true });
  const actor = (id) => ({
    client: app,
    headers: { "onceover-actor": JSON.stringify({ id }) },
    starter: team.as({ id: "u1" }),
  });
  const foreign = { expected: on ? 404 : status, isBlind: true };
  return {
    "no credential": { client: team.nobody, expected: open ? status : 401 },
    "another workspace": { client: await team.stranger(), expected: stranger, isBlind: true },
    "an actor": { ...actor("u1"), expected: actors || open ? status : 403 },
    "a mounted actor": {
      client: clientOf(team.as({ id: "u1" })),
      starter: team.as({ id: "u1" }),
      expected: actors ? status : 403,
    },
    ...(confined && {
      "another actor": { ...actor("u2"), ...foreign },
      "an actor with the starter's id": { ...actor(team.caller.id), starter: team.caller, ...foreign },
      "another caller": { client: team.second, ...foreign },
    }),
    ...Object.fromEntries(
      ROLES.map((role) => [
        role,
        { client: team[role], holder: team[role], expected: roles.includes(role) ? status : 403 },
      ]),
    ),
  };
}

test("the table has every route of the OpenAPI document, and no other", () => {
  expect(Object.keys(ROUTE_TABLE).sort()).toEqual(Object.keys(routes).sort());
});

test.each(Object.keys(ROUTE_TABLE))("%s answers each kind of caller as the table says", async (operation) => {
  const team = await startWalk();
  const { method, path } = routes[operation];
  const [roles, row = {}] = ROUTE_TABLE[operation];
  const [got, wanted] = [{}, {}];
  for (const [index, [who, visit]] of Object.entries(await visitsOf(team, roles, row)).entries()) {
    const { client, headers, expected, isBlind = false, starter = team.caller, holder = team.owner } = visit;
    const fresh = { name: `thing_${index}_`, email: `new${index}@example.com` };
    const thing = await THINGS[row.on ?? row.lists]?.({ team, starter, holder, ...fresh });
    const body = typeof row.body === "function" ? row.body({ ...fresh, ...thing }) : row.body;
    const filled = path.replaceAll(/\{(\w+)\}/g, (_whole, name) => thing[name]);
    const response = await client.send(method, filled + (row.query ?? ""), body, headers);
    [got[who], wanted[who]] = [{ status: response.status }, { status: expected }];
    if (!row.lists) await response.body?.cancel();
    else {
      got[who].isListed = (await response.text()).includes(thing.id ?? thing.name);
      wanted[who].isListed = expected === 200 && !isBlind;
    }
  }
  expect(got).toEqual(wanted);
});

/** These change nothing, end their own credential, need a signature, or follow another's protocol. */
const UNKEYED =
  /^(approvals\.preview|policy\.test|workflows\.check|auth\.logout|auth\.resetPassword|hold\.lift|hooks\.|signIns\.|callbacks\.|chat\.)/;
const CHANGES = Object.keys(ROUTES).filter((name) => ROUTES[name].method !== "GET" && !UNKEYED.test(name));

test.each(CHANGES)("%s, sent again with its idempotency key, succeeds and changes nothing", async (operation) => {
  const team = await startWalk();
  const { method, path } = routes[operation];
  const [, row = {}] = ROUTE_TABLE[operation];
  const fresh = { name: "thing", email: "new@example.com" };
  const thing = await THINGS[row.on]?.({ team, starter: team.caller, holder: team.owner, ...fresh });
  const body = typeof row.body === "function" ? row.body({ ...fresh, ...thing }) : row.body;
  const filled = path.replaceAll(/\{(\w+)\}/g, (_whole, name) => thing[name]);
  async function send() {
    const { status, body: reply } = await team.owner.http(method, filled, body, { "idempotency-key": "once" });
    const { runs } = await team.runs.list();
    const audit = await team.audit.list({ limit: 1000 });
    return { status, made: [reply.id, reply.run_id, reply.key, reply.token], runs: runs.map(({ id }) => id), audit };
  }
  const first = await send();
  expect([first.status, await send()]).toEqual([row.status ?? 200, first]);
});

test("another workspace's counts and events are its own", async () => {
  const team = await startWalk();
  await ask(team);
  const stranger = await team.stranger();
  expect(await stranger.stats()).toMatchObject({ facts: 0, approvals_pending: 0 });
  await stranger.agents.create({ name: "desk", config: CONFIGS.agents });
  const own = await ask(stranger);
  const events = stranger.events();
  expect((await events.next()).value.data.id).toBe(own.id);
  await events.return();
});
