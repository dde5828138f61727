import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Verifier } from "../../src/features/audit/index.js";
import { ask, startShop } from "../accounts/fixtures.js";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { button, field } from "./form-helpers.js";

test.skipIf(noBrowser)("the audit page says what changed and who did it, and gives the record", async () => {
  const team = await startShop({ ann: "admin", bob: "approver" });
  const { ann, bob } = team;
  const run = await ask(team);
  await bob.approvals.decide(run.approval_id, { decision: "approve" });
  await team.runs.wait(run.id);
  await ann.members.update(bob.id, { role: "viewer" });
  await ann.members.delete(bob.id);
  for (const quorum of [2, 1]) await team.operator.policy.set({ rules: [{ id: "big", then: "ask", quorum }] });
  await ann.hold.place({ tool: "refund" });
  await ann.hold.lift({ tool: "refund" });

  const url = await listen(team);
  const page = await openPage(`${url}/settings/audit`, ann.token);
  const entries = page.getByRole("main").getByRole("listitem");
  await see(entries.getByText("role: approver → viewer"));
  await see(entries.filter({ hasText: "rule big: quorum 2 → quorum 1" }).getByText("The server's key"));
  const { hash } = await team.audit.head();
  await see(page.getByText(hash));
  await checkPage(page, "audit");

  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export the record").click()]);
  const lines = readFileSync(await download.path(), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const verifier = new Verifier(hash);
  for (const line of lines.slice(0, -1)) verifier.add(line);
  verifier.close(lines.at(-1));
  expect([[...verifier.finish()], verifier.isNotedInChain]).toEqual([[], true]);

  await field(page, "Who").fill(bob.email);
  await expect.poll(() => entries.count()).toBe(2);
  await see(entries.getByText('refund: {"amount":40}'));

  await page.goto(`${url}/actions`);
  await see(page.getByRole("main").getByText(bob.email).filter({ visible: true }));
  expect(await page.getByRole("main").innerText()).not.toContain("usr_");
});
