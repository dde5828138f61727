import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { openOrders } from "../../examples/refund-desk/orders.mjs";
import { createClient } from "../../src/sdk/client.js";
import { checkPage, noBrowser, openPage, see } from "../support/browser.js";
import { launch, project } from "../support/server.js";
import { PASSWORD } from "../support/team.js";
import { button, cardOf } from "./inbox-fixtures.js";

const START = fileURLToPath(new URL("../../examples/refund-desk/start.mjs", import.meta.url));

/** The first attempt of a slow payment reaches the bank, and never returns. */
const BANK = `
  import { appendFileSync } from "node:fs";
  export default { tools: [{
    name: "pay",
    risk_level: "R3",
    input_schema: { type: "object", properties: { account: { type: "string" } }, required: ["account"], additionalProperties: true },
    target_key_fields: ["account"],
    preview: ({ account }) => "Pay $900 to account " + account,
    execute({ account, is_slow }, { attempt }) {
      appendFileSync("paid", account + "\\n");
      return is_slow && attempt === 1 ? new Promise(() => {}) : "Paid.";
    },
  }] };`;

describe.skipIf(noBrowser)("the inbox of a real server", () => {
  test("from the setup link to a first approval, through a SIGKILL, to settling what is uncertain", async () => {
    const bank = project(BANK);
    let server = await bank.serve();
    const page = await openPage(JSON.parse(server.stdout).setup_url);
    await page.getByLabel("Email").fill("owner@example.com");
    await page.getByLabel("Password", { exact: true }).fill(PASSWORD);
    await page.keyboard.press("Enter");
    await see(page.getByText("Nothing is waiting"));
    expect(page.url()).not.toContain("#");

    const pay = (account, is_slow = false) =>
      server.api.runs.create({ tool: "pay", args: { account, is_slow }, wait: 60 });
    await pay("A");
    await button(page, "Approve").click();
    await see(page.getByRole("link", { name: "Done" }));
    expect(bank.lines("paid")).toEqual(["A"]);

    await pay("B");
    await see(button(cardOf(page, "account B"), "Approve"));
    const runs = [await pay("C", true), await pay("D", true), await pay("E", true)];
    for (const { waiting_on } of runs) await server.api.approvals.decide(waiting_on[0].id, { decision: "approve" });
    await expect.poll(() => bank.lines("paid")).toHaveLength(4);
    await server.kill();
    await see(page.getByText("Connection lost"));
    await button(cardOf(page, "account B"), "Approve").click();
    await see(cardOf(page, "account B").getByText("No answer from Onceover"));

    server = await bank.serve(["--port", new URL(server.url).port]);
    await page.getByText("Connection lost").waitFor({ state: "hidden" });
    const doubt = (account) => cardOf(page, `Did this happen? Pay $900 to account ${account}`);
    await see(doubt("E").getByText("look up account E"));
    expect(await page.getByRole("article").first().textContent()).toContain("Did this happen?");
    await checkPage(page, "uncertain");

    for (const [account, way, confirm, outcome] of [
      ["C", "It happened", "Mark as done", "Marked as done by you"],
      ["D", "Send it again", "Send once more", "Sent again by you"],
      ["E", "Leave it", "Give up on it", "Given up by you"],
    ]) {
      await button(doubt(account), way).click();
      await page.getByLabel("What you found").fill("Statement 12");
      await button(page, confirm).click();
      await see(doubt(account).getByText(outcome));
    }
    const ended = await Promise.all(runs.map(({ id }) => server.api.runs.wait(id)));
    expect(ended.map(({ output }) => output)).toEqual(["Statement 12", "Paid.", null]);
    // The click on B, made while the server was down, was not held and sent later.
    expect(bank.lines("paid").sort()).toEqual(["A", "C", "D", "D", "E"]);
  });

  test("each start of the refund desk prints a link that signs in, and a cell's call shows its line", async () => {
    const shop = project();
    async function start() {
      const server = launch(process.execPath, [START], { cwd: shop.folder, env: { PORT: "0" } });
      await expect.poll(() => server.stdout + server.stderr).toMatch(/#token=\S+\n/);
      return [server, /http\S+#token=\S+/.exec(server.stdout)[0]];
    }
    const [server] = await start();
    server.child.kill();
    await server.ended;
    const [, link] = await start();
    const page = await openPage(link);
    await see(cardOf(page, "3 calls of refund"));
    expect([await page.getByRole("article").count(), new URL(page.url()).hash]).toEqual([4, ""]);
    await see(cardOf(page, "Settle the complaint").getByText("text takes a value from step refund"));
    await button(cardOf(page, "Oven gloves"), "Approve").click();
    await expect.poll(() => openOrders(shop.path(".onceover/orders.db")).find("1046").refunded_cents).toBe(0);
    await button(cardOf(page, "Stand mixer"), "Approve").click();
    await see(cardOf(page, "Stand mixer").getByRole("link", { name: "Done" }));
    expect(openOrders(shop.path(".onceover/orders.db")).find("1044").refunded_cents).toBe(8500);

    const [url, api_key] = link.split("/#token=");
    const call = 'await tools.refund({ order_id: "1043", amount });';
    await createClient({ url, api_key }).runs.create({ code: `const amount = 64;\n${call}\ntext("<b>");`, wait: 60 });
    const ofCell = cardOf(page, "Espresso machine");
    await see(ofCell.getByText("Called from line 2 of this JavaScript program"));
    expect(await ofCell.locator("figure [aria-current=true]").textContent()).toBe(`2${call}`);
    await checkPage(page, "inbox");
  });
});
