import { expect, test } from "vitest";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { oauthBank } from "../support/oauth-bank.js";
import { startTeam } from "../support/team.js";

test.skipIf(noBrowser)("a member turns OAuth on, and signs in from the inbox for a run that waits", async () => {
  const bank = await oauthBank();
  const allowed_hosts = [bank.url, bank.issuer].map((url) => new URL(url).host);
  const team = await startTeam({ allowed_hosts }, { ada: "admin" });
  await team.mcpServers.create({ name: "bank", config: { url: bank.url, type: "http" } });
  const origin = await listen(team);
  const page = await openPage(`${origin}/mcp-servers/bank`, team.ada.token);
  const button = (name) => page.getByRole("main").or(page.locator("form")).getByRole("button", { name, exact: true });
  expect(await page.getByLabel("Transport").inputValue()).toBe('"http"');
  await page.getByLabel("OAuth sign-in").selectOption({ label: "One for each member" });
  await button("Save").click();
  await see(button("Sign in"));
  await checkPage(page, "mcp-server-oauth");

  const run = await team.ada.runs.create({ tool: "bank.pay", args: {}, wait: 60 });
  await page.goto(`${origin}/runs/${run.id}`);
  await see(page.getByText("Waiting for a sign-in to bank"));
  await see(button("Sign in"));
  await checkPage(page, "run-sign-in");
  await page.getByRole("link", { name: /^Inbox ?1$/ }).click();
  await see(page.getByRole("heading", { name: "Inbox" }));
  await see(page.getByText("1 run waiting"));
  await checkPage(page, "inbox-sign-in");
  await button("Sign in").click();
  await page.getByLabel("Name").fill("ada");
  await button("Allow").click();
  await see(page.getByText("Signed in to bank."));
  await expect.poll(() => page.url()).toBe(`${origin}/settings/sign-ins`);
  page.faults = page.faults.filter((fault) => !String(fault).startsWith(`A request to ${bank.issuer}/`));
  await see(button("Sign out"));
  await checkPage(page, "settings-sign-ins");

  await expect.poll(() => team.pending(run)).toHaveLength(1);
  await team.decide(run);
  expect(bank.calls).toEqual(["ada pay"]);
  await button("Sign out").click();
  await see(page.getByText("Signed out"));
});
