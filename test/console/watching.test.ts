import { describe, expect, test } from "vitest";
import { callTool, movableClock } from "../../src/sdk/testing.js";
import { checkDialog, checkPage, noBrowser, openPage, see, switchTo } from "../support/browser.js";
import { providerMock } from "../support/provider-mock.js";
import { chatChunk } from "../support/provider-mock-streams.js";
import { priced, startDesk } from "./watched-desk.js";

const DAY_MS = 86_400_000;
const POLL = { timeout: 30_000 };
const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
const rowsOf = (page) => page.locator("tbody tr");

async function decide(desk, run, choice) {
  await desk.finance.approvals.decide((await desk.pending(run))[0].id, { ...choice, wait: 60 });
}

describe.skipIf(noBrowser)("runs", () => {
  test("the list is filtered by its address, and a run's timeline follows it live, into its child", async () => {
    const desk = await startDesk();
    await decide(desk, await desk.ask(), { decision: "approve" });
    await desk.call("close_account", { id: 7 });
    const run = await desk.sales.runs.create({ workflow_id: "triage", input: "My lamp is broken.", wait: 60 });
    const page = await openPage(`${desk.url}/runs`, desk.sales.token);
    await expect.poll(() => rowsOf(page).count(), POLL).toBe(3);
    await checkPage(page, "runs");
    await page.getByLabel("Status").selectOption("waiting");
    await page.waitForURL(/status=waiting/);
    await page.reload();
    await expect.poll(() => rowsOf(page).allTextContents(), POLL).toEqual([expect.stringContaining("triage")]);

    await page.getByRole("link", { name: "triage" }).click();
    await see(page.getByText("Pass this to support?"));
    await decide(desk, run, { decision: "respond", value: "yes" });
    await button(page, /support child run/).click();
    await see(page.getByText("I will look that order up."));
    await decide(desk, run, { decision: "approve", comment: "The photo shows it." });
    await see(page.getByText("finance@example.com approved"));
    await see(page.getByRole("status").getByText("Done"));
    await see(page.getByRole("region", { name: "Summary" }).getByText("$0.0075"));
    await expect.poll(() => page.getByText(/^1.3K tokens · \$0.0025/).count(), POLL).toBe(3);
    await button(page, /^refund Succeeded/).click();
    await see(page.getByText("re_81"));
    await checkPage(page, "run");

    await button(page, "Raw journal").click();
    await page.getByText("run.created").click();
    await see(page.getByText('"workflow_id": "triage"'));
    expect(await page.locator("details").count()).toBe((await desk.runs.journal(run.id)).facts.length);
  });

  test("a roundtable is made, edited and started, and its rounds end in a report beside the true writes", async () => {
    const agents = {
      idle: { model: "fake:Nothing to add." },
      chair: { model: "chair:model" },
    };
    const chair = {
      type: "scripted",
      script: (messages) => {
        const asked = messages.at(-1).content;
        if (asked.includes("final report")) return { text: "The lamp was **refunded in full**." };
        return {
          text: JSON.stringify({
            next: asked.includes("round 1 ") ? ["idle", "support"] : [],
            instruction: "Settle it.",
          }),
        };
      },
    };
    const desk = await startDesk({
      agents,
      providers: { chair },
      roundtables: { other: { task_text: "Wait.", seat_agent_ids: ["idle"], max_rounds: 1 } },
    });
    await desk.runs.create({ roundtable_id: "other", wait: 60 });
    const page = await openPage(`${desk.url}/roundtables`, desk.operator.token);
    await see(page.getByText("Config file"));
    await checkPage(page, "roundtables");
    await button(page, "New roundtable").click();
    await page.getByLabel("Name").fill("Complaints");
    await page.getByLabel("Task").fill("Settle the complaint.");
    for (const seat of ["support", "idle"]) await page.getByRole("checkbox", { name: seat }).check();
    await page.getByLabel("Turns").selectOption("The manager picks who speaks");
    await button(page, "Create").click();
    await see(page.getByText('is required when mode is "moderated"'));
    await checkDialog(page, "roundtable");
    await page.getByLabel("Manager", { exact: true }).selectOption("chair");
    await button(page, "Create").click();

    await button(page, "Edit").click();
    const id = page.url().split("/").at(-1);
    await desk.roundtables.update(id, { max_rounds: 5 });
    await page.getByLabel("Task").clear();
    await button(page, "Save").click();
    await page.getByRole("button", { name: "Replace theirs" }).click();
    await see(page.getByText("Given with each run"));
    expect(await desk.roundtables.get(id)).toMatchObject({ max_rounds: 5, seat_agent_ids: ["support", "idle"] });
    await button(page, "Start").click();
    await page.getByLabel("Task").fill("The lamp in order 1042 came broken.");
    await button(page, "Start the run").click();

    const region = (name) => page.getByRole("region", { name });
    await see(region("Round 1").getByText("Calls on idle, then support: Settle it."));
    await see(region("Round 1").getByText("Nothing to add."));
    await see(region("Writes").getByText("Waiting for a decision"));
    await see(button(page, "Approve"));
    const [run] = (await desk.runs.list({ roundtable_id: id })).runs;
    await decide(desk, run, { decision: "reject" });
    await see(page.getByRole("article").getByText("Rejected by finance@example.com"));
    await see(region("Round 2").getByText("Ends the table."));
    await see(region("Report").getByText("refunded in full"));
    await see(region("Writes").getByText("Rejected by finance@example.com"));
    expect(desk.refunds).toEqual([]);
    await checkPage(page, "rounds");

    await page.getByRole("link", { name: "Open the timeline" }).click();
    await see(button(page, /^idle seat, round 1 Done/));
    await page.getByRole("link", { name: "Show the rounds" }).click();
    await page.getByRole("main").getByRole("link", { name: "Roundtables" }).click();
    await page.getByRole("link", { name: "Complaints" }).click();
    await expect.poll(() => rowsOf(page).count(), POLL).toBe(1);
    await checkPage(page, "roundtable");
    await button(page, "Edit").click();
    await button(page, "Delete…").click();
    await button(page, "Delete").click();
    await page.waitForURL(/roundtables$/);
    expect((await desk.roundtables.list()).roundtables).toHaveLength(1);
  });

  test("a run of 200 steps can be narrowed to its one problem, and cancelled by those who may", async () => {
    const reads = Array.from({ length: 198 }, (_, order_id) => callTool("find_order", { order_id }));
    const long = priced(callTool("close_account"), ...reads, callTool("refund", { amount: 99 }));
    const agents = { long: { model: "long:model", tools: ["*"], max_steps: 200 } };
    const desk = await startDesk({ providers: { long }, agents });
    const run = await desk.sales.runs.create({ agent: "long", input: "Go.", wait: 60 });
    const page = await openPage(`${desk.url}/runs/${run.id}`, desk.auditor.token);
    await expect.poll(() => page.locator("main ol > li").count(), POLL).toBe(402);
    await button(page, "Problems").click();
    await expect.poll(() => page.locator("main ol > li").allTextContents()).toEqual([expect.stringMatching(/Denied/)]);
    expect(await button(page, "Cancel run").count()).toBe(0);

    await switchTo(page, page.url(), desk.sales.token);
    await button(page, "Cancel run").click();
    await checkDialog(page, "cancel");
    await button(page, "Yes, cancel it").click();
    await button(page, "All").click();
    await see(page.getByText("Cancelled by sales@example.com."));
    expect([await desk.pending(run), desk.refunds]).toEqual([[], []]);
    await page.goto(`${desk.url}/runs/run_gone`);
    await see(page.getByRole("alert").getByText("There is no run"));
  });
});

describe.skipIf(noBrowser)("actions", () => {
  test("an auditor learns what was done, for whom, and on whose word", async () => {
    const desk = await startDesk();
    const edit = { decision: "edit", args: { order_id: "1042", amount: 30 }, comment: "Only the shade broke." };
    await decide(desk, await desk.ask(), edit);
    await desk.call("refund", { order_id: "7\u202e<b>", amount: 5 }, { actor: { id: "customer-88" } });
    await desk.call("close_account", { id: 7 });
    await desk.call("wire", { amount: 900 });
    const page = await openPage(`${desk.url}/actions`, desk.auditor.token);
    for (const words of [
      /wire.*Uncertain.*Allowed by the rule wires/,
      /close_account.*Denied by the rule keep-accounts/,
      /7‹U\+202E›<b>.*customer-88Allowed by the rule small-refund/,
      /sales@example.comApproved by finance@example.com/,
    ]) {
      await see(rowsOf(page).filter({ hasText: words }));
    }
    await checkPage(page, "actions");

    await page.getByLabel("Decided by").fill("finance@example.com");
    await page.waitForURL(new RegExp(`decided_by=${desk.finance.id}`));
    const day = (await desk.actions.list({ tool: "refund" })).actions.at(-1).created_at.slice(0, 10);
    await page.getByLabel("To", { exact: true }).fill("2020-01-01");
    await see(page.getByText("No action matches"));
    await page.getByLabel("To", { exact: true }).fill(day);
    await expect.poll(() => rowsOf(page).count(), POLL).toBe(1);
    await page.getByRole("link", { name: "refund" }).click();
    await see(page.getByText("finance@example.com edited and approved"));
    await see(page.locator("section", { hasText: "Before a person edited it" }).getByText("40", { exact: true }));
    await checkPage(page, "action");

    await switchTo(page, `${desk.url}/actions?status=uncertain`, desk.finance.token);
    await page.getByRole("link", { name: "wire" }).click();
    await page.getByRole("link", { name: "Open its run" }).click();
    await button(page, "It happened").click();
    await checkDialog(page, "resolve");
    await button(page, "Mark as done").click();
    await see(page.getByText("finance@example.com said that it happened"));
  });
});

describe.skipIf(noBrowser)("the playground", () => {
  const say = async (page, text) => {
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
  };

  test("an approval is decided in place, and a reload keeps the thread, the wait and the draft", async () => {
    const desk = await startDesk();
    const page = await openPage(`${desk.url}/playground`, desk.operator.token);
    await say(page, "The lamp in order 1042 came broken.");
    await see(page.getByText("Refund $40 on order 1042"));
    await page.getByLabel("Message").fill("Thank you");
    await page.reload();
    await see(page.getByText("Refund $40 on order 1042"));
    expect(await page.getByLabel("Message").inputValue()).toBe("Thank you");
    await checkPage(page, "playground");
    await button(page, /^Approve/).click();
    await see(page.locator("strong", { hasText: "$40" }));
    expect(desk.refunds).toHaveLength(1);

    await button(page, "Send").click();
    await see(page.getByText("Waiting for a decision"));
    await button(page, "Stop").click();
    await see(page.getByText("Cancelled by the owner."));
    await page.getByLabel("Chat with").selectOption({ label: "triage" });
    await see(page.getByText("Chat with triage"));
    await say(page, "Hello");
    await button(page, "Answer").click();
    await page.getByLabel("Your answer").fill("yes");
    await page.getByRole("dialog").getByRole("button", { name: "Send" }).click();
    await button(page, /^Approve/).click();
    await expect.poll(() => page.locator(".markdown strong").count(), POLL).toBe(1);
    await button(page, "Your chats").click();
    await checkDialog(page, "chats");
    await page.getByRole("link", { name: /The lamp in order 1042/ }).click();
    await see(page.getByRole("log").getByText("Thank you"));
    expect((await desk.threads.list()).threads).toHaveLength(2);
  });

  test("an answer is shown once, through a reload, a retry and a lost reply", async () => {
    const hanging = (content) => ({ events: [chatChunk({ content })], end: "hang" });
    const { provider, requests } = await providerMock("openai-compatible", hanging("Wrong"), hanging("Right"));
    const desk = await startDesk({ providers: { live: provider }, agents: { chat: { model: "live:model" } } });
    const page = await openPage(`${desk.url}/playground?agent=chat`, desk.sales.token);
    const shown = () => page.locator(".markdown").allTextContents();
    // The server gets the request, and the page never gets the reply.
    await page.route("**/v1/runs", (route) => route.fetch(), { times: 1 });
    await say(page, "Hello");
    await expect.poll(() => requests.length, POLL).toBe(1);
    await page.reload();
    await expect.poll(shown, POLL).toEqual(["Wrong"]);
    expect([(await desk.runs.list()).runs.length, await page.getByLabel("Message").inputValue()]).toEqual([1, ""]);

    requests[0].send({ error: { message: "Overloaded.", code: 503 } });
    requests[0].end();
    await expect.poll(shown, POLL).toEqual(["Right"]);
    await page.reload();
    requests[1].send(chatChunk({ content: " answer" }));
    await expect.poll(shown, POLL).toEqual(["Right answer"]);
    requests[1].send(chatChunk({}, "stop"));
    requests[1].end();
    await see(button(page, "Send"));
    await expect.poll(shown, POLL).toEqual(["Right answer"]);
  });
});

describe.skipIf(noBrowser)("the overview", () => {
  test("it charts the chosen period, with the same figures in tables", async () => {
    const clock = movableClock({ start: Date.now() - 5 * DAY_MS - 2 * 3_600_000 });
    const desk = await startDesk({}, { clock });
    for (const [day, count] of [3, 5, 2, 6, 4].entries()) {
      const runs = await Promise.all(Array.from({ length: count }, () => desk.ask()));
      const waitMs = (day + 1) * 60_000;
      clock.advance(waitMs);
      for (const [index, run] of runs.entries()) await decide(desk, run, { decision: index ? "approve" : "reject" });
      if (day % 2) await desk.call("close_account");
      clock.advance(DAY_MS - waitMs);
    }
    const page = await openPage(`${desk.url}/overview`, desk.auditor.token);
    await expect
      .poll(() => page.locator("dt + dd").allTextContents(), POLL)
      .toEqual(["22", "$0.15", expect.stringMatching(/^3 min/), "75%", expect.stringMatching(/^\d/)]);
    await see(page.getByRole("img", { name: /^Runs. The highest is 7/ }));
    await see(page.getByRole("row", { name: "refund 75% 15 0 5 0 0 20" }));
    await checkPage(page, "overview");
    await page.getByText("Show as a table").first().click();
    const done = await page.getByRole("table", { name: "Runs" }).locator("tbody th + td").allTextContents();
    expect([done.length, done.reduce((sum, count) => sum + Number(count), 0)]).toEqual([7, 20]);
    await button(page, "24 hours").click();
    await see(page.getByText("No run was started."));
    expect(page.url()).toContain("days=1");
  });
});
