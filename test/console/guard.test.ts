import { describe, expect, test } from "vitest";
import { createGuard } from "../../src/sdk/guard.js";
import { NOW, refusalOf, startGuarded } from "../guard/fixtures.js";
import { checkDialog, checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { API_KEY } from "../support/onceover.js";
import { button } from "./inbox-fixtures.js";

describe.skipIf(noBrowser)("a guarded app in the console", () => {
  test("the card has the app, the reason and the earlier calls, and the session is one live timeline", async () => {
    const onceover = await startGuarded();
    const session = "ticket/7 & <b>";
    const [lookUp] = onceover.refunding({ name: "get_order", side_effect: "read", execute: () => ({ total: 55 }) });
    const [refund, effects] = onceover.refunding({ preview: ({ amount }) => `Refund $${amount}` });
    for (const order of ["A1", "A2", "A3", "A4"]) await lookUp({ order }, { session });
    await lookUp({ order: "elsewhere" }, { session: "another" });
    const call = refund({ amount: 40 }, { session, why: "It came <i>broken</i>." });
    const { id } = await onceover.asked();
    const page = await openPage(await listen(onceover), API_KEY);
    const card = page.getByRole("article");
    for (const text of ["billing", "It came <i>broken</i>.", "A4"]) await see(card.getByText(text, { exact: true }));
    await checkPage(page, "guard-card");
    await button(card, "Show 1 earlier call").click();
    await see(card.getByText("A1"));
    await card.getByRole("link", { name: "View the session" }).click();
    await see(page.getByText(session));
    const calls = page.getByRole("main").locator("ol > li");
    await see(calls.last().getByText("Pending"));
    expect(await calls.count()).toBe(5);
    await onceover.approvals.decide(id, { decision: "approve" });
    await call;
    await see(calls.last().getByText("Succeeded"));
    await checkPage(page, "guard-session");
    expect(effects).toHaveLength(1);
  });

  test("the keys page makes a key that guards one app", async () => {
    const onceover = await startGuarded();
    const url = await listen(onceover);
    const page = await openPage(`${url}/settings/keys`, API_KEY);
    await button(page, "New key").click();
    await page.getByLabel("Name").fill("Billing");
    await page.getByLabel("Guarded app").fill("billing ");
    await checkDialog(page, "guard-key");
    const [reply] = await Promise.all([
      page.waitForResponse((one) => one.request().method() === "POST"),
      button(page, "Make the key").click(),
    ]);
    const api_key = (await reply.json()).key;
    const callAs = (app: string) =>
      refusalOf(createGuard({ url, api_key, app }).tool({ name: "refund", execute() {} })({}, NOW));
    expect([(await callAs("billing")).code, (await callAs("payroll")).code]).toEqual(["pending", "forbidden"]);
    await see(page.getByText("Guards billing"));
  });
});
