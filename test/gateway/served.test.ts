import { mkdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { project } from "../support/server.js";
import { factsOf, overHttp, overStdio, textOf } from "./clients.js";
import { approveAll, EDIT, example, installed, onDemand, PATIENCE } from "./processes.js";

function notesProject(gateway = {}) {
  const config = parse(example("yaml"));
  const { files } = config.mcp_servers;
  [files.command, ...files.args] = installed([files.command, ...files.args]);
  Object.assign(config.gateway, gateway);
  const home = project(config);
  mkdirSync(home.path("notes"));
  return home;
}

test("the official clients each make a gated edit once, through a time-out, a retry and a crash", async () => {
  const home = notesProject();
  const kinds = ["v1", "v2", "v2 (2026)"];
  const paths = kinds.map((_, index) => home.path(`notes/${index}.txt`));
  for (const index of kinds.keys()) home.touch(`notes/${index}.txt`, "Milk");
  const first = await home.serve();
  const clients = await Promise.all(kinds.map((kind) => overHttp(kind, first.url, first.key)));
  const editAll = (how) => clients.map(({ call }, index) => call("files__edit_file", EDIT(paths[index]), how));
  await clients[0].client.listTools();

  for (const _attempt of ["first", "retry"]) {
    await Promise.all(editAll({ timeout: 300 }).map((edit) => expect(edit).rejects.toThrow(/timed out/)));
  }
  await expect.poll(async () => (await first.api.stats()).approvals_pending, PATIENCE).toBe(3);
  await first.kill();
  const { api } = await home.serve(["--port", new URL(first.url).port]);
  await approveAll(api, 3);
  await expect.poll(async () => (await api.stats()).runs.done, PATIENCE).toBe(3);

  for (const result of await Promise.all(editAll())) expect(result.structuredContent.content).toContain("+Milk, eggs");
  expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(Array(3).fill("Milk, eggs"));
  expect((await api.actions.list()).actions).toHaveLength(3);
}, 60_000);

test("over stdio, the project's server starts on demand, and again after a crash", async () => {
  const home = notesProject({ hold_seconds: 0.1 });
  home.touch("notes/list.txt", "Milk");
  const edit = EDIT(home.path("notes/list.txt"));
  const server = onDemand(home.path(".onceover"));
  const { client, call, outcome, errors } = await overStdio("v2 (2026)", [], { cwd: home.folder });
  const pending = await call("files__edit_file", edit);
  const { url } = server.about();
  expect(textOf(pending)).toContain(`${url}/approvals/apr_`);

  server.kill();
  expect(client.getNegotiatedProtocolVersion()).toMatch(/^2026/);
  expect(factsOf(await call("files__edit_file", edit))).toEqual(factsOf(pending));
  await approveAll(server.api());
  expect(textOf(await outcome(pending))).toContain("+Milk, eggs");
  expect(textOf(await call("files__read_text_file", { path: edit.path }))).toBe("Milk, eggs");
  expect(errors).toEqual([]);
}, 60_000);
