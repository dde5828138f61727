import { expect, test } from "vitest";
import { ALLOW_ALL } from "../gate/fixtures.js";
import { checkDialog, checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { askingShop, PAGE } from "../support/mcp-asking.js";
import { listed, SERVED, serverOf } from "../support/mcp-dialects.js";
import { heldBank } from "../support/mcp-servers.js";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

test.skipIf(noBrowser)("the tools page follows an MCP server from starting to down to up", async () => {
  const bank = heldBank();
  const team = await startTeam(
    { tools: [counting("refund")[0]], mcp_servers: { bank: bank.config } },
    { ada: "admin" },
  );
  const page = await openPage(`${await listen(team)}/tools`, team.ada.token);
  await see(page.getByText("Starting", { exact: true }));
  await checkPage(page, "tools-starting");
  team.clock.advance(60_000);
  await see(page.getByText("Unavailable", { exact: true }));
  bank.release();
  await see(page.getByText("6 tools", { exact: true }));
});

test.skipIf(noBrowser)("a server is tested from its page, and a dead one offers nothing", async () => {
  const tools = [listed("find"), listed("odd", { inputSchema: { type: "strnig" } })];
  const crm = await SERVED["2026 only"](serverOf({ "tools/list": () => ({ tools }) }));
  const team = await startTeam({ mcp_servers: { crm: crm.config } }, { ada: "admin" });
  const page = await openPage(`${await listen(team)}/mcp-servers/crm`, team.ada.token);
  const button = page.getByRole("button", { name: "Test and refresh" });
  await see(page.getByText("It offers 1 tool: crm.find."));
  tools.push(listed("add"));
  await button.click();
  await see(page.getByText("It offers 2 tools"));
  await see(page.getByText("odd is left out."));
  await checkPage(page, "mcp-server-tested");

  crm.stop();
  team.clock.advance(6000);
  await see(page.getByText('The MCP server "crm" is unavailable'));
  expect(await team.mcpServers.test("crm")).toMatchObject({
    ok: false,
    tools: [],
    error: expect.stringContaining("crm"),
  });
  await expect(team.mcpServers.test("cmr")).rejects.toMatchObject({ code: "not_found" });
  await button.click();
  await see(page.getByText("The last test failed."));
  await checkPage(page, "mcp-server-dead");
});

test.skipIf(noBrowser)("a server's questions are answered in the inbox", async () => {
  const shop = await askingShop();
  const team = await startTeam({ mcp_servers: { shop: shop.config }, policy: ALLOW_ALL }, { ada: "admin" });
  await team.call("shop.ship", { order: "o-1" });
  const page = await openPage(`${await listen(team)}/`, team.ada.token);
  await page.getByRole("button", { name: /^Answer/ }).click();
  await page.getByLabel("City").fill("Oslo");
  await page.getByLabel("Speed").selectOption("s2");
  await checkDialog(page, "mcp-question-form");
  await page.getByRole("button", { name: "Send" }).click();
  await expect.poll(() => shop.answers).toMatchObject([{ content: { city: "Oslo", speed: "s2", floor: 0 } }]);

  await team.call("shop.ship", { ask: PAGE });
  await see(page.getByText("Link your account."));
  await see(page.locator(`a[href="${PAGE.url}"]`));
  await checkPage(page, "mcp-question-page");
  await page.getByRole("button", { name: "done" }).click();
  await expect.poll(() => shop.answers[1]).toMatchObject({ action: "accept" });
});
