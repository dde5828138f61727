import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { noBrowser, openPage, see } from "../support/browser.js";
import { chatAs, copyExample, headersOf } from "./next-app.js";

const SLOW = 600_000;
const PAID = "$40 is on its way back to your card.";
const REFUND = { orderId: "1042", amount: 40 };

let app: ReturnType<typeof copyExample>;
beforeAll(() => {
  app = copyExample();
  return app.remove;
});
beforeEach(() => app.forget());

describe("the built example", () => {
  let build: ReturnType<typeof app.next>;
  // The build also checks the example's types.
  beforeAll(async () => {
    build = app.next(["build"]);
    expect(await build.ended, build.output).toBe(0);
  }, SLOW);
  afterAll(() => build.stop());

  test("keeps an approval from other users and other sites, and through a crash", async () => {
    let server = await app.serve("start");
    const cafe = chatAs(server, "cafe");
    await cafe.sendMessage({ text: "Refund $40 of order 1042" });
    const { id } = cafe.asked().approval;

    const get = (path, user) => fetch(server.url + path, { headers: headersOf(server, user) });
    expect(await (await get("/", "cafe")).text()).toContain(id);
    expect(await (await get("/", "studio")).text()).not.toMatch(/apr_|1042/);
    expect((await get("/api/chat/orders/stream", "studio")).status).toBe(204);
    expect((await get("/onceover/v1/approvals", "cafe")).status).toBe(401);

    const studio = chatAs(server, "studio");
    await studio.sendMessage({ text: "Refund $40 of order 1042" });
    expect(studio.said()).toContain("You have no order 1042.");
    const parts = [{ ...cafe.asked(), state: "approval-responded", approval: { id, approved: true } }];
    async function approve(headers, reply = cafe.lastMessage) {
      const body = JSON.stringify({ id: "orders", messages: [{ ...reply, parts }] });
      return (await fetch(`${server.url}/api/chat`, { method: "POST", headers, body })).status;
    }
    expect(await approve(headersOf(server, "studio"))).toBe(400);
    expect(await approve(headersOf(server, "studio"), studio.lastMessage)).toBe(404);
    expect(await approve(headersOf(server, "nobody"))).toBe(401);
    for (const origin of [{ origin: "http://127.0.0.1:1" }, { origin: "null" }, {}]) {
      expect(await approve({ cookie: "demo_user=cafe", ...origin })).toBe(403);
    }

    await server.stop("SIGKILL");
    server = await app.serve("start");
    expect([(await server.staff.approvals.get(id)).status, app.refunds()]).toEqual(["pending", []]);
    const again = chatAs(server, "cafe", cafe.messages);
    await again.approve();
    await expect.poll(again.said).toBe(PAID);
    expect(await approve(headersOf(server, "cafe"))).toBe(200);
    expect(app.refunds()).toEqual([REFUND]);

    // These need the package's own files, which a bundler would leave behind.
    const page = await (await fetch(`${server.url}/onceover`)).text();
    const [, script] = /src="\/onceover(.*?)"/.exec(page);
    const served = await (await fetch(`${server.url}/onceover${script}`)).text();
    expect(served === readFileSync(app.path(`node_modules/onceover/dist/console${script}`), "utf8")).toBe(true);
    const cell = await server.staff.runs.create({ code: "text(6 * 7)", language: "javascript", wait: 60 });
    expect(cell.output.content).toEqual([{ kind: "text", text: "42" }]);
    expect(await server.stop("SIGTERM")).toBe(0);
  });

  test.skipIf(noBrowser)("has a page on which a customer approves, or waits for the shop", async () => {
    const server = await app.serve("start");
    const page = await openPage(server.url);
    const click = (name) => page.getByRole("button", { name }).click();
    async function send(text) {
      await page.getByLabel("Message").fill(text);
      await click("Send");
    }
    await click("cafe@example.com");
    await send("Refund $40 of order 1042");
    await see(page.getByText("Refund $40 for a coffee grinder, of $240 left"));
    await page.reload();
    await click("Approve");
    await see(page.getByText(PAID));

    await send("Refund $5 of order 1042");
    await click("Reject");
    await see(page.getByText("I could not do that."));

    await send("Refund $150 of order 1042");
    await see(page.getByText("Waiting for the shop"));
    expect(await page.getByRole("button", { name: "Approve" }).count()).toBe(0);
    const { approvals } = await server.staff.approvals.list({ status: "pending" });
    await server.staff.approvals.decide(approvals[0].id, { decision: "approve" });
    await see(page.getByText("$150 is on its way"));
    expect(await page.getByText(/^Order lookup|^Waiting/).allTextContents()).toEqual(
      Array(3).fill("Order lookup: done"),
    );
    expect(app.refunds()).toEqual([REFUND, { ...REFUND, amount: 150 }]);

    await click("Sign out");
    await click("studio@example.com");
    await see(page.getByText("order 2077"));
    expect(await page.getByText("1042").count()).toBe(0);
  });
});

// With no browser: once one connects, `next dev` asks the npm registry for its latest version.
test("under next dev, a paused run outlives a reload, and goes on with the edited tool", {
  timeout: SLOW,
}, async () => {
  const server = await app.serve("dev");
  const cafe = chatAs(server, "cafe");
  await cafe.sendMessage({ text: "Refund $40 of order 1042" });
  expect(cafe.asked()).toBeDefined();

  const file = app.path("lib/tools.ts");
  const edited = readFileSync(file, "utf8").replace("is on its way back to your card", "was sent by the edited tool");
  writeFileSync(file, edited.replace("findOrder(customerOf(experimental_context), orderId)", '({ item: "edited" })'));
  const studio = chatAs(server, "studio");
  const lookUp = () => studio.sendMessage({ text: "Where is order 2077?" }).then(studio.said);
  await expect.poll(lookUp, { timeout: 100_000, interval: 250 }).toContain("is edited");

  expect(app.refunds()).toEqual([]);
  await cafe.approve();
  await expect.poll(cafe.said).toBe("$40 was sent by the edited tool.");
  expect(app.refunds()).toEqual([REFUND]);
});
