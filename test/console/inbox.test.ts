import { describe, expect, test } from "vitest";
import { checkDialog, checkPage, noBrowser, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { chain, node } from "../workflows/build.js";
import { button, cardOf, deafen, refundOf, startShop } from "./inbox-fixtures.js";

describe.skipIf(noBrowser)("the inbox", () => {
  test("an edit is shown as a diff, survives a refusal, and is what gets sent", async () => {
    const shop = await startShop();
    const run = await shop.propose([refundOf("7", 40)]);
    const page = await shop.open("finance", `/approvals/${run.waiting_on[0].id}`);
    await see(page.getByText("I will see to it.", { exact: true }));
    await button(page, "Edit").click();
    const amount = page.getByLabel("Amount");
    const send = button(page, "Approve with changes");
    expect(await send.isDisabled()).toBe(true);
    await amount.fill("900");
    await send.click();
    await see(page.locator("[aria-invalid=true]"));
    expect([await amount.getAttribute("aria-invalid"), await amount.inputValue()]).toEqual(["true", "900"]);
    await checkDialog(page, "edit");

    await amount.fill("25");
    await amount.fill("2,5");
    await send.click();
    await see(page.getByText("with no commas"));
    await amount.fill("25.5");
    expect(await page.getByRole("region", { name: "Your changes" }).textContent()).toBe(
      "Your changesAmountWas40Will be25.5",
    );
    expect(shop.refunds).toEqual([]);
    await send.click();
    await see(page.getByText("Edited and approved by you"));
    await see(page.getByRole("link", { name: "Done" }));
    expect(shop.refunds).toEqual([{ order_id: "7", amount: 25.5, currency: "USD" }]);
  });

  test("of two approvers who race, one wins and the other is told who", async () => {
    const shop = await startShop({ rules: [{ id: "two", when: "args.amount > 100", then: "ask", quorum: 2 }] });
    const first = await shop.propose([refundOf("7", 40)]);
    const pages = [await shop.open("finance"), await shop.open("support")];
    await deafen(pages[1]);
    await see(button(pages[1], "Approve"));
    await button(pages[0], "Approve").dblclick();
    await see(pages[0].getByText("Approved by you"));
    await button(pages[1], "Approve").click();
    await see(pages[1].getByText("Approved by finance@example.com"));
    await see(pages[1].getByText("yours changed nothing"));
    await shop.runs.wait(first.id);
    expect(shop.refunds).toHaveLength(1);

    const second = await shop.propose([refundOf("8", 300)]);
    const card = cardOf(pages[0], "order 8");
    await see(card.getByText("2 approvals from approvers, admins, or owners"));
    await button(card, "Approve").click();
    await see(card.getByText("Your approval is counted"));
    await see(card.getByText("1 more approval from"));
    await shop.support.approvals.decide(second.waiting_on[0].id, { decision: "approve", wait: 60 });
    await see(card.getByText("Approved by you and support@example.com"));
    expect(shop.refunds).toHaveLength(2);
  });

  test("like calls are one table, and only its ticked rows are decided", async () => {
    const shop = await startShop();
    const run = await shop.propose(Array.from({ length: 14 }, (_, index) => refundOf(`${index + 1}`, 21 + index)));
    await shop.propose([["note", { text: "Behind the table" }]]);
    const page = await shop.open();
    await deafen(page);
    const table = cardOf(page, "14 calls of refund");
    await see(page.getByText("Behind the table"));
    await table.getByLabel("Call 2", { exact: true }).uncheck();
    await shop.support.approvals.decide((await shop.pending(run))[2].id, { decision: "reject" });
    await button(table, "Approve 13 calls").click();
    await see(table.getByText("your decision changed nothing"));
    await see(table.getByText("Rejected by support@example.com"));
    expect(await shop.pending(run)).toHaveLength(13);

    await button(table, "Approve 12 calls").click();
    await expect.poll(() => table.getByText("Approved by you").count()).toBe(12);
    await table.getByLabel("All calls").check();
    await button(table, "Reject 1 call").click();
    await page.getByLabel("Reason").fill("Refunded by hand.");
    await checkDialog(page, "reject");
    await button(page.getByRole("dialog"), "Reject").click();
    await see(table.getByText("Every call is settled"));
    await shop.runs.wait(run.id);
    expect(shop.refunds.map(({ order_id }) => Number(order_id))).toEqual([1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
  });

  test("a row that arrives later is not ticked", async () => {
    const shop = await startShop({ rules: [{ when: "args.amount > 100", then: "ask", quorum: 2 }] });
    const run = await shop.propose([refundOf("1", 10), refundOf("2", 20), refundOf("3", 30)]);
    const page = await shop.open();
    await see(button(page, "Approve 3 calls"));
    const args = { order_id: "3", amount: 400 };
    await shop.support.approvals.decide((await shop.pending(run))[2].id, { decision: "edit", args });
    await see(page.getByRole("row", { name: "Refund $400" }).getByText("Agreed so far: support@example.com"));
    await button(page, "Approve 2 calls").click();
    await see(page.getByText("Approved by you"));
    expect((await shop.pending(run)).map((one) => one.args)).toEqual([args]);
  });

  test("a card that comes or moves under the pointer takes no click, and a silent connection is made anew", async () => {
    const shop = await startShop();
    const first = await shop.propose([refundOf("1", 10)]);
    await shop.propose([refundOf("2", 20)]);
    const page = await shop.open();
    await page.clock.install();
    await page.reload();
    const approve = (order) => button(cardOf(page, order), "Approve");
    await see(approve("order 2"));
    // From here on the page's time passes only when it is told to.
    await page.clock.pauseAt(Date.now() + 5000);
    const showsInTime = (locator) =>
      expect.poll(() => page.clock.runFor(100).then(() => locator.count()), { timeout: 30_000 }).toBe(1);
    async function clickOn(locator) {
      await locator.evaluate((element) => element.scrollIntoView());
      const { x, y } = await locator.boundingBox();
      await page.mouse.click(x + 9, y + 9);
    }
    await shop.support.approvals.decide(first.waiting_on[0].id, { decision: "reject", comment: "No.\nNo.\nNo." });
    await showsInTime(page.getByText("Rejected by support@example.com"));
    await clickOn(approve("order 2"));
    await shop.propose([refundOf("3", 30)]);
    await showsInTime(approve("order 3"));
    await clickOn(approve("order 3"));
    await page.clock.runFor(1000);
    expect([await approve("order 2").isEnabled(), await approve("order 3").isEnabled()]).toEqual([true, true]);
    await clickOn(approve("order 3"));
    await expect.poll(() => shop.refunds.map(({ order_id }) => order_id)).toEqual(["3"]);

    await showsInTime(page.getByRole("link", { name: "Done" }));
    await page.clock.fastForward(41_000);
    await showsInTime(page.getByText("Connection lost"));
    await page.clock.resume();
    await page.getByText("Connection lost").waitFor({ state: "hidden" });
  });

  test("a form holds nested fields, lists and long integers, and changes only what was touched", async () => {
    const line = {
      type: "object",
      properties: { sku: { type: "string" }, count: { type: "integer", minimum: 1 } },
      required: ["sku", "count"],
    };
    const properties = {
      id: { type: "integer" },
      text: { type: "string" },
      mixed: { type: "string" },
      is_gift: { type: "boolean" },
      coupon: { anyOf: [{ type: "string" }, { type: "null" }] },
      lines: { type: "array", items: { $ref: "#/$defs/line" } },
    };
    const [ship, shipped] = counting("ship", { input_schema: { type: "object", properties, $defs: { line } } });
    const shop = await startShop({}, { tools: [ship] });
    const args = {
      id: 9007199254740993n,
      text: "One\r\nTwo",
      mixed: "a\r\nb\nc",
      coupon: null,
      lines: [
        { sku: "a", count: 1 },
        { sku: "b", count: 2 },
      ],
    };
    await shop.call("ship", args);
    const page = await shop.open();
    await button(page, "Edit").click();
    await page.getByLabel(/^Id/).fill("9007199254740995");
    await page.getByLabel(/^Text/).fill("One\nTwo\nThree");
    await page.getByLabel("Mixed").fill(`${(await page.getByLabel("Mixed").inputValue()).replace("c", "d")}`);
    await page.getByLabel("Coupon").fill("SALE");
    await page.getByLabel("Coupon").clear();
    await page.getByLabel("Is gift").selectOption("No");
    await button(page, "Remove Lines 1").click();
    await button(page, "Add an item").click();
    await page.getByLabel("Sku").last().fill("c");
    const count = page.getByLabel("Count").last();
    await count.fill("0");
    await button(page, "Approve with changes").click();
    await expect.poll(() => count.getAttribute("aria-invalid")).toBe("true");
    await count.fill("3");
    await button(page, "Approve with changes").click();
    const lines = [args.lines[1], { sku: "c", count: 3 }];
    const texts = { text: "One\r\nTwo\r\nThree", mixed: "a\r\nb\nd" };
    await expect.poll(() => shipped).toEqual([{ ...args, ...texts, id: 9007199254740995n, is_gift: false, lines }]);
  });

  test("a workflow's question is a form made from its schema", async () => {
    const schema = { type: "object", properties: { days: { type: "integer", maximum: 30 } }, required: ["days"] };
    const question = node("ask", "human_input", { prompt: "How long may they take?", schema });
    const shop = await startShop({}, { workflows: { terms: chain({}, question) } });
    const [{ id }] = (await shop.runs.create({ workflow_id: "terms", input: {}, wait: 60 })).waiting_on;
    const page = await shop.open();
    await button(page, "Answer").click();
    await page.getByLabel("Days").fill("45");
    await page.keyboard.press("Enter");
    await see(page.locator("[aria-invalid=true]"));
    await checkDialog(page, "answer");
    await page.getByLabel("Days").fill("14");
    await page.keyboard.press("Enter");
    await see(page.getByText("Answered by you"));
    expect((await shop.approvals.get(id)).decisions).toMatchObject([{ value: { days: 14 } }]);
  });

  test("a grant has the limits that were ticked, and can be revoked", async () => {
    const shop = await startShop({ max_grant_seconds: 3600 });
    await shop.propose([refundOf("7", 40)]);
    const page = await shop.open();
    // A key that is held opens the dialog, and must not go on to send it.
    await button(page, "Allow more like this").focus();
    for (let count = 0; count < 3; count++) await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await see(page.getByText("any arguments are allowed"));
    await checkDialog(page, "grant");
    await page.getByLabel("Where").selectOption("actor");
    await page.getByLabel("Amount is from 0 to 40").check();
    await page.getByLabel('Currency is "USD"').check();
    await button(page, "Approve and allow").click();
    await page.getByRole("link", { name: "Later calls are allowed too" }).click();
    const statusOf = async (...call) => (await shop.propose([refundOf(...call)])).status;
    expect([await statusOf("8", 39.5), await statusOf("9", 41)]).toEqual(["done", "waiting"]);
    await see(page.getByText("4 of 5 calls left"));
    await checkPage(page, "grants");
    await button(page, "Revoke").click();
    await see(page.getByText("No grant is in force"));
    expect(await statusOf("10", 5)).toBe("waiting");
    expect(shop.refunds.map(({ order_id }) => order_id)).toEqual(["7", "8"]);
  });

  test("hostile text stays text, hidden characters show, and a folded value is marked", async () => {
    const shop = await startShop();
    const say =
      '**Bold** <img src=x onerror="document.title=1"> ![pixel](/pixel.png) [go](javascript:alert(1)) <https://bank.example@other.example> &#x202e;';
    const args = {
      to: "pay\u202egpj.exe\u200b",
      "<b>key</b>": "<script>alert(1)</script>",
      shipment: { recipient: { address: { street: "1 High Street" } } },
      body: `${"x".repeat(3000)}THE END`,
    };
    const run = await shop.propose([["note", args]], { say });
    const page = await shop.open("finance", `/approvals/${run.waiting_on[0].id}`);
    const card = page.getByRole("article");
    await see(card.locator("strong"));
    expect(await card.locator("img, script, b, a[href^=javascript], a[href*=pixel]").count()).toBe(0);
    const text = await card.textContent();
    expect(text).toContain("(other.example)");
    expect(text).toContain("payU+202Egpj.exeU+200B");
    expect(text).toContain("<script>alert(1)</script>");
    expect(text).not.toMatch(/[\u202e\u200b]/);

    const mark = card.getByText("you have not seen it.");
    const end = card.locator("[data-subject]").getByText("THE END");
    expect([await mark.isVisible(), await end.count()]).toEqual([true, 0]);
    await checkPage(page, "approval");
    await page.setViewportSize({ width: 390, height: 844 });
    expect((await card.locator("[data-subject]").getByText("1 High Street").boundingBox()).width).toBeGreaterThan(150);
    await button(card, "Edit").click();
    await see(page.getByRole("dialog").getByText("folded on its card"));
    await page.getByLabel("Body").fill(`${args.body}!`);
    await see(page.getByRole("region", { name: "Your changes" }).getByText("THE END!"));
    await button(page, "Cancel").click();
    await button(card, "Show everything").click();
    expect([await mark.isVisible(), await end.count()]).toEqual([false, 1]);

    await button(card, "Edit").click();
    await page.getByLabel("Body").fill("Short");
    await button(page, "Approve with changes").click();
    await expect.poll(() => shop.notes).toEqual([{ ...args, body: "Short" }]);
  });

  test("the keyboard decides only the card that has the focus", async () => {
    const shop = await startShop();
    const runs = [];
    for (const order of ["1", "2", "3", "4"]) runs.push(await shop.propose([refundOf(order, 40)]));
    const page = await shop.open();
    await see(cardOf(page, "order 4"));
    await page.setViewportSize({ width: 390, height: 500 });
    await page.keyboard.type("aj");
    await cardOf(page, "order 4").scrollIntoViewIfNeeded();
    // Its card is out of view, so this only brings it back.
    await page.keyboard.type("a");
    await page.keyboard.type("jjkaa");
    await see(cardOf(page, "order 2").getByText("Approved by you"));
    await page.keyboard.type("ajr");
    await page.keyboard.type("a bad jar");
    await page.keyboard.press("Control+Enter");
    await see(cardOf(page, "order 3").getByText("Rejected by you"));
    await page.keyboard.type("js");
    await page.keyboard.type("Paid in cash");
    await page.keyboard.press("Control+Enter");
    await see(cardOf(page, "order 4").getByText("Answered by you"));
    const answers = await Promise.all(runs.map(async ({ id }) => (await shop.runs.wait(id)).answer));
    expect(answers).toEqual([
      null,
      expect.any(String),
      expect.stringContaining("a bad jar"),
      expect.stringContaining("Paid in cash"),
    ]);
    expect(shop.refunds.map(({ order_id }) => order_id)).toEqual(["2"]);
  });

  test("it serves questions and budgets, warns of repeats, pages and filters, and offers a viewer nothing", async () => {
    const shop = await startShop({ rules: [{ tool: "note", then: "ask", approvers: ["role:owner"] }] });
    const choice = await shop.propose([["ask_user", { question: "Which carrier?", options: ["post", "courier"] }]]);
    const free = await shop.propose([["ask_user", { question: "What is the address?" }]]);
    const spent = await shop.propose([refundOf("5", 5)], { budget: { tokens: 0 } });
    await shop.decide(await shop.propose([refundOf("6", 6)]));
    await shop.propose([refundOf("6", 6)]);
    for (let count = 0; count < 8; count++) await shop.call("note", { count });
    const page = await shop.open();
    await see(page.getByText(/This repeats an identical call, sent .* \(succeeded\)/));
    expect(await page.getByRole("article").count()).toBe(10);
    await button(page, "Show more").click();
    await expect.poll(() => page.getByRole("article").count()).toBe(12);
    await page.getByLabel("Who can decide").selectOption("me");
    await expect.poll(() => page.getByRole("article").count()).toBe(4);
    await checkPage(page, "questions");

    await button(page, "Courier").click();
    await button(page, "Answer").click();
    await page.getByLabel("Your answer").fill("1 High Street");
    await button(page, "Send").click();
    await button(page, "Go on").click();
    await see(page.getByText("Approved by you"));
    expect((await shop.runs.wait(choice.id)).answer).toContain("courier");
    expect((await shop.runs.wait(free.id)).answer).toContain("1 High Street");
    expect((await shop.approvals.get(spent.waiting_on[0].id)).status).toBe("approved");

    const link = `${shop.url}/?tool=refund&risk=R2#token=${shop.audit.token}`;
    await page.goto(link);
    await see(page.getByRole("dialog").getByText("audit@example.com"));
    await checkDialog(page, "switch");
    await button(page, "Stay as I am").click();
    await see(button(cardOf(page, "order 6"), "Approve"));
    await page.goto(link);
    await button(page, "Switch").click();
    await see(cardOf(page, "order 6").getByText("This is for someone else to decide"));
    expect(await page.getByRole("button", { name: /Approve|Reject|Edit|Respond/ }).count()).toBe(0);
    expect(await cardOf(page, "note").count()).toBe(0);
  });
});
