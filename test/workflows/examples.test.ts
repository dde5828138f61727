import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import reminders, { outbox } from "../../examples/reminders/onceover.config.mjs";
import triage from "../../examples/triage/onceover.config.mjs";
import { CACHE_MODES, counting, startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const pathOf = (name) => fileURLToPath(new URL(`../../examples/${name}/${name}.yaml`, import.meta.url));
const FINANCE = { role: "approver", groups: ["finance"] };
const APPROVE = { decision: "approve", wait: 60 };

/** The example, with its order system on a free port. */
async function startTriage(warmRuns) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ url: request.url, body: await json(request) });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const workflow = parse(readFileSync(pathOf("triage"), "utf8").replace(triage.allowed_hosts[0], host));
  const config = { ...triage, workflows: [workflow], allowed_hosts: [host] };
  const team = await startTeam(config, { ann: FINANCE, bob: FINANCE }, { warmRuns });
  return { team, received, send: (input) => team.runs.create({ workflow_id: "triage", input, wait: 60 }) };
}

test("the manual's first workflow runs", async () => {
  const manual = readFileSync(new URL("../../docs/workflows.md", import.meta.url), "utf8");
  const [refund, calls] = counting("refund");
  const app = await startOnceover({ tools: [refund], workflows: [parse(manual.split(/```(?:yaml)?/)[1])] });
  const run = await app.runs.create({ workflow_id: "refund", input: { order: { id: "A17", paid: 80 } }, wait: 60 });
  expect((await app.decide(run)).answer).toBe("Half is on its way.");
  expect(calls).toEqual([{ order: "A17", amount: 40 }]);
});

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("triage answers a question, and refunds only once two people approve", async () => {
    const { team, received, send } = await startTriage(warmRuns);
    expect((await send("When are you open?")).answer).toBe("We are open from 9 to 5.");

    const run = await send("Please refund $640 of order A17.");
    const [approval] = await team.pending(run);
    expect(approval).toMatchObject({ tool: "refund", args: { order_id: "A17", amount: 640 } });
    await team.ann.approvals.decide(approval.id, APPROVE);
    expect(await team.actionsOf(run)).toMatchObject([{ status: "pending" }]);
    await team.bob.approvals.decide(approval.id, APPROVE);

    expect(await team.runs.get(run.id)).toMatchObject({ status: "done", answer: "Your refund is on its way: re_A17" });
    expect(received).toEqual([{ url: "/orders/A17/refunds", body: { refund_id: "re_A17", amount: 640 } }]);
    expect((await team.actionsOf(run)).find(({ tool }) => tool === "refund").decided_by).toEqual([
      team.ann.id,
      team.bob.id,
    ]);
  });

  test("triage hands a rejected refund to a person, and sends no webhook", async () => {
    const { team, received, send } = await startTriage(warmRuns);
    const run = await send("Please refund $640 of order A17.");
    await team.ann.approvals.decide((await team.pending(run))[0].id, { decision: "reject", wait: 60 });
    expect((await team.decide(run, { decision: "respond", value: "Sorry, no." })).answer).toBe("Sorry, no.");
    expect(received).toEqual([]);
  });

  test("at night, 500 reminders wait together, and one request sends those approved", async () => {
    outbox.length = 0;
    const team = await startTeam({ ...reminders, workflows: [pathOf("reminders")] }, { ann: "approver" }, { warmRuns });
    team.clock.advance(25 * 3_600_000);
    await expect.poll(async () => (await team.runs.list({})).runs.length).toBeGreaterThan(0);
    const run = await team.runs.wait((await team.runs.list({})).runs[0].id);
    const { approvals } = await team.ann.approvals.list({ status: "pending", limit: 1000 });
    expect({ pending: approvals.length, outbox }).toEqual({ pending: 500, outbox: [] });

    const chosen = approvals.filter((_, index) => index % 10 !== 0);
    const decisions = approvals.map((one) => ({
      approval_id: one.id,
      decision: chosen.includes(one) ? "approve" : "reject",
    }));
    await team.ann.runs.resume(run.id, { decisions });

    expect((await team.runs.wait(run.id)).output.sent).toHaveLength(450);
    const byAddress = (a, b) => a.to.localeCompare(b.to);
    expect(outbox.toSorted(byAddress)).toEqual(chosen.map(({ args }) => args).sort(byAddress));
    const sent = (await team.actionsOf(run)).filter(
      ({ tool, status }) => tool === "send_email" && status === "succeeded",
    );
    expect(sent.map(({ decided_by }) => decided_by)).toEqual(chosen.map(() => [team.ann.id]));
  });
});
