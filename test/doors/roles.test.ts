import { expect, test, vi } from "vitest";
import { DEFAULT_WORKSPACE, ROLES } from "../../src/domain/caller.js";
import { perform } from "../../src/services/perform.js";
import { startOnceover } from "../support/onceover.js";
import { shop } from "./fixtures.js";

// The spy only shows the services that a real instance passes, so that other callers can be tried on them.
vi.mock("../../src/services/perform.js", { spy: true });

async function open() {
  const onceover = await startOnceover(shop().config);
  const [run, lone] = [await onceover.ask(), await onceover.call("wire")];
  const [real] = perform.mock.lastCall;
  const services = { ...real, catalogues: () => real.catalogues(DEFAULT_WORKSPACE) };
  const as =
    (role, workspace_id = DEFAULT_WORKSPACE) =>
    (name, id, input = {}) => {
      const caller = { workspace_id, member: { id: `a-${role}`, email: null, role, groups: [] }, via: "api" };
      return perform(services, caller, { name, params: id ? { id } : {}, input });
    };
  const approval_id = run.waiting_on[0].id;
  const ofTheRun = [
    ...["get", "events", "journal", "actions", "cancel"].map((verb) => [`runs.${verb}`, run.id]),
    ["runs.resume", run.id, { decisions: [{ approval_id, decision: "approve" }] }],
    ["runs.create", undefined, { agent: "chat", input: "Hi", thread_id: run.thread_id, if_busy: "supersede" }],
    ["threads.get", run.thread_id],
    ["threads.delete", run.thread_id],
  ];
  return { onceover, run, as, ofTheRun, approval_id, action_id: lone.waiting_on[0].id };
}

const statusOf = (call) => call.then(() => 200).catch(({ status }) => status);

test.each(ROLES)("the role %s does what it may and no more", async (role) => {
  const { as, approval_id, action_id } = await open();
  const only = (...roles) => (["owner", "admin", ...roles].includes(role) ? 200 : 403);
  const start = (actor) => as(role)("runs.create", undefined, { agent: "chat", input: "Hi", actor });
  expect(await statusOf(start({ id: `a-${role}` }))).toBe(only("builder", "caller"));
  expect(await statusOf(start({ id: "another" }))).toBe(only());
  expect(await statusOf(start({ id: `a-${role}`, attributes: { vip: true } }))).toBe(only());
  expect(await statusOf(as(role)("actions.list"))).toBe(only("builder", "approver", "viewer"));
  expect(await statusOf(as(role)("approvals.decide", approval_id, { decision: "approve" }))).toBe(only("approver"));
  expect(await statusOf(as(role)("actions.resolve", action_id, { outcome: "abandon" }))).toBe(only("approver"));
});

test("a caller reaches its own runs and threads, and nobody else's", async () => {
  const { as, ofTheRun } = await open();
  for (const call of ofTheRun) expect(await statusOf(as("caller")(...call)), call[0]).toBe(404);
  const own = await as("caller")("runs.create", undefined, { agent: "desk", input: "Go.", wait: 60 });
  expect(await as("caller")("runs.get", own.id)).toEqual(own);
  expect(await statusOf(as("caller")("approvals.decide", own.waiting_on[0].id, { decision: "approve" }))).toBe(403);
  expect((await as("caller")("runs.cancel", own.id)).status).toBe("cancelled");
  expect((await as("caller")("threads.get", own.thread_id)).id).toBe(own.thread_id);
});

test("another workspace's ids find nothing", async () => {
  const { onceover, run, as, ofTheRun, approval_id, action_id } = await open();
  const stranger = as("owner", "other");
  for (const call of [
    ...ofTheRun,
    ["approvals.get", approval_id],
    ["approvals.list", undefined, { run_id: run.id }],
    ["approvals.decide", approval_id, { decision: "approve" }],
    ["actions.get", action_id],
    ["actions.resolve", action_id, { outcome: "abandon" }],
  ]) {
    expect(await statusOf(stranger(...call)), call[0]).toBe(404);
  }
  for (const plural of ["runs", "actions", "approvals"]) expect((await stranger(`${plural}.list`))[plural]).toEqual([]);
  expect(await stranger("stats")).toMatchObject({ facts: 0, approvals_pending: 0 });
  expect(await onceover.runs.get(run.id)).toEqual(run);
});
