import { expect, test } from "vitest";
import { counting } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const MEMBERS = {
  finance: { role: "builder", groups: ["finance"] },
  one: "approver",
  two: "approver",
  viewer: { role: "viewer", groups: ["finance"] },
  builder: "builder",
};
const rules = [
  { id: "two", then: "ask", quorum: 2 },
  { id: "finance", then: "ask", approvers: ["group:finance"] },
];

test("a review offers each member exactly the decisions that the gate then takes", async () => {
  const team = await startTeam({ tools: [counting("pay")[0]], policy: { rules } }, MEMBERS);
  const choices = { approve: {}, reject: {}, edit: { args: { changed: true } }, respond: { value: "No need." } };
  let count = 0;
  for (const voters of [[], ["one", "finance"]]) {
    for (const name of Object.keys(MEMBERS)) {
      for (const [decision, rest] of Object.entries(choices)) {
        const [{ id }] = await team.pending(await team.call("pay", { count: count++ }));
        for (const voter of voters) await team[voter].approvals.decide(id, { decision: "approve" });
        const { review } = await team[name].approvals.get(id, { include: "review" });
        const isTaken = await team[name].approvals.decide(id, { decision, ...rest }).then(Boolean, () => false);
        expect(review.may.includes(decision), `${name}: ${decision} after [${voters}]`).toBe(isTaken);
        expect(review.asks).toMatchObject([
          { rule_id: "two", approvers: null, quorum: 2, votes: voters.length / 2 },
          { rule_id: "finance", approvers: ["group:finance"], quorum: 1, votes: voters.length / 2 },
        ]);
      }
    }
  }
  expect((await team.approvals.list()).approvals[0]).not.toHaveProperty("review");
});
