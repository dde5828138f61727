import { expect, test } from "vitest";
import { ask, chain, say, serveProject } from "./fixtures.js";

const saying = (text) => chain([say(text)]);
const entitiesOf = (server, kind, workspace = "default") =>
  server.onceover.store.in(workspace).entities(kind, {}, { limit: 100, order: "asc" });

test("projects are created, listed, changed and deleted", async () => {
  const server = await serveProject();
  const { projects } = server.client;
  const other = await projects.create({ name: " Other " });
  expect(other).toMatchObject({ name: "Other", config: { api_workflow_id: null } });
  const first = await projects.list({ limit: 1 });
  expect(first.projects).toEqual([server.project]);
  expect(await projects.list({ cursor: first.next_cursor })).toEqual({ projects: [other], next_cursor: null });

  const { id } = await server.add(saying("Hi."));
  const update = (input) => projects.update(server.project.id, input);
  await update({ config: { api_workflow_id: id } });
  expect(await update({ name: "New" })).toMatchObject({ name: "New", config: { api_workflow_id: id } });
  expect((await update({ config: { api_workflow_id: null } })).config).toEqual({ api_workflow_id: null });
  await expect(update({ config: { api_workflow: id } })).rejects.toThrow('Did you mean "api_workflow_id"?');
  await expect(projects.update(other.id, { config: { api_workflow_id: id } })).rejects.toMatchObject({ status: 422 });
  await expect(server.client.workflows.get(other.id, id)).rejects.toMatchObject({ status: 404 });

  expect(await projects.delete(other.id)).toEqual({ id: other.id, deleted: true });
  await expect(projects.get(other.id)).rejects.toMatchObject({ status: 404 });
});

test("each save is a version, and a restore is the next one", async () => {
  const server = await serveProject();
  const sent = { id: "triage", version: 1, ...saying("One.") };
  const workflow = await server.add(sent);
  expect(workflow).toMatchObject({ version: 1, project_id: server.project.id, triggers: [] });
  expect(workflow.executable).toEqual(sent);
  expect((await server.save(workflow, saying("Two."))).body).toMatchObject({ version: 2, name: "Flow" });
  expect((await server.run()).body.answer).toBe("Two.");

  expect((await server.post(`${workflow.path}/versions/1/restore`)).body).toMatchObject({ version: 3 });
  await server.restart();
  expect((await server.run()).body.answer).toBe("One.");
  expect((await server.get(`${server.path}/workflows`)).body.workflows).toMatchObject([
    { version: 3, executable: sent },
  ]);
  const page = (await server.get(`${workflow.path}/versions?limit=2`)).body;
  expect(page.versions).toMatchObject([{ version: 3, restored_from: 1, created_by: "owner" }, { version: 2 }]);
  expect((await server.get(`${workflow.path}/versions?cursor=${page.next_cursor}`)).body.versions).toHaveLength(1);
  expect((await server.get(`${workflow.path}/versions/2`)).body.executable).toEqual(saying("Two."));
  for (const missing of ["0", "4", "x"]) {
    expect((await server.get(`${workflow.path}/versions/${missing}`)).body.error.message).toContain("It has 1 to 3");
  }
});

test("an invalid workflow gets every problem with its pointer, and nothing is stored", async () => {
  const server = await serveProject();
  const broken = chain([
    ["a", "agent", { model: "nowhere:model" }],
    ["b", "tool_call", { tool_id: "refnud" }],
    ["c", "transform", { expression: "1 +" }],
  ]);
  broken.edges.push({ source: "a", target: "z" });
  const { status, body } = await server.post(`${server.path}/workflows`, { name: "Bad", executable: broken });
  expect([status, body.error.code]).toEqual([422, "invalid_definition"]);
  expect(body.error.details.problems.map(({ pointer }) => pointer).sort()).toEqual([
    "/edges/3/target",
    "/nodes/0/config/model",
    "/nodes/1/config/tool_id",
    "/nodes/2/config/expression",
    "/nodes/2/config/output_key",
  ]);
  expect(await entitiesOf(server, "workflow")).toEqual([]);
  expect((await server.post(`${server.path}/workflows`, { name: "Bad" })).status).toBe(400);

  const workflow = await server.add(saying("Hi."));
  for (const executable of [broken, null, "text"]) expect((await server.save(workflow, executable)).status).toBe(422);
  expect(await entitiesOf(server, "workflow_version")).toHaveLength(1);
});

test("a version that can no longer run is not restored", async () => {
  const server = await serveProject({ agents: { desk: { model: "fake:Hi." } } });
  const workflow = await server.add(chain([["reply", "agent", { agent_ref: "desk" }]]));
  await server.save(workflow, saying("Two."));
  await server.restart({ agents: {} });
  expect((await server.post(`${workflow.path}/versions/1/restore`)).status).toBe(422);
});

test("racing saves each get a version of their own, and a repeated key gets its first", async () => {
  const server = await serveProject();
  const workflow = await server.add(saying("First."));
  const save = (n) => server.save(workflow, saying(`Save ${n}.`), { "idempotency-key": `key-${n}` });
  const replies = await Promise.all(Array.from({ length: 12 }, (_, n) => save(n)));
  expect(replies.map(({ body }) => body.version).sort((a, b) => a - b)).toEqual(replies.map((_, n) => n + 2));
  for (const [n, { body }] of replies.entries()) {
    expect((await server.get(`${workflow.path}/versions/${body.version}`)).body.executable).toEqual(
      saying(`Save ${n}.`),
    );
    expect((await save(n)).body).toEqual(body);
  }
  expect((await server.get(workflow.path)).body.version).toBe(13);
});

test("a paused run is changed by neither an edit nor a deletion", async () => {
  const server = await serveProject();
  const workflow = await server.add(chain([ask(), say("Old.")]));
  const [first, second] = [(await server.run()).body, (await server.run()).body];
  const resume = async ({ thread_id }) => (await server.run({ thread_id, resume: { value: "ship" } })).body;
  await server.save(workflow, saying("New."));
  await server.restart();
  expect(await resume(first)).toMatchObject({ status: "done", answer: "Old." });
  expect((await server.send("DELETE", workflow.path)).status).toBe(200);
  await server.restart();
  expect(await resume(second)).toMatchObject({ status: "done", answer: "Old." });
});

test("the workflow that the config names cannot be deleted, even in a race with naming it", async () => {
  const server = await serveProject();
  const { workflows, projects } = server.onceover;
  const [{ id }, project] = [await server.add(saying("Hi.")), server.project.id];
  const name = (api_workflow_id) => projects.update(project, { config: { api_workflow_id } });
  await name(id);
  await expect(workflows.delete(project, id)).rejects.toMatchObject({ status: 409 });
  await name(null);
  const outcomes = await Promise.allSettled([workflows.delete(project, id), name(id)]);
  expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
});

test("deleting a project leaves nothing behind, even of a workflow that is being added", async () => {
  const server = await serveProject();
  const executable = chain([["hook", "webhook_in", { secret_ref: "secret://HOOK" }], say("Hi.")]);
  await server.add(executable);
  await server.add(chain([["timer", "schedule", { cron: "0 2 * * *" }], say("Hi.")]));
  const { workflows, projects } = server.onceover;
  const { id } = server.project;
  await Promise.allSettled([workflows.create(id, { name: "Late", executable }), projects.delete(id)]);
  for (const kind of ["project", "workflow", "workflow_version", "schedule"]) {
    expect(await entitiesOf(server, kind), kind).toEqual([]);
  }
  expect(await entitiesOf(server, "hook", "system")).toEqual([]);
});

test("two workflows whose authors gave them one id each call themselves", async () => {
  const server = await serveProject();
  const countdown = (last) => ({
    id: "flow",
    entry_node: "route",
    state: { again: { type: "bool", default: true }, who: { type: "str" } },
    nodes: [
      { id: "route", type: "router", config: { expression: "again", cases: { true: "self" }, default: last[0] } },
      {
        id: "self",
        type: "subworkflow",
        config: { workflow_id: "flow", input_mapping: { again: "false" }, output_mapping: { who: "who" } },
      },
      { id: last[0], type: last[1], config: last[2] },
      { id: "end", type: "end", config: {} },
    ],
    edges: ["self", last[0]].map((source) => ({ source, target: "end" })),
  });
  const inner = await server.add(countdown(["name", "transform", { expression: "'inner'", output_key: "who" }]));
  const outer = await server.add(
    countdown(["other", "subworkflow", { workflow_id: inner.id, output_mapping: { who: "who" } }]),
  );
  const run = await server.client.runs.create({ workflow_id: outer.id, wait: 60 });
  expect(run).toMatchObject({ status: "done", output: { who: "inner" } });
});
