import { expect, test } from "vitest";
import { checkDialog, checkPage, noBrowser, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { button, cardOf, refundOf, startShop } from "./inbox-fixtures.js";

test.skipIf(noBrowser)("an uncertain call shows its arguments, every attempt, and who had it sent again", async () => {
  const [payout] = counting("payout", { execute: () => Promise.reject(new Error("The line went dead.")) });
  const shop = await startShop({ write_policy: "allow_all" }, { tools: [payout] });
  const run = await shop.call("payout", { payee: "Acme", amount: 7200 });
  const [{ id, sent_at }] = await shop.actionsOf(run);
  shop.clock.advance(3_600_000);
  await shop.support.actions.resolve(id, { outcome: "retry", attempt: 1 });
  await shop.runs.wait(run.id);
  expect(await shop.actions.get(id)).toMatchObject({
    attempt_count: 2,
    earlier_attempts: [{ sent_at, resolution: { by: shop.support.id } }],
  });

  const page = await shop.open();
  const card = cardOf(page, /Did this happen\? payout: .*Acme/);
  await see(card.getByText(/and then support@example.com had it sent again\n?.*attempt 2/s));
  await checkPage(page, "uncertain-twice");
  await button(card, "It happened").click();
  await see(page.getByRole("dialog").getByText("Acme"));
  await checkDialog(page, "uncertain-arguments");
  await button(page, "Mark as done").click();
  await shop.runs.wait(run.id);
  await page.goto(`${shop.url}/actions/${id}`);
  await see(page.getByText(/support@example.com had it sent again/));
  await see(page.getByText(/finance@example.com said that it happened/));
});

test.skipIf(noBrowser)("a grant that only some voters gave says so, and is not shown once it has ended", async () => {
  const rules = [
    { tool: "refund", then: "ask", approvers: ["support@example.com"] },
    { tool: "refund", when: "args.amount > 100", then: "ask", approvers: ["group:finance"], reason: "It is large." },
  ];
  const shop = await startShop({ rules, max_grant_seconds: 3600 });
  const run = await shop.propose([refundOf("A", 200)]);
  const [{ id }] = await shop.pending(run);
  await shop.support.approvals.decide(id, {
    decision: "approve",
    grant: { calls: 3, scope: "actor", when: "args.amount < 300" },
  });
  await shop.finance.approvals.decide(id, { decision: "approve" });
  await shop.runs.wait(run.id);
  const [grant] = (await shop.grants.list()).grants;
  expect(grant.still_asks).toEqual(["It is large."]);

  const [page, approval] = [await shop.open("finance", "/grants"), await shop.open("finance", `/approvals/${id}`)];
  await see(page.getByText(/Not everyone who had to agree.*It is large/s));
  await checkPage(page, "grant-partial");
  const link = approval.getByRole("link", { name: "Some later calls are allowed too" });
  await see(link);

  const [later] = await shop.actionsOf(await shop.propose([refundOf("B", 50)]));
  const action = await shop.open("finance", `/actions/${later.id}`);
  await see(action.getByText("Allowed by a grant from support@example.com", { exact: true }));
  await see(action.getByText("Only when args.amount < 300"));
  expect(await action.getByRole("main").innerText()).not.toContain("Refund $200");
  await checkPage(action, "action-by-grant");

  await shop.grants.revoke(grant.id);
  await see(page.getByText("No grant is in force"));
  await link.waitFor({ state: "detached" });
});
