import { describe, expect, test } from "vitest";
import { CACHE_MODES } from "../support/onceover.js";
import { ORDER, startTeamShop } from "./fixtures.js";

const MEMBERS = {
  ana: { role: "approver", groups: ["finance"] },
  ben: { role: "approver", groups: ["finance"] },
  cy: "admin",
  dee: "caller",
  vic: { role: "viewer", groups: ["finance"] },
};
const EVERY_DECISION = [{ decision: "approve" }, { decision: "reject" }, { decision: "edit", args: ORDER }];

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  /** People are named by text: a member, "owner", or "user", the app's actor whom `user` describes. */
  async function paused(asks, people, { starter = "owner", user = () => ({ id: "u1" }), ...policy } = {}) {
    const rules = asks.map((ask) => ({ tool: "refund", then: "ask", ...ask }));
    const members = Object.fromEntries(Object.entries(MEMBERS).filter(([name]) => [starter, ...people].includes(name)));
    const app = await startTeamShop({ policy: { rules, ...policy } }, members, { warmRuns });
    const clientOf = (name) => (name === "owner" ? app : name === "user" ? app.as(user(app)) : app[name]);
    const run = await clientOf(starter).runs.create({ agent: "desk", input: "Go.", wait: 60 });
    /** The approval's status after the person's decision, or the code that refused it. */
    async function vote(voter, choice = { decision: "approve" }) {
      const [{ id }] = await app.pending(run);
      const deciding = (typeof voter === "string" ? clientOf(voter) : voter).approvals.decide(id, {
        ...choice,
        wait: 60,
      });
      return deciding.then(
        ({ status }) => status,
        ({ code }) => code,
      );
    }
    return { app, run, vote };
  }

  test.each([
    [{}, {}, ["vic"], "ana"],
    [{}, { starter: "dee" }, ["dee"], "cy"],
    [{}, { default_approvers: ["role:admin"] }, ["ana", "owner"], "cy"],
    [{ approvers: ["group:finance"] }, {}, ["owner", "cy", "vic"], "ben"],
    [{ approvers: ["ANA@example.com"] }, {}, ["ben"], "ana"],
    [{ approvers: ["requester"] }, { starter: "dee" }, ["owner"], "dee"],
    [{ allow_self: false }, {}, ["owner"], "ana"],
    [{ approvers: ["requester"] }, { starter: "user" }, ["owner"], "user"],
    [{}, { starter: "user" }, ["user"], "owner"],
    [{ approvers: ["role:owner"] }, { starter: "user" }, ["user"], "owner"],
    [{ approvers: ["requester"] }, { starter: "user", user: (app) => ({ id: app.ana.id }) }, ["ana"], "user"],
    [{ allow_self: false }, { starter: "user", user: (app) => ({ id: app.ana.id }) }, ["ana"], "ben"],
    [{ allow_self: false }, { starter: "user", user: () => ({ id: "u", email: "Ana@Example.com" }) }, ["ana"], "ben"],
  ])("%#: the rule %j, with %j, is decided only by those it names", async (ask, more, refused, allowed) => {
    const { app, vote } = await paused([ask], [...refused, allowed], more);
    for (const voter of refused) {
      for (const choice of EVERY_DECISION) expect(await vote(voter, choice)).toBe("forbidden");
    }
    expect(app.refunds).toEqual([]);
    expect([await vote(allowed), app.refunds]).toEqual(["approved", [ORDER]]);
  });

  test("an app's actor is not the requester of a member with the same id", async () => {
    const more = { starter: "dee", user: (app) => ({ id: app.dee.id }) };
    const { app, vote } = await paused([{ approvers: ["requester"] }], [], more);
    expect([await vote("user"), app.refunds]).toEqual(["not_found", []]);
  });

  test("a quorum counts each member once, whatever key they use", async () => {
    const { app, run, vote } = await paused([{ quorum: 2 }], ["ana", "ben"]);
    expect([await vote("ana"), await vote("ana"), await vote(await app.keyOf(app.ana)), app.refunds]).toEqual([
      "pending",
      "already_decided",
      "already_decided",
      [],
    ]);
    expect([await vote("ben"), app.refunds]).toEqual(["approved", [ORDER]]);
    expect((await app.actionOf(run)).decided_by).toEqual([app.ana.id, app.ben.id]);
  });

  test.each([
    ["the member whose key carried it", "user", "owner"],
    ["a key that has voted", "owner", "user"],
    ["the member with the actor's email", "user", "ana"],
    ["an actor who voted as a member", "ana", "user"],
  ])("an actor's vote is no second vote for %s", async (_who, first, second) => {
    const ask = { quorum: 2, approvers: ["requester", "role:owner", "group:finance"] };
    const user = () => ({ id: "u1", email: "ana@example.com" });
    const { app, run, vote } = await paused([ask], ["ana", "ben"], { starter: "user", user });
    expect([await vote(first), await vote(second), app.refunds]).toEqual(["pending", "already_decided", []]);
    expect([await vote("ben"), app.refunds]).toEqual(["approved", [ORDER]]);
    const names = { user: "actor:u1", owner: "owner", ana: app.ana.id };
    expect((await app.actionOf(run)).decided_by).toEqual([names[first], app.ben.id]);
  });

  test("one rejection ends a vote", async () => {
    const { app, vote } = await paused([{ quorum: 2 }], ["ana", "ben"]);
    expect([await vote("ana"), await vote("ben", { decision: "reject" })]).toEqual(["pending", "rejected"]);
    expect(app.refunds).toEqual([]);
  });

  test("every rule that asks must be met", async () => {
    const asks = [{ approvers: ["group:finance"] }, { approvers: ["role:admin"] }];
    const { app, vote } = await paused(asks, ["ana", "ben", "cy"]);
    expect([await vote("ana"), await vote("ben"), app.refunds]).toEqual(["pending", "pending", []]);
    expect([await vote("cy"), app.refunds]).toEqual(["approved", [ORDER]]);
  });

  test("an edit keeps no vote but its editor's", async () => {
    const { app, vote } = await paused([{ quorum: 2 }], ["ana", "ben"]);
    const args = { ...ORDER, amount: 90 };
    expect([await vote("ana"), await vote("ben", { decision: "edit", args })]).toEqual(["pending", "superseded"]);
    expect([await vote("ben"), app.refunds]).toEqual(["already_decided", []]);
    expect([await vote("ana"), app.refunds]).toEqual(["approved", [args]]);
  });
});
