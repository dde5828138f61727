import { describe, expect, test, vi } from "vitest";
import { CACHE_MODES } from "../support/onceover.js";
import { ORDER, startShop } from "./fixtures.js";

// The doors know only the owner so far. Here the library's calls reach the real `perform` as other members.
const acting = vi.hoisted(() => ({ member: undefined }));
vi.mock("../../src/services/perform.js", async (original) => {
  const { perform, ...rest } = await original();
  const asMember = (services, caller, request) =>
    perform(services, { ...caller, member: acting.member ?? caller.member }, request);
  return { ...rest, perform: asMember };
});

async function as(member, work) {
  acting.member = member;
  return work().finally(() => Object.assign(acting, { member: undefined }));
}

const member = (id, role, ...groups) => ({ id, role, groups, email: `${id}@example.com` });
const owner = member("owner", "owner");
const ana = member("ana", "approver", "finance");
const ben = member("ben", "approver", "finance");
const cy = member("cy", "admin");
const dee = member("dee", "caller");
const vic = member("vic", "viewer", "finance");

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  async function paused(asks, { starter = owner, ...policy } = {}) {
    const rules = asks.map((ask) => ({ tool: "refund", then: "ask", ...ask }));
    const app = await startShop({ policy: { rules, ...policy } }, { warmRuns });
    const run = await as(starter, () => app.ask());
    /** The approval's status after the member's decision, or the code that refused it. */
    async function vote(voter, choice = { decision: "approve" }) {
      const [{ id }] = await app.pending(run);
      return as(voter, () => app.approvals.decide(id, { ...choice, wait: 60 })).then(
        ({ status }) => status,
        ({ code }) => code,
      );
    }
    return { app, run, vote };
  }

  test.each([
    [{}, {}, [vic, dee], ana],
    [{}, { starter: dee }, [dee], cy],
    [{}, { default_approvers: ["role:admin"] }, [ana, owner], cy],
    [{ approvers: ["group:finance"] }, {}, [owner, cy, vic], ben],
    [{ approvers: ["ANA@example.com"] }, {}, [ben], ana],
    [{ approvers: ["requester"] }, { starter: dee }, [owner], dee],
    [{ allow_self: false }, {}, [owner], ana],
  ])("the rule %j, with %j, is decided only by those it names", async (ask, more, refused, allowed) => {
    const { app, vote } = await paused([ask], more);
    for (const voter of refused) {
      for (const choice of [{ decision: "approve" }, { decision: "reject" }, { decision: "edit", args: ORDER }]) {
        expect(await vote(voter, choice)).toBe("forbidden");
      }
    }
    expect(app.refunds).toEqual([]);
    expect([await vote(allowed), app.refunds]).toEqual(["approved", [ORDER]]);
  });

  test("a quorum counts each member once", async () => {
    const { app, run, vote } = await paused([{ quorum: 2 }]);
    expect([await vote(ana), await vote(ana), app.refunds]).toEqual(["pending", "already_decided", []]);
    expect([await vote(ben), app.refunds]).toEqual(["approved", [ORDER]]);
    expect((await app.actionOf(run)).decided_by).toEqual(["ana", "ben"]);
  });

  test("one rejection ends a vote", async () => {
    const { app, vote } = await paused([{ quorum: 2 }]);
    expect([await vote(ana), await vote(ben, { decision: "reject" }), app.refunds]).toEqual([
      "pending",
      "rejected",
      [],
    ]);
  });

  test("every rule that asks must be met", async () => {
    const { app, vote } = await paused([{ approvers: ["group:finance"] }, { approvers: ["role:admin"] }]);
    expect([await vote(ana), await vote(ben), app.refunds]).toEqual(["pending", "pending", []]);
    expect([await vote(cy), app.refunds]).toEqual(["approved", [ORDER]]);
  });

  test("an edit keeps no vote but its editor's", async () => {
    const { app, vote } = await paused([{ quorum: 2 }]);
    const args = { ...ORDER, amount: 90 };
    expect([await vote(ana), await vote(ben, { decision: "edit", args })]).toEqual(["pending", "superseded"]);
    expect([await vote(ben), app.refunds]).toEqual(["already_decided", []]);
    expect([await vote(ana), app.refunds]).toEqual(["approved", [args]]);
  });
});
