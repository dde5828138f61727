import { expect, test } from "vitest";
import { ask, chain, say, serveProject, use } from "./fixtures.js";

const PASSWORD = "a long enough password";
const bearer = (token) => ({ authorization: `Bearer ${token}` });

async function member(server, email, role) {
  const { token } = (await server.post("/v1/invites", { email, role })).body;
  const { body } = await server.post("/v1/auth/register", { email, password: PASSWORD, invite: token });
  return bearer(body.access_token);
}

async function twoCallers(server) {
  return [await member(server, "a@example.com", "caller"), await member(server, "b@example.com", "caller")];
}

async function twoActors(server) {
  const { key } = (await server.post("/v1/api-keys", { name: "App", role: "caller", can_act_as: true })).body;
  return ["a", "b"].map((id) => ({ ...bearer(key), "onceover-actor": JSON.stringify({ id }) }));
}

test.each([
  ["callers", twoCallers],
  ["actors", twoActors],
])("%s run a project, and reach only their own threads", async (_, makeTwo) => {
  const server = await serveProject();
  const workflow = await server.add(chain([ask(), say("Shipped.")]));
  const [mine, theirs] = await makeTwo(server);
  const key = { "idempotency-key": "same" };
  const { thread_id, approvals } = (await server.run({}, { ...mine, ...key })).body;
  expect((await server.run({}, { ...theirs, ...key })).body.thread_id).not.toBe(thread_id);

  const resume = { value: "ship", approval_id: approvals[0].id };
  const foreign = await server.run({ thread_id, resume }, theirs);
  const unknown = await server.run({ thread_id: "thr_unknown", resume }, theirs);
  expect([foreign.status, foreign.text]).toEqual([409, unknown.text.replace("thr_unknown", thread_id)]);
  expect((await server.run({ thread_id, if_busy: "supersede" }, theirs)).status).toBe(404);
  expect((await server.save(workflow, chain([say("Mine.")]), mine)).status).toBe(403);
  expect((await server.run({ thread_id, resume }, mine)).body).toMatchObject({ status: "done", answer: "Shipped." });
});

test("an actor who takes a trigger's name gets nothing of its runs", async () => {
  const server = await serveProject();
  const workflow = await server.add(chain([["timer", "schedule", { cron: "* * * * *" }], ask()]));
  server.clock.advance(60_000);
  await expect.poll(server.runs).toMatchObject([{ status: "waiting" }]);
  const [{ thread_id, waiting_on }] = await server.runs();
  const [app] = await twoActors(server);
  const namesake = { ...app, "onceover-actor": JSON.stringify({ id: `trigger:${workflow.id}` }) };
  expect((await server.run({ thread_id, resume: { value: "ship" } }, namesake)).status).toBe(409);
  const answer = { decision: "respond", value: "ship" };
  expect((await server.post(`/v1/approvals/${waiting_on[0].id}/decision`, answer, namesake)).status).toBe(404);
});

test("an approver may resume a project's thread but not start one, and a viewer neither", async () => {
  const server = await serveProject();
  await server.add(chain([use("refund")]));
  const approver = await member(server, "a@example.com", "approver");
  const viewer = await member(server, "v@example.com", "viewer");
  const resume = { thread_id: (await server.run()).body.thread_id, resume: { value: "approve" } };
  expect([(await server.run({}, approver)).status, (await server.run(resume, viewer)).status]).toEqual([403, 403]);
  expect([(await server.run(resume, approver)).body.status, server.refunds.length]).toEqual(["done", 1]);
});
