import { describe, expect, test } from "vitest";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const button = (page, name) => page.getByRole("button", { name, exact: true });

describe.skipIf(noBrowser)("fewer questions", () => {
  test("calls are decided in bulk, the overview notices, and an admin adopts the rule that follows", async () => {
    const [refund, refunds] = counting("refund");
    const policy = { rules: [{ id: "closing", tool: "close", then: "ask" }] };
    const team = await startTeam({ tools: [refund, counting("close")[0]], policy }, { admin: "admin" });
    const ask = (order, amount, currency = "USD") => team.call("refund", { order, amount, currency });
    const beaten = await ask("A-0", 20);
    for (let n = 1; n < 12; n++) await ask(`A-${n}`, 20 + n);
    await ask("B-1", 900);
    await ask("B-2", 25, "XAU");
    await team.call("close", { account: "7" });
    const url = await listen(team);
    const page = await openPage(url, team.admin.token);
    await page.getByRole("link", { name: "Decide in bulk" }).click();
    await see(button(page, "Approve 12 calls"));
    const card = page.getByRole("article", { name: "14 calls of refund" });
    const [first, second] = await card.locator("tbody tr").allTextContents();
    expect([first, second]).toEqual([expect.stringMatching(/far above.*900/), expect.stringMatching(/is rare.*XAU/)]);
    await checkPage(page, "bulk");
    await team.decide(beaten);
    await button(page, "Approve 12 calls").click();
    await see(card.getByText("Approved 11 calls."));
    await see(card.getByText("Your decision changed nothing for"));
    await expect.poll(() => refunds.length).toBe(12);
    expect(refunds.filter(({ order }) => order.startsWith("B"))).toEqual([]);

    await page.goto(`${url}/overview`);
    await see(page.getByRole("row", { name: "the default for writes refund 12" }));
    await see(page.getByText("15 of 15 writes"));
    await checkPage(page, "overview-rules");
    await page.getByRole("link", { name: "See the policy's suggestions" }).click();
    await see(page.getByText("It would have saved 12 questions."));
    await page.getByText("The 12 approved calls behind it").click();
    await checkPage(page, "suggestions");
    await button(page, "Backtest and adopt…").click();
    await see(page.getByText("It allows no call that a person stopped"));
    expect((await team.policy.get()).policy).toEqual({});
    await button(page, "Save the policy").click();
    await see(page.getByText("None yet."));
    expect((await ask("C-1", 30)).status).toBe("done");
  });
});
