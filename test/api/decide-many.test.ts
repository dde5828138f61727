import { expect, test } from "vitest";
import { parse } from "yaml";
import { quickDesk } from "../cli/desk.js";
import { startShop } from "../gate/fixtures.js";
import { order } from "../policy/fixtures.js";

async function waiting(count, shop = {}) {
  const app = await startShop(shop);
  const runs = [];
  for (let n = 0; n < count; n++) runs.push(await app.call("refund", order(n, n + 1)));
  return {
    ...app,
    ids: runs.map((run) => run.waiting_on[0].id),
    ended: () => Promise.all(runs.map(({ id }) => app.runs.wait(id))),
  };
}

const approving = (approval_id) => ({ approval_id, decision: "approve" });

test("each decision stands or fails alone, and is audited as its own", async () => {
  const policy = { rules: [{ when: "args.amount == 4", then: "ask", approvers: ["group:finance"] }] };
  const app = await waiting(5, { policy });
  const [first, second, settled, barred, last] = app.ids;
  await app.approvals.decide(settled, { decision: "reject" });
  const { results } = await app.approvals.decideMany({
    decisions: [
      approving(first),
      { approval_id: second, decision: "reject", comment: "Too late." },
      ...[settled, barred, "apr_none", second, last].map(approving),
    ],
  });
  expect(results.map(({ ok, status, error }) => [ok, status, error?.code])).toEqual([
    [true, "approved", undefined],
    [true, "rejected", undefined],
    [false, "rejected", "already_decided"],
    [false, "pending", "forbidden"],
    [false, null, "not_found"],
    [false, expect.any(String), "conflict"],
    [true, "approved", undefined],
  ]);
  await app.ended();
  expect(app.refunds.map(({ amount }) => amount).sort()).toEqual([1, 5]);
  expect((await app.approvals.get(second)).decisions).toMatchObject([{ comment: "Too late." }]);
  const { entries } = await app.audit.list({ target: second });
  expect(entries).toMatchObject([{ operation: "approvals.decideMany", details: { decision: "reject" } }]);
});

test("racing requests decide each approval once, and a retry under one key gets the same report", async () => {
  const app = await waiting(25);
  const decisions = app.ids.map(approving);
  const send = (idempotency_key) => app.approvals.decideMany({ decisions }, { idempotency_key });
  const [one, other] = await Promise.all([send("a"), send("b")]);
  expect(one.results.map(({ ok }, at) => ok !== other.results[at].ok)).toEqual(app.ids.map(() => true));
  expect((await send("a")).results.map(({ ok }) => ok)).toEqual(one.results.map(({ ok }) => ok));
  await app.ended();
  expect(app.refunds).toHaveLength(25);
  const reused = [{ decisions: decisions.toReversed() }, { idempotency_key: one.results[0].ok ? "a" : "b" }];
  await expect(app.approvals.decideMany(...reused)).rejects.toMatchObject({ code: "idempotency_conflict" });
});

test("an app's user learns nothing of another's approval", async () => {
  const app = await waiting(1);
  const { results } = await app.as({ id: "stranger" }).approvals.decideMany({ decisions: app.ids.map(approving) });
  expect(results).toMatchObject([{ ok: false, status: null, error: { code: "not_found" } }]);
});

test("the command takes several ids, and the decisions lead to a rule that can be pasted", async () => {
  const shop = quickDesk({ policy: { rules: [] } });
  const ids = [];
  for (let n = 10; n < 22; n++) ids.push((await shop.json(["run", `pay ${n}`])).waiting_on[0].id);
  expect((await shop.cli(["policy", "suggest"])).stdout).toContain("No rule to suggest.");
  expect((await shop.cli(["approve", ...ids, "--args", "{}"])).code).toBe(2);
  expect((await shop.cli(["reject", ...ids.slice(10)])).code).toBe(0);
  const { code, stdout } = await shop.cli(["approve", ...ids.slice(0, 11)]);
  expect([code, shop.lines("paid.txt").length]).toEqual([1, 10]);
  expect(stdout).toContain("Recorded 10 of 11 decisions.");
  const { suggestions } = await shop.json(["policy", "suggest"]);
  expect(suggestions).toMatchObject([{ saved: 10, rule: { when: "args.amount > 0 && args.amount <= 19" } }]);
  expect(parse((await shop.cli(["policy", "suggest"])).stdout)).toEqual([suggestions[0].rule]);
});
