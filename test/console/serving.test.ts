import { describe, expect, test } from "vitest";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { API_KEY, startOnceover } from "../support/onceover.js";
import { project } from "../support/server.js";
import { PASSWORD, startTeam } from "../support/team.js";

const AS_BROWSER = { accept: "text/html,*/*" };

test("our own server compresses the console's files", async () => {
  const { url } = await project({}).serve();
  const [script] = /\/assets\/[^"]+\.js/.exec(await (await fetch(url)).text());
  const packed = await fetch(url + script);
  const plain = await fetch(url + script, { headers: { "accept-encoding": "identity" } });
  expect([packed, plain].map(({ headers }) => headers.get("content-encoding"))).toEqual(["gzip", null]);
  expect(await packed.text()).toBe(await plain.text());
});

test.each(["", "/api/onceover"])(
  "under the base_path %j, pages and files are served with their guards",
  async (base) => {
    const origin = await listen(await startOnceover({ base_path: base }));
    const get = (path, headers = {}) => fetch(origin + base + path, { headers });
    for (const page of [
      await get(""),
      await get("/"),
      await get("/approvals/apr_1"),
      await get("/runs/a/b", AS_BROWSER),
    ]) {
      expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'.*frame-ancestors 'none'$/);
      expect(page.headers.get("content-security-policy")).not.toMatch(/unsafe|\*|data:/);
      expect(await page.text()).toContain(`src="${base}/assets/`);
    }
    const [script] = /\/assets\/[^"]+\.js/.exec(await (await get("/")).text());
    const { headers } = await get(script);
    expect(headers.get("content-encoding")).toBeNull();
    expect(headers.get("cache-control")).toContain("immutable");

    const signed = { ...AS_BROWSER, authorization: `Bearer ${API_KEY}` };
    for (const missing of [
      get("/v1/nothing", signed),
      get("/nothing"),
      get("/assets/gone.js"),
      get("/assets/..%2Findex.html"),
    ]) {
      expect(await (await missing).json()).toMatchObject({ error: { code: "not_found" } });
    }
  },
);

describe.skipIf(noBrowser)("the shell", () => {
  test("signing in keeps the address that was asked for, and signing out ends the session", async () => {
    const team = await startTeam({ base_path: "/desk" }, {});
    const url = `${await listen(team)}/desk`;
    await team.auth.register({ email: "finance@example.com", password: PASSWORD, invite: await team.setupToken() });
    const page = await openPage(`${url}/no/such/page`);
    await page.getByLabel("Email").fill("finance@example.com");
    await page.getByLabel("Password").fill(PASSWORD);
    await page.keyboard.press("Enter");
    await see(page.getByText("There is no page at this address"));
    await page.getByRole("link", { name: "Go to the inbox" }).click();
    await see(page.getByText("Nothing is waiting"));
    await checkPage(page, "inbox-empty");
    const cookies = await page.context().cookies();
    expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Strict", path: "/desk" }]);
    const token = cookies[0].value;
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie]))).not.toContain(
      "oo_",
    );

    const statusOfMe = async () =>
      (await fetch(`${url}/v1/auth/me`, { headers: { authorization: `Bearer ${token}` } })).status;
    expect(await statusOfMe()).toBe(200);
    await page.getByRole("button", { name: "Sign out" }).click();
    await see(page.getByLabel("Password"));
    expect(await statusOfMe()).toBe(401);
  });
});
