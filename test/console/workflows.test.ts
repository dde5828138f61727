import { describe, expect, test } from "vitest";
import { checkDialog, checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { REFUNDS } from "./workflow-fixtures.js";

/** A team with a stored copy of REFUNDS, and a tool that counts its calls. */
async function startDesk(config = {}) {
  const input_schema = { type: "object", properties: { order_id: { type: "string" } }, required: ["order_id"] };
  const [refund, refunds] = counting("refund", { input_schema });
  const team = await startTeam({ tools: [refund], ...config }, { admin: "admin", viewer: "viewer" });
  const origin = await listen(team);
  const project = await team.projects.create({ name: "Support" });
  const { id } = await team.workflows.create(project.id, { name: "Refund complaints", executable: REFUNDS });
  return {
    team,
    refunds,
    id,
    open: (path, member = team.admin) => openPage(origin + path, member.token),
    save: (executable) => team.workflows.update(project.id, id, { executable }),
    stored: () => team.workflows.find(id),
  };
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const field = (page, label) => page.getByLabel(label, { exact: true });
const node = (page, id) => page.locator(`.react-flow__node[data-id="${id}"]`);
const text = (page) => field(page, "The workflow's text");
const labelsOf = (locator) => locator.evaluateAll((all) => all.map((one) => one.getAttribute("aria-label")).sort());

async function drag(page, from, to) {
  await from.hover();
  await page.mouse.down();
  const { x, y } = to.boundingBox ? await to.boundingBox() : to;
  await page.mouse.move(x + 4, y + 4, { steps: 4 });
  await page.mouse.up();
}

async function replaceText(page, typed) {
  await text(page).press("ControlOrMeta+a");
  await page.keyboard.insertText(typed);
}

describe.skipIf(noBrowser)("workflows", () => {
  test("a workflow is drawn on the canvas, saved and run, and its write waits for a person", async () => {
    const { team, open, refunds } = await startDesk({ workflows: { nightly: REFUNDS } });
    const page = await open("/workflows");
    await see(page.getByRole("region", { name: "Config file" }).getByText("nightly"));
    await checkPage(page, "workflows");
    await button(page, "New workflow").click();
    await field(page, "Name").fill("One refund");
    await field(page, "Project").selectOption("A new project");
    await field(page, "The new project's name").fill("Billing");
    await button(page, "Create").click();

    await node(page, "start").click();
    await button(page, "Add node").click();
    await page.getByRole("button", { name: /^Tool call/ }).click();
    await field(page, "Name").fill("pay");
    await field(page, "Tool").fill("refnd");
    await see(page.getByRole("alert").getByText('Did you mean "refund"?'));
    await field(page, "Tool").fill("refund");
    await expect.poll(() => page.locator('datalist option[value="refund"]').count()).toBe(1);
    await button(page, "Add input").click();
    expect(await field(page, "Input 1").inputValue()).toBe("order_id");
    await field(page, "Expression").fill("input");
    await button(page, "Disconnect from end").click();

    // With nothing selected, a node is added on its own. It is joined once by dragging, and once by keyboard.
    await field(page, "Settings of").selectOption("The whole workflow");
    await button(page, "Add node").click();
    await field(page, "Search").fill("model");
    await page.keyboard.press("Enter");
    await field(page, "Model").fill("fake:Refunded.");
    await field(page, "Prompt").fill("Say so.");
    await see(page.getByRole("region", { name: "Problems" }).getByText('"llm" is unreachable'));
    await drag(page, node(page, "pay").locator(".source"), node(page, "llm").locator(".target"));
    await field(page, "Leads to").selectOption("end");
    await button(page, "Connect").press("Enter");
    await see(page.getByText("No problems"));
    await checkPage(page, "workflow-node");

    await button(page, "Save and run").click();
    await field(page, "Message").fill("A17");
    await button(page, "Start the run").click();
    await see(field(page, "pay, Tool call, waiting"));
    await see(field(page, "llm, Model, not reached"));
    expect(refunds).toEqual([]);
    await page
      .getByRole("button", { name: /^Approve/ })
      .first()
      .click();
    await see(field(page, "end, End, done"));
    await see(page.getByText("Refunded.", { exact: true }));
    expect(refunds).toEqual([{ order_id: "A17" }]);
    const { executable } = await team.workflows.find((await team.runs.list()).runs[0].workflow_id);
    expect(executable.edges.map(({ source, target }) => `${source} ${target}`)).toEqual([
      "start pay",
      "pay llm",
      "llm end",
    ]);
  });

  test("text and canvas stay in step, and broken text is kept", async () => {
    const { id, open, stored } = await startDesk();
    const page = await open(`/workflows/${id}`);
    await see(page.getByText("No problems"));
    await button(page, "JSON").click();
    await replaceText(page, JSON.stringify(REFUNDS, null, 1).replace('"tries < 2"', '"trys < 2"'));
    await see(field(page, "retry, Loop, has a problem"));
    await page.getByRole("button", { name: /Did you mean "tries"/ }).click();
    await expect.poll(() => page.locator(".cm-lintRange-error").allTextContents()).toEqual(['"trys < 2"']);
    await checkPage(page, "workflow-text");
    await button(page, "Save").click();
    await see(page.getByRole("alert").getByText("The workflow was not saved."));

    await replaceText(page, '{ "entry_node": oops');
    await see(page.getByText("Paused until the text can be read."));
    await node(page, "pay").press("Enter");
    await page.keyboard.press("Delete");
    for (const name of ["Add node", "Save", "YAML"]) expect(await button(page, name).isDisabled()).toBe(true);
    await page.getByRole("main").getByRole("link", { name: "Workflows" }).click();
    await button(page, "Keep editing").click();
    expect(await text(page).textContent()).toBe('{ "entry_node": oops');

    await button(page, "Undo").click();
    await node(page, "explain").press("Enter");
    await page.keyboard.press("Delete");
    const { x, y } = await node(page, "end").boundingBox();
    await drag(page, node(page, "end"), { x: x + 150, y: y - 10 });
    await see(button(page, "Tidy"));
    await button(page, "Save").click();
    await see(page.getByText("Version 2"));
    const { executable } = await stored();
    expect(JSON.stringify(executable)).not.toContain("explain");
    const { position } = executable.nodes.at(-1);
    await page.reload();
    expect(await node(page, "end").getAttribute("style")).toContain(`translate(${position.x}px, ${position.y}px)`);
  });

  test("a save that lost a race asks first, and versions are compared and restored", async () => {
    const { id, open, save, stored } = await startDesk();
    const page = await open(`/workflows/${id}`);
    await button(page, "Configure").click();
    await field(page, "Description").fill("Mine.");
    await save({ ...REFUNDS, description: "Theirs." });
    await button(page, "Save").click();
    await see(page.locator(".cm-deletedChunk").getByText("Theirs"));
    expect(await stored()).toMatchObject({ version: 2, description: "Theirs." });
    await button(page, "Replace theirs").click();
    await see(page.getByText("Version 3"));
    expect(await stored()).toMatchObject({ description: "Mine." });

    await button(page, "Versions").click();
    await field(page, "From").selectOption("Version 1");
    await see(page.locator(".cm-deletedChunk").getByText("complaint"));
    await checkDialog(page, "versions");
    await button(page, "Restore version 1").click();
    await expect.poll(() => field(page, "Description").inputValue()).toBe(REFUNDS.description);
    expect(await stored()).toMatchObject({ version: 4, executable: REFUNDS });
  });

  test("an earlier run is lit on the version that it pinned, and a viewer can only look", async () => {
    const { team, id, open, save } = await startDesk({ policy: { write_policy: "allow_all" } });
    const run = await team.runs.create({ workflow_id: id, input: { orders: ["A17", "B20"] }, wait: 60 });
    await save({ entry_node: "only", nodes: [{ id: "only", type: "end" }] });
    const page = await open(`/workflows/${id}?run=${run.id}`, team.viewer);
    await see(page.getByText("on version 1. The current one is 2"));
    await expect
      .poll(() => labelsOf(page.getByLabel(/, taken$/)))
      .toEqual([
        "confirm to end, taken",
        "each to confirm, taken",
        "each to pay, each item, taken",
        "route to each, true, taken",
      ]);
    await see(field(page, "pay, Tool call, done"));
    await see(field(page, "retry, Loop, not reached"));
    await checkPage(page, "workflow-run");

    await page.getByRole("link", { name: "Back to the workflow" }).click();
    await see(node(page, "only"));
    expect(await text(page).getAttribute("aria-readonly")).toBe("true");
    expect(await page.getByRole("button", { name: /^(Save|Run|Add node)$/ }).count()).toBe(0);
  });
});
