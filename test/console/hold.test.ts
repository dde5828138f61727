import { expect, test } from "vitest";
import { placeHold } from "../../src/features/backup/claim-data.js";
import { checkDialog, checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { PASSWORD, startTeam } from "../support/team.js";
import { button } from "./form-helpers.js";

const banner = (page) => page.getByRole("region", { name: "Hold on writes" });

test.skipIf(noBrowser)("everyone sees a restore's hold, and an owner lifts it", async () => {
  const [note, notes] = counting("note");
  const config = { tools: [note], policy: { write_policy: "allow_all" } };
  const team = await startTeam(config, { owner: "owner", admin: "admin" });
  await placeHold(team.store, team.clock.now(), "copy");
  const signIn = async ({ email }) => (await team.auth.login({ email, password: PASSWORD })).access_token;
  team.clock.advance(1000);
  expect((await team.call("note", { n: 1 })).status).toBe("waiting");
  const url = await listen(team);

  const admins = await openPage(url, await signIn(team.admin));
  await see(banner(admins).getByText(/The data is a copy.*Every write asks a person/));
  expect(await banner(admins).getByRole("button").count()).toBe(0);

  const page = await openPage(url, await signIn(team.owner));
  await see(banner(page));
  await see(button(page, "Approve"));
  expect(await button(page, "Allow more like this").count()).toBe(0);
  await checkPage(page, "hold");
  await button(page, "Lift the hold…").click();
  await checkDialog(page, "hold");
  await button(page.getByRole("dialog"), "Lift").click();
  await banner(page).waitFor({ state: "detached" });
  await team.call("note", { n: 2 });
  expect(notes).toEqual([{ n: 2 }]);
});

test.skipIf(noBrowser)("an admin holds one tool, everyone sees it, and the admin lifts it", async () => {
  const [note, notes] = counting("note");
  const config = { tools: [note], policy: { write_policy: "allow_all" } };
  const team = await startTeam(config, { admin: "admin", approver: "approver" });
  const signIn = async ({ email }) => (await team.auth.login({ email, password: PASSWORD })).access_token;
  const url = await listen(team);
  const page = await openPage(`${url}/settings/hold`, await signIn(team.admin));
  await button(page, "Place a hold…").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("What to hold").selectOption("tool");
  await dialog.getByLabel("Tool", { exact: true }).fill("nots");
  await dialog.getByLabel("Reason").fill("It posts <b>twice</b>");
  await button(dialog, "Hold").click();
  await see(dialog.getByText(/Nothing was held.*Did you mean "note"/));
  await checkDialog(page, "hold-place");
  await dialog.getByLabel("Tool", { exact: true }).fill("note");
  await button(dialog, "Hold").click();
  await see(banner(page).getByText("The writes of the tool note are on hold: It posts <b>twice</b>."));
  await see(page.getByText(/Placed by admin@example.com/));
  await checkPage(page, "hold-placed");
  expect((await team.call("note", { n: 1 })).status).toBe("waiting");

  const approvers = await openPage(url, await signIn(team.approver));
  await see(banner(approvers));
  await see(button(approvers, "Approve"));
  await checkPage(approvers, "hold-inbox");
  expect(await banner(approvers).getByRole("button").count()).toBe(0);
  expect(await approvers.locator("body").innerText()).not.toContain("hld_");

  await button(page, "Lift the hold…").click();
  await button(dialog, "Lift").click();
  await banner(page).waitFor({ state: "detached" });
  await team.call("note", { n: 2 });
  expect(notes).toEqual([{ n: 2 }]);
});
