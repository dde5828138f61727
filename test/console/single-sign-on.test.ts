import { describe, expect, test } from "vitest";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { startCompany } from "../support/company.js";
import { API_KEY, counting, startOnceover } from "../support/onceover.js";
import { PASSWORD, startTeam } from "../support/team.js";

const button = (page, name: string) => page.getByRole("button", { name, exact: true });

describe.skipIf(noBrowser)("signing in", () => {
  test("two people carry a quorum by their groups, and one who has lost the group can no longer vote", async () => {
    const url = `${await listen({ fetch: (request) => shop.fetch(request) })}/desk`;
    const inFinance = { groups: ["staff", "finance"] };
    const company = await startCompany(url, { ann: inFinance, bob: inFinance, eve: {} });
    const [pay, paid] = counting("pay");
    const shop = await startOnceover({
      base_path: "/desk",
      auth: { oidc: { ...company.oidc, roles: { staff: "approver" } }, passwords: false },
      tools: [pay],
      policy: { rules: [{ tool: "pay", then: "ask", approvers: ["group:finance"], quorum: 2 }] },
    });
    async function signIn(page, who: string) {
      await button(page, "Continue with single sign-on").click();
      await page.getByLabel("Name").fill(who);
      await button(page, "Allow").click();
      await page.waitForURL(({ href }) => href.startsWith(url));
    }
    const open = (path: string) => openPage(url + path, undefined, [company.issuer]);

    const eve = await open("/");
    await signIn(eve, "eve");
    await see(eve.getByText("None of your groups has access"));
    expect(await eve.getByLabel("Password").count()).toBe(0);
    await checkPage(eve, "single-sign-on");

    const first = await shop.call("pay", { amount: 7200 });
    const [ann, bob] = [await open(`/approvals/${first.waiting_on[0].id}`), await open("/")];
    await signIn(ann, "ann");
    await button(ann, "Approve").click();
    await expect.poll(async () => (await shop.pending(first))[0].decisions).toHaveLength(1);
    expect([paid, ann.url()]).toEqual([[], `${url}/approvals/${first.waiting_on[0].id}`]);
    await signIn(bob, "bob");
    await button(bob, "Approve").click();
    await expect.poll(() => paid).toEqual([{ amount: 7200 }]);

    company.people.bob = { groups: ["staff"] };
    const { id } = (await shop.call("pay", { amount: 90 })).waiting_on[0];
    await button(bob, "Sign out").click();
    await see(button(bob, "Continue with single sign-on"));
    await bob.goto(`${url}/approvals/${id}`);
    // The provider still knows him.
    await button(bob, "Continue with single sign-on").click();
    await see(bob.getByText("You cannot decide this."));
    expect(await button(bob, "Approve").count()).toBe(0);
    const vote = (route) =>
      fetch(route, { method: "POST", body: '{"decision":"approve"}' }).then((reply) => reply.status);
    const route = `${url}/v1/approvals/${id}/decision`;
    expect([await bob.evaluate(vote, route), await ann.evaluate(vote, route)]).toEqual([403, 200]);
    expect(paid).toHaveLength(1);

    await bob.goto(`${url}/settings/members`);
    await see(bob.getByText("In finance, staff · Single sign-on"));
    await checkPage(bob, "members-single-sign-on");
  });

  test("the setup form outlasts a reload, and a used link says so", async () => {
    const team = await startTeam({});
    const link = `${await listen(team)}/#invite=${await team.setupToken()}`;
    const page = await openPage(link);
    await see(button(page, "Make account"));
    await page.reload();
    await page.getByLabel("Email").fill("ann@example.com");
    await page.getByLabel("Password").fill(PASSWORD);
    await button(page, "Make account").click();
    await see(page.getByText("Nothing is waiting"));
    await page.goto(link);
    await see(page.getByText("This setup link has been used"));
    await checkPage(page, "setup-used");
    await button(page, "Go on").click();
    await see(page.getByText("Nothing is waiting"));
  });

  test("a sign-out reaches every tab, and holds although the server missed it", async () => {
    const url = await listen(await startTeam({}));
    const page = await openPage(url, API_KEY);
    await see(button(page, "Sign out"));
    const tab = await page.context().newPage();
    await tab.goto(url);
    await see(button(tab, "Sign out"));
    await page.route("**/v1/auth/cookie", (route) => route.abort(), { times: 1 });
    await button(page, "Sign out").click();
    await see(tab.getByLabel("Password"));
    await page.reload();
    await see(page.getByLabel("Password"));
    expect(await page.context().cookies()).toEqual([]);
  });
});
