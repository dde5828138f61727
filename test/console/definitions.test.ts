import { describe, expect, test } from "vitest";
import { agentToStore } from "../../console/src/agents/config.js";
import { agentDefinitionSchema } from "../../src/catalogue/agent-config.js";
import { runnerAgentSchema } from "../../src/catalogue/runner-agent.js";
import { COMMANDS, FULL, lacksPython, writePlugin } from "../runners/fixtures.js";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { httpBank } from "../support/mcp-servers.js";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";
import { button, field, fill, link, refused } from "./form-helpers.js";

const tools = ["refund", "crm.find"].map((name) => counting(name, { description: `Does ${name} for an order.` })[0]);
const unfold = (page, title) => page.locator("summary", { hasText: title }).first().click();
async function save(page) {
  await button(page, "Save").click();
  await see(page.getByRole("status").getByText("Saved", { exact: true }));
}

test("an agent is stored with the keys of its own kind of loop, and with those that the form does not know", () => {
  const [builtIn, runner] = [agentDefinitionSchema, runnerAgentSchema].map(({ shape }) => Object.keys(shape));
  const every = { ...Object.fromEntries([...builtIn, ...runner].map((key) => [key, {}])), tool_mode: "code", later: 1 };
  const keysOf = (config) => Object.keys(agentToStore(config)).sort();
  expect(keysOf(every)).toEqual([...builtIn, "later"].sort());
  expect(keysOf({ ...every, runner: { id: FULL } })).toEqual([...runner, "later"].sort());
  expect(keysOf({ tool_mode: "direct", code_language: "python" })).toEqual(["tool_mode"]);
});

describe.skipIf(noBrowser)("agents and tools", () => {
  test("an agent is made, corrected, saved against a colleague's change, and deleted", async () => {
    const agents = { researcher: { model: "fake:Found.", description: "Looks things up.", tools: ["crm.*"] } };
    const team = await startTeam({ tools, agents }, { builder: "builder", viewer: "viewer" });
    const url = await listen(team);
    const page = await openPage(`${url}/new/agent`, team.builder.token);
    await fill(page, { Name: "support", Model: "nowhere:big", Instructions: "Be brief.", Tools: "refund, crm.*" });
    await field(page, "Sub-agents").fill("researcher");
    await field(page, "Sub-agents").press("Enter");
    await field(page, "It calls tools").selectOption("From code that it writes");
    await field(page, "Language of the code").selectOption("Python");
    for (const title of ["Model options", "Limits", "Policy"]) await unfold(page, title);
    await button(page, "Add a rule").click();
    await fill(page, { Temperature: "0.2", "Write calls": "3", Tool: "refund", Condition: "arg.amount > 100" });
    await field(page, "Escalate after").fill("2");
    await button(page, "Create agent").click();
    await see(refused(page, "Escalate to"));
    await fill(page, { "Escalate to": "role:admin", Channel: "nowhere" });
    await button(page, "Create agent").click();
    for (const label of ["Model", "Condition", "Channel"]) await see(refused(page, label));
    await checkPage(page, "agent-form");
    await fill(page, { Model: "fake:Hello.", Condition: "args.amount > 100", Channel: "" });
    await button(page, "Create agent").click();
    await see(page.getByRole("heading", { name: "support" }));
    const stored = async () => (await team.agents.get("support")).config;
    const escalate = { after_seconds: 7200, approvers: ["role:admin"] };
    const direct = {
      ...{ model: "fake:Hello.", instructions: "Be brief.", tools: ["refund", "crm.*"], agents: ["researcher"] },
      ...{ model_params: { temperature: 0.2 }, budget: { write_calls: 3 } },
      policy: { rules: [{ then: "ask", tool: "refund", when: "args.amount > 100", escalate }] },
    };
    expect(await stored()).toEqual({ ...direct, tool_mode: "code", code_language: "python" });

    await field(page, "It calls tools").selectOption("One by one (default)");
    await team.agents.update("support", { config: { max_steps: 5 } });
    await button(page, "Save").click();
    await see(page.getByRole("dialog", { name: "Someone else saved first" }));
    expect(await stored()).toMatchObject({ max_steps: 5 });
    await button(page, "Replace theirs").click();
    await expect.poll(stored).toEqual(direct);
    await button(page, "What the model gets").click();
    await see(page.getByText("is crm.find to rules and people"));
    await checkPage(page, "agent-tools");

    const reader = await openPage(`${url}/agents`, team.viewer.token);
    await see(reader.getByText("Config file"));
    await checkPage(reader, "agents");
    await reader.getByRole("link", { name: "support" }).click();
    await see(reader.getByText("Be brief."));
    expect(await reader.getByRole("textbox").count()).toBe(0);

    await button(page, "Definition").click();
    await field(page, "Instructions").fill("Not saved.");
    await button(page, "Delete this agent").click();
    await button(page, "Delete").click();
    await page.getByRole("link", { name: "researcher" }).click();
    await see(page.getByText("Change it there."));
    expect((await team.agents.list()).agents).toMatchObject([{ name: "researcher" }]);
  });

  test.skipIf(lacksPython)("a runner's form stores only what was touched, and the panel shows its work", async () => {
    const system = { role: "system", content: "You help at a support desk." };
    const config_schema = [
      { name: "greeting", type: "string", default: "Hello" },
      { name: "amount", type: "number", required: true, description: "The most that it refunds." },
      { name: "careful", type: "boolean", default: true },
      { name: "tone", type: "select", options: ["plain", { value: "warm", label: "Friendly" }], default: "plain" },
      { name: "extra", type: "json", default: { depth: 1 } },
      { name: "token", type: "secret" },
      { name: "model", type: "model", default: "fake:Hello." },
      { name: "notes", type: "text", default: "Sign as the desk." },
      { name: "favourites", type: "tools", default: ["refund"] },
      { name: "script", type: "prompt-editor", default: [system] },
    ];
    const runners = [{ name: "full", label: "Desk", config_schema }, { name: "bare" }];
    const plugin = writePlugin(tempFolder(), "probe", { command: COMMANDS.python, runners });
    const team = await startTeam({ tools, plugins: [plugin] }, { builder: "builder" });
    await team.secrets.set("TOKEN", { value: "a value to keep" });
    const bare = "plugin:test/probe/bare";
    const others = { [bare]: { kept: 2n ** 64n } };
    const runner_config = { ...others, [FULL]: { undeclared: 1 } };
    await team.agents.create({ name: "desk", config: { runner: { id: bare }, runner_config } });
    const page = await openPage(`${await listen(team)}/agents/desk`, team.builder.token);
    await field(page, "Runs on").selectOption("The built-in loop");
    await field(page, "Runs on").selectOption("Desk (test/probe)");
    await button(page, "Save").click();
    await see(refused(page, "Amount"));
    await fill(page, { Amount: "40", Greeting: "Hi", Notes: "" });
    await button(page, "Use the default for Greeting").click();
    await field(page, "Careful").selectOption("No");
    await field(page, "Token").selectOption("TOKEN");
    await button(page, "Add a message").click();
    await field(page, "Text of message 2").fill("Mind the limit.");
    await button(page, "Save").click();
    await see(page.getByText(`secret://TOKEN may not go to ${FULL}`));
    await team.secrets.update("TOKEN", { add_origins: [FULL] });
    await save(page);
    await checkPage(page, "agent-runner");
    const script = [system, { role: "user", content: "Mind the limit." }];
    const settings = { undeclared: 1, amount: 40, notes: "", careful: false, token: "secret://TOKEN", script };
    const { config } = await team.agents.get("desk");
    expect(config).toEqual({ runner: { id: FULL }, runner_config: { ...others, [FULL]: settings } });

    await button(page, "Debug").click();
    for (const number of [1, 2]) {
      await field(page, "Message").fill("Where is my order?");
      await button(page, "Send").click();
      await see(field(page, `Prompt of turn ${number}`).getByText("Mind the limit."));
    }
    await see(field(page, "Events of turn 2").getByText("run.completed"));
    await checkPage(page, "agent-debug");
    expect(new Set((await team.runs.list()).runs.map(({ thread_id }) => thread_id)).size).toBe(1);
  });

  test("an HTTP tool is written, and an MCP server's tool is overridden", async () => {
    const { config: bank } = await httpBank();
    const team = await startTeam({ tools, allowed_hosts: [new URL(bank.url).host] }, { admin: "admin" });
    const page = await openPage(`${await listen(team)}/new/tool`, team.admin.token);
    const url = "https://shop.example.com/orders/{{ order_id }}/cancel";
    for (const name of ["Add argument", "Add header"]) await button(page, name).click();
    await fill(page, { Name: "shop.cancel", URL: url, "Value of authorization": "Bearer in-the-open" });
    await button(page, "Create HTTP tool").click();
    await see(refused(page, "URL"));
    await checkPage(page, "tool-form");
    await fill(page, { "Argument 1": "order_id", "Value of authorization": "Bearer secret://SHOP_KEY" });
    await button(page, "Create HTTP tool").click();
    await see(page.getByRole("heading", { name: "shop.cancel" }));
    expect((await team.tools.get("shop.cancel")).config).toEqual({
      ...{ method: "POST", url, headers: { authorization: "Bearer secret://SHOP_KEY" } },
      input_schema: { type: "object", properties: { order_id: { type: "string" } }, required: ["order_id"] },
    });

    await link(page, "← Tools").click();
    await link(page, "MCP server").click();
    await fill(page, { Name: "bank", URL: bank.url });
    await button(page, "Create MCP server").click();
    await field(page, "Override a tool").selectOption("pay");
    await field(page, "Risk").selectOption("Irreversible (R3)");
    await save(page);
    await checkPage(page, "mcp-server");
    expect((await team.mcpServers.get("bank")).config).toEqual({ ...bank, tools: { pay: { risk_level: "R3" } } });
    await link(page, "← Tools").click();
    await see(page.getByText("Irreversible"));
    await checkPage(page, "tools");
    await field(page, "Find a tool").fill("BANK.PAY");
    await page.getByRole("region", { name: "1 tool" }).getByRole("link").click();
    await see(page.getByText("This comes from the MCP server"));
  });
});
