import { describe, expect, test } from "vitest";
import { draftOf, policyOf } from "../../console/src/policy/draft.js";
import { callTool } from "../../src/sdk/testing.js";
import { checkDialog, checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { counting, desk } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const field = (page, label) => page.getByLabel(label, { exact: true });

const FILE = {
  approval_timeout_seconds: 7200,
  rules: [{ tool: "close_account", then: "deny", reason: "Only by hand" }],
};
const BIG = {
  id: "big",
  tool: "refund",
  when: "args.amount > 1000",
  then: "ask",
  approvers: ["group:finance"],
  quorum: 2,
};

async function start() {
  const tools = ["refund", "close_account"].map((name) => counting(name)[0]);
  const team = await startTeam({ tools, policy: FILE }, { admin: "admin", builder: "builder" });
  await team.policy.set({ rules: [BIG] });
  const url = `${await listen(team)}/policy`;
  return { team, open: (member) => openPage(url, member.token), stored: async () => (await team.policy.get()).policy };
}

test("keys that the form does not know are saved as they came", () => {
  const policy = { later: { a: 1 }, rules: [{ ...BIG, later: [2n ** 64n] }] };
  expect(policyOf(draftOf(policy), {})).toEqual(policy);
});

test("a rule that stops asking leaves its approvers behind, and the file's settings are not saved", () => {
  const draft = draftOf({ approval_timeout_seconds: 60, rules: [{ then: "allow", quorum: 2, later: 1 }] });
  expect(policyOf(draft, FILE)).toEqual({ rules: [{ then: "allow", later: 1 }] });
});

describe.skipIf(noBrowser)("the policy page", () => {
  test("a limit is set in the form, its backtest warns of bad rules, and a card shows what is used and whence", async () => {
    const [lookUp] = counting("look_up", { side_effect: "read", execute: () => "Pay to DE89370400440532013000." });
    const pay = (amount) =>
      callTool("pay", { order_id: "A17", iban: "DE89370400440532013000", ref: `R-${amount}`, amount });
    const config = desk([lookUp, counting("pay")[0]], [callTool("look_up"), pay(40), pay(45), "Done."]);
    const team = await startTeam(config, { admin: "admin" });
    await team.call("pay", { amount: 1 });
    const loose = { tool: "pay", when: "args.path.startsWith('/srv/')", then: "deny" };
    await team.policy.set({ rules: [{ tool: "pay", then: "allow" }, loose] });
    const url = await listen(team);
    const page = await openPage(`${url}/policy`, team.admin.token);
    await see(page.getByText("Write: pathWithin(args.path, '/srv')"));
    await page.locator("summary").first().click();
    const typed = { Limit: "60", "In any": "24", "Each call adds": "args.amount", "A total for each": "actor.id" };
    for (const [label, text] of Object.entries(typed)) await field(page.locator("details[open]"), label).fill(text);
    await see(page.getByText("Up to 60 of args.amount for each actor.id in any day"));
    await checkPage(page, "policy-limit");
    await button(page, "Backtest and save…").click();
    await see(page.getByRole("dialog").getByText("Rule 2 could not be evaluated on 1 call"));
    await checkDialog(page, "backtest-warnings");
    await page.getByRole("dialog").getByRole("button", { name: /^Save/ }).click();
    await see(page.getByText("Saved."));
    const [limited] = (await team.policy.get()).policy.rules;
    expect(limited.limit).toEqual({ max: 60, seconds: 86_400, sum: "args.amount", per: "actor.id" });

    await team.policy.set({ rules: [limited] });
    const [approval] = await team.pending(await team.ask({ input: "Refund order A17." }));
    await page.goto(`${url}/approvals/${approval.id}`);
    await see(page.getByText("Limit: 40 of 60 is used"));
    expect(
      await page.getByRole("list", { name: "Where its values came from" }).getByRole("listitem").allInnerTexts(),
    ).toEqual([
      "iban came from a result of look_up, not from the user.",
      "ref came from the model: no user, instruction or tool gave it.",
    ]);
    await checkPage(page, "card-grounds");
  });

  test("a rule's problems show by their fields, and its backtest comes before it is saved", async () => {
    const { team, open, stored } = await start();
    await team.decide(await team.call("refund", { order_id: "A17", amount: 10 }));
    await team.decide(await team.call("refund", { order_id: "B20", amount: 20 }), { decision: "reject" });
    const page = await open(team.admin);
    await see(page.getByRole("region", { name: "Rules from the config file" }).getByText("Only by hand"));
    expect(await field(page, "An approval expires after").isDisabled()).toBe(true);
    await button(page, "Add a rule").click();
    const rule = page.locator("details[open]");
    await field(rule, "Tool").fill("refund");
    await field(rule, "Other keys").fill('{"later": 1}');
    await field(rule, "Verdict").selectOption("Allow it");
    await field(rule, "Condition").fill("arg.amount <= 25");
    await field(page, "A grant to an actor lasts at most").fill("1.5");
    await button(page, "Backtest and save…").click();
    await see(rule.getByRole("alert").getByText('unknown key "later"'));
    await field(rule, "Other keys").clear();
    await button(page, "Backtest and save…").click();
    await expect.poll(() => field(rule, "Condition").getAttribute("aria-invalid")).toBe("true");
    await see(field(rule, "Condition").and(page.locator(":focus")));
    await checkPage(page, "policy");

    await field(rule, "Condition").fill("args.amount <= 25");
    await button(page, "Backtest and save…").click();
    await field(page, "Replay the calls of").selectOption("All time");
    await see(page.getByText("people were asked about 2. With this policy it would be 0."));
    await see(page.getByRole("dialog").getByRole("listitem").getByText("B20"));
    await checkDialog(page, "backtest");
    expect(await stored()).toEqual({ rules: [BIG] });
    await button(page, "Save the policy").click();
    await see(page.getByText("It applies to every call from now on."));
    const small = { tool: "refund", when: "args.amount <= 25", then: "allow" };
    expect(await stored()).toEqual({ max_grant_seconds: 5400, rules: [BIG, small] });
  });

  test("a save that lost a race changes nothing, and a builder can only read", async () => {
    const { team, open, stored } = await start();
    const page = await open(team.admin);
    await field(page, "A write that no rule matches").selectOption("Allow it");
    await button(page, "Backtest and save…").click();
    await team.policy.set({ write_policy: "read_only" });
    await button(page, "Save the policy").click();
    await button(page, "Replace theirs").click();
    await see(page.getByRole("dialog", { name: "Review before saving" }).getByText("read_only"));
    await team.policy.set({ on_expiry: "reject" });
    await button(page, "Save the policy").click();
    await button(page, "Discard mine").click();
    await see(page.getByText("No rules are stored."));
    expect(await stored()).toEqual({ on_expiry: "reject" });

    const reader = await open(team.builder);
    expect(await field(reader, "A write that no rule matches").isDisabled()).toBe(true);
    expect(await button(reader, "Add a rule").count()).toBe(0);
  });
});
