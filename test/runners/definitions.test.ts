import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { counting, startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";
import { lacksPython, probeDesk, runnerAgent, seenBy, steps, toolCall, writePlugin } from "./fixtures.js";

const BARE = "plugin:test/probe/bare";
const withFields = (...config_schema) => ({ runners: [{ name: "bare", config_schema }] });

test("a broken manifest disables its plugin alone, and names the file and the field", async () => {
  const folder = tempFolder();
  const broken = {
    a: [{ command: "python3 main.py" }, "command: expected a list"],
    b: [{ runners: [{ name: "x", permission: [] }] }, 'runners[0].permission: unknown key "permission". Did you mean'],
    c: [withFields({ name: "x", type: "prompt" }), 'runners[0].config_schema[0].type: "prompt" is not allowed'],
    d: [withFields({ name: "x", type: "number", default: "1" }), "config_schema[0].default: expected a number"],
    e: [withFields({ name: "x", type: "select" }), "options: is required for a select"],
    f: [withFields({ name: "x", type: "secret", default: "hunter2" }), "a secret has no default"],
    g: [{ runners: [{ name: "x" }, { name: "x" }] }, 'runners[1].name: "x" is given twice'],
    h: [{ version: 1.1 }, "version: expected string, received number. Put it in quotes."],
    i: ["author: [", "not valid YAML"],
    j: ["", "the file is empty"],
    twin: [{}, "another manifest is also test/probe 1.0.0"],
  };
  for (const [name, [manifest]] of Object.entries(broken)) writePlugin(folder, name, manifest);
  const saved =
    "\ufeffauthor: test\r\nname: probe\r\n\r\nversion: 1.0.0\r\ncommand: [x]\r\nrunners:\r\n- name: bare\r\n  permissions: [Tools]";
  writePlugin(folder, "sound", saved);
  const onceover = await startOnceover({ plugins: [folder], agents: { desk: runnerAgent("plugin:test/lost/x") } });
  const listed = await onceover.runners.list();
  expect(listed.runners).toMatchObject([{ id: BARE, permissions: ["tools"] }]);
  expect(listed.broken).toHaveLength(Object.keys(broken).length);
  for (const [index, [name, [, cause]]] of Object.entries(broken).entries()) {
    expect(listed.broken[index].message).toContain(join(name, "plugin.yaml"));
    expect(listed.broken[index].message).toContain(cause);
  }
  const { error } = await onceover.ask();
  expect(error).toEqual({ code: "plugin_unavailable", message: expect.stringContaining("command: expected a list") });
});

test.each([
  [{ plugins: ["no-such-folder"] }, 'plugins[0]: cannot read the folder "no-such-folder"'],
  [{ plugins: "plugins" }, "plugins: expected a list of folders"],
  [{ agents: { desk: runnerAgent("plugin:test/probe/ful") } }, 'Did you mean "plugin:test/probe/full"?'],
  [{ agent: { allowed_tools: ["refnud"] } }, 'agents.desk.allowed_tools[0]: "refnud" matches no tool'],
  [{ agent: { model: "fake:Hello." } }, 'agents.desk.model: unknown key "model"'],
  [{ settings: { model: 5 } }, 'agents.desk.runner_config["plugin:test/probe/full"].model: expected string'],
])("the config %j is refused", async (more, cause) => {
  await expect(startOnceover(probeDesk([], more))).rejects.toThrow(cause);
});

test("each type of setting takes its own values, and any other gets 422", async () => {
  const types = {
    string: ["a", 1],
    text: ["a\nb", ["a"]],
    number: [0.5, "1"],
    boolean: [false, "false"],
    select: ["low", "lowest"],
    secret: ["secret://KEY", "sk-a-literal-value"],
    model: ["fake:Hello.", "gpt"],
    tools: [["refund"], "refund"],
    "prompt-editor": [[{ role: "user", content: "Hi" }], "Hi"],
  };
  const options = ["low", { value: "high", label: "High" }];
  const fields = Object.keys(types).map((type) => ({ name: type, type, ...(type === "select" && { options }) }));
  const config_schema = [...fields, { name: "json", type: "JSON", required: true }];
  const onceover = await startOnceover({ plugins: [writePlugin(tempFolder(), "probe", withFields(...config_schema))] });
  expect((await onceover.runners.list()).runners[0].config_schema).toEqual([
    ...fields,
    { name: "json", type: "json", required: true },
  ]);
  const sound = {
    ...Object.fromEntries(Object.entries(types).map(([type, [value]]) => [type, value])),
    json: [{}],
    other: 1,
  };
  const create = (settings) => onceover.agents.create({ name: "desk", config: runnerAgent(BARE, settings) });
  const wrongs = [
    ...Object.entries(types).map(([type, [, wrong]]) => [type, wrong]),
    ["json", undefined],
    ["mcp-resources", "all"],
  ];
  for (const [name, wrong] of wrongs) {
    const { status, details, message } = await create({ ...sound, [name]: wrong }).catch((error) => error);
    expect([status, details.problems.map(({ path }) => path)]).toEqual([
      422,
      [`config.runner_config["${BARE}"].${name}`],
    ]);
    expect(message).not.toContain("sk-a-literal-value");
  }
  expect((await create(sound)).config).toEqual(runnerAgent(BARE, sound));
});

test("a workspace turns a plugin off or picks a version for itself alone", async () => {
  const folder = tempFolder();
  for (const version of ["1.9.0", "1.10.0", "1.10.0-beta.2"]) writePlugin(folder, version, { version });
  const team = await startTeam({ plugins: [folder], agents: { desk: runnerAgent(BARE) } });
  const stranger = await team.stranger();
  const versionsOf = async (api) => (await api.runners.list()).runners.map(({ version }) => version);
  expect(await team.plugins.set("test", "probe", { version: "1.9.0" })).toMatchObject({
    enabled: true,
    versions: ["1.10.0", "1.10.0-beta.2", "1.9.0"],
  });
  expect([await versionsOf(team), await versionsOf(stranger)]).toEqual([["1.9.0"], ["1.10.0"]]);
  await expect(team.plugins.set("test", "probe", { version: "2.0.0" })).rejects.toMatchObject({ status: 422 });
  await expect(team.plugins.set("test", "prob", {})).rejects.toMatchObject({ status: 404 });

  await team.plugins.set("test", "probe", { enabled: false });
  expect((await team.audit.list({ operation: "plugins.set" })).entries[0].details.changes).toEqual([
    { what: "enabled", from: true, to: false },
    { what: "version", from: "1.9.0", to: null },
  ]);
  expect([await versionsOf(team), await versionsOf(stranger)]).toEqual([[], ["1.10.0"]]);
  expect((await team.ask()).error).toEqual({
    code: "plugin_unavailable",
    message: expect.stringContaining("turned off"),
  });
  await expect(team.agents.create({ name: "new", config: runnerAgent(BARE) })).rejects.toMatchObject({ status: 422 });
});

test("prompt, event and debug are for runner agents, and not for an app's actors", async () => {
  const config = probeDesk();
  config.agents.plain = { model: "fake:Hello." };
  const onceover = await startOnceover(config);
  const statusOf = (call) => call.catch(({ status }) => status);
  const actor = onceover.as({ id: "u1" });
  const statuses = await Promise.all(
    [
      onceover.ask({ agent: "plain", prompt: [] }),
      onceover.runs.create({ agent: "plain", event: {} }),
      onceover.agents.debug("plain", { text: "Hi" }),
      onceover.ask({ event: {} }),
      onceover.runs.create({ tool: "any", prompt: [] }),
      actor.runs.create({ agent: "desk", input: "Hi", prompt: [] }),
      actor.runs.create({ agent: "desk", event: {} }),
    ].map(statusOf),
  );
  expect(statuses).toEqual([400, 400, 400, 400, 400, 403, 403]);
});

describe.skipIf(lacksPython)("a waiting run", () => {
  test("keeps its version, its settings and its tools, and says so if that version is gone", async () => {
    const [folder, file] = [tempFolder(), join(tempFolder(), "data.db")];
    const runners = [{ name: "bare", permissions: ["tools"] }];
    for (const version of ["1.0.0", "2.0.0"]) writePlugin(folder, version, { version, runners });
    const [[refund, refunds], [wire, wires]] = [counting("refund"), counting("wire")];
    const config = { plugins: [folder], tools: [refund, wire] };
    const first = await startOnceover(config, { file, warmRuns: 0 });
    await first.agents.create({
      name: "desk",
      config: runnerAgent(BARE, { tone: "old" }, { allowed_tools: ["refund"] }),
    });
    const script = steps(toolCall("a", "refund"), toolCall("b", "wire"), ["python", "os.path.basename(os.getcwd())"]);
    const [kept, stranded] = [await first.ask(script), await first.ask(script)];
    await first.plugins.set("test", "probe", { version: "1.0.0" });
    await first.agents.replace("desk", { config: runnerAgent(BARE, { tone: "new" }, { allowed_tools: ["*"] }) });
    expect(seenBy(await first.decide(kept))).toMatchObject({
      context: { config: { tone: "old" } },
      results: [{ status: "succeeded" }, { status: "denied" }, "2.0.0"],
    });
    await first.close();

    rmSync(join(folder, "2.0.0"), { recursive: true });
    const { error } = await (await startOnceover(config, { file })).decide(stranded);
    expect([error.message, refunds.length, wires]).toEqual([expect.stringContaining("version 2.0.0"), 1, []]);
  });
});
