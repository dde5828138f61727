import { expect, test } from "vitest";
import { approvalCard } from "../../src/cli/view/cards.js";
import { cardOf, startShop } from "../console/inbox-fixtures.js";
import { buttonsOf, mailReceiver, slackWorkspace, soon } from "../notifications/receivers.js";
import { checkPage, noBrowser, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const [deploy] = counting("deploy", {
  risk_level: "R3",
  context: () => ({ on_call: "Ada" }),
  undo: () => null,
  preview: ({ lines = 0 }) => ({
    title: "Raise the pool",
    fields: { Service: "billing" },
    diffs: [
      {
        path: "db.yaml",
        before: "name: db\npool: 5\n",
        after: `name: db\npool: <b>50</b>\u001b[2J\n${"more\n".repeat(lines)}`,
      },
    ],
    links: [{ label: "bank.example <!here>", url: "https://ci.example/builds/7" }],
  }),
});

test("the terminal, Slack and mail show the evidence as text", async () => {
  const [slack, mail] = [await slackWorkspace(), await mailReceiver()];
  const config = {
    tools: [deploy],
    channels: { chat: slack.config, mail: mail.config },
    public_url: "https://onceover.example.com",
  };
  const team = await startTeam(config, { finance: "approver" });
  const [approval] = await team.pending(await team.call("deploy"));
  await soon(slack.messages).toHaveLength(1);
  await soon(() => mail.got.length).toBeGreaterThan(0);
  const [message] = await slack.messages();
  const section = message.blocks[1].text.text;
  for (const text of [approvalCard(approval), section, mail.got[0].text]) {
    for (const part of [
      "Service: billing",
      "-pool: 5\n",
      "\\u001b[2J",
      "(ci.example) https://ci.example/builds/7",
      "Ada",
      "It can be undone.",
    ])
      expect(text).toContain(part);
  }
  expect(section).toContain("🟥 -pool: 5\n🟩 +pool: &lt;b&gt;");
  expect(message.blocks[2].elements[0].text).toBe("<https://ci.example/builds/7|ci.example>");
  expect(buttonsOf(message).map(({ action_id }) => action_id)).toEqual(["approve", "reject"]);
  expect(mail.got[0].html).toMatch(/color:#14693c[^>]*>│ \+pool: &#60;b&#62;/);

  const [long] = await team.pending(await team.call("deploy", { lines: 500 }));
  expect(approvalCard(long)).toMatch(/\[cut: 444 more lines\]/);
  await soon(slack.messages).toHaveLength(2);
  expect(
    buttonsOf((await slack.messages()).find(({ ts }) => ts !== message.ts)).map(({ action_id }) => action_id),
  ).toEqual(["reject"]);
});

test("Slack and mail show each step of a plan, and Slack approves only one that it shows whole", async () => {
  const [slack, mail] = [await slackWorkspace(), await mailReceiver()];
  const channels = { chat: slack.config, mail: mail.config };
  const config = { tools: [deploy], channels, public_url: "https://onceover.example.com" };
  const team = await startTeam(config, { finance: "approver" });
  const first = { id: "first", tool: "deploy", args: {} };
  const propose = (args) => team.runs.create({ plan: { title: "Ship", steps: [first, { tool: "deploy", args }] } });
  await propose({ build: "{{ steps.first.ok }}" });
  await soon(slack.messages).toHaveLength(1);
  await soon(() => mail.got.length).toBeGreaterThan(0);
  const [message] = await slack.messages();
  for (const text of [message.blocks[1].text.text, mail.got[0].text]) {
    for (const part of ["Plan: Ship", "Step 2 of 2", "-pool: 5", "build takes a value from step first", "not undone"])
      expect(text).toContain(part);
  }
  expect(buttonsOf(message).map(({ action_id }) => action_id)).toEqual(["approve", "reject"]);
  await propose({ lines: 500 });
  await soon(slack.messages).toHaveLength(2);
  const long = (await slack.messages()).find(({ ts }) => ts !== message.ts);
  expect(buttonsOf(long).map(({ action_id }) => action_id)).toEqual(["reject"]);
});

test.skipIf(noBrowser)(
  "the console's card has the fields, the diff, the link's host, the context and the undo",
  async () => {
    const shop = await startShop({}, { tools: [deploy] });
    await shop.propose([["deploy", { lines: 40 }]]);
    const page = await shop.open();
    const card = cardOf(page, "Raise the pool");
    for (const text of ["billing", "ci.example", "Ada", "It can be undone.", "High risk", "Part of this is folded"])
      await see(card.getByText(text));
    expect(await card.locator("[data-line=removed]").allTextContents()).toEqual(["-pool: 5"]);
    expect(await card.locator("[data-line=added]").first().textContent()).toBe("+pool: <b>50</b>U+001B[2J");
    expect(await card.getByRole("link", { name: "bank.example" }).getAttribute("href")).toBe(
      "https://ci.example/builds/7",
    );
    await checkPage(page, "evidence");
    await card.getByRole("button", { name: "Show everything" }).click();
    await expect.poll(() => card.locator("[data-line=added]").count()).toBe(41);

    await shop.propose([1, 2, 3].map((lines) => ["deploy", { lines }]));
    await expect.poll(() => page.getByRole("table").locator("[data-diff]").count(), { timeout: 30_000 }).toBe(3);
    await checkPage(page, "evidence-table");
  },
);
