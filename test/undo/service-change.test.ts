import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { button, cardOf } from "../console/inbox-fixtures.js";
import { checkDialog, checkPage, noBrowser, openPage, see } from "../support/browser.js";
import { project } from "../support/server.js";

const inExample = (name) => fileURLToPath(new URL(`../../examples/service-change/${name}`, import.meta.url));
const FILES = ["app.yaml", "db.yaml", "worker.yaml"];
const ORIGINALS = FILES.map((name) => readFileSync(inExample(`service/${name}`)));
const PHONE = { width: 390, height: 844 };
const MENDED = "DELETE FROM customers WHERE username = 'ada2'; CREATE UNIQUE INDEX one_email ON customers (email)";

async function proposeChange() {
  const folder = project(`export { default } from ${JSON.stringify(inExample("onceover.config.mjs"))};`);
  const server = await folder.serve();
  const asked = await folder.cli(["run", "--plan", inExample("plan.yaml")]);
  const [approval] = (await server.api.approvals.list()).approvals;
  const files = () => FILES.map((name) => readFileSync(folder.path(`service-copy/${name}`)));
  const restarts = folder.path("service-copy/restarts.log");
  const ended = () => server.api.runs.wait(approval.run_id, { until: "ended" });
  async function open() {
    const page = await openPage(server.url, (await server.api.apiKeys.create({ name: "Phone" })).key);
    await page.setViewportSize(PHONE);
    return page;
  }
  return { folder, server, asked, approval, files, restarts, ended, open };
}

describe.skipIf(noBrowser)("the example of a change to a service, on a phone", () => {
  test("it is one card with three diffs, and a failed migration leaves the files as they were", async () => {
    const { server, approval, files, restarts, ended, open } = await proposeChange();
    const page = await open();
    const card = cardOf(page, "Let customers sign in by email");
    await see(card.getByText("the steps before it are undone"));
    await see(card.getByText(approval.reasons[0]));
    await see(card.getByText("note takes a value from step migrate"));
    expect([await page.getByRole("article").count(), await card.locator("[data-diff]").count()]).toEqual([1, 3]);
    await checkPage(page, "plan");
    await page.setViewportSize(PHONE);
    await button(card, "Approve").click();

    expect((await ended()).status).toBe("failed");
    const { actions } = await server.api.runs.actions(approval.run_id, { tool: "files.edit_file" });
    expect(actions).toMatchObject(FILES.map(() => ({ status: "succeeded", undone_by: expect.any(String) })));
    expect([files(), existsSync(restarts)]).toEqual([ORIGINALS, false]);
    expect((await server.api.approvals.list()).approvals).toHaveLength(1);
    await page.goto(`${server.url}/runs/${approval.run_id}`);
    const outcomes = page.getByRole("list", { name: "What became of each step" });
    await expect.poll(() => outcomes.getByText("Undone", { exact: true }).count()).toBe(3);
    await checkPage(page, "plan-run");
  });

  test("a step is struck and one is edited, and the run is then undone from its page", async () => {
    const { server, approval, files, restarts, ended, open } = await proposeChange();
    const page = await open();
    await button(page, "Strike step 4").click();
    await see(page.getByText("The edited plan is not valid"));
    expect(await button(page, "Approve with changes").isDisabled()).toBe(true);
    await button(page, "Put back step 4").click();
    await button(page, "Strike step 3").click();
    await button(page, "Edit step 4").click();
    await page.getByRole("dialog").getByLabel("Sql").fill(MENDED);
    await checkDialog(page, "plan-step");
    await button(page, "Keep the change").click();
    await see(page.getByText("Edited", { exact: true }));
    await button(page, "Approve with changes").click();
    expect((await ended()).status).toBe("done");
    expect(files().map((bytes, index) => bytes.equals(ORIGINALS[index]))).toEqual([false, false, true]);
    expect(readFileSync(restarts, "utf8")).toBe("Now at schema 7\n");

    await page.goto(`${server.url}/runs/${approval.run_id}`);
    await button(page, "Undo run").click();
    await button(page, "Yes, undo it").click();
    for (const name of ["db.yaml", "app.yaml"]) {
      const card = page.getByRole("article").filter({ hasText: name });
      await see(card.getByText("This undoes"));
      await button(card, "Approve").click();
    }
    await see(page.getByText("migrate has no undo."));
    expect(files()).toEqual(ORIGINALS);
    await checkPage(page, "undo-run");
    await page.getByRole("link", { name: "files.edit_file" }).first().click();
    await see(page.getByText("It has been undone."));
    await checkPage(page, "undone-action");
  });
});

test("the terminal shows the plan, strikes and edits its steps, and undoes one", async () => {
  const { folder, asked, approval, files } = await proposeChange();
  expect(asked.code).toBe(3);
  for (const part of ["-schema: 6", "+schema: 7", "note takes a value from step migrate", "are undone", "--strike"])
    expect(asked.stdout).toContain(part);
  const edit = ["--strike", "app", "--strike", "db", "--step", "migrate", "--args", JSON.stringify({ sql: MENDED })];
  expect((await folder.cli(["approve", approval.id, ...edit, "--preview"])).stdout).toContain("is struck out");
  const { run } = await folder.json(["approve", approval.id, ...edit]);
  expect(run.output.steps.map(({ status }) => status).join()).toBe("struck,struck,succeeded,succeeded,succeeded");

  const undo = await folder.json(["undo", run.output.steps[2].action_id]);
  expect(undo).toMatchObject({ exit: 3, kind: "undo" });
  expect((await folder.cli(["approve", undo.id])).stdout).toContain("Undone: 1 of 1 write.");
  expect(files()).toEqual(ORIGINALS);

  folder.touch("bad.yaml", "\ufeffsteps:\r\n  - tol: migrate\r\n");
  expect(await folder.cli(["run", "--plan", "bad.yaml"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("bad.yaml:2"),
  });
});
