import { expect, test } from "vitest";
import { serveShop } from "./fixtures.js";

test.each([
  [undefined, "/"],
  ["/api", "/api"],
  ["/api", "/api/"],
])(
  "under base_path %s, the setup page at %s uses only this server, and its form registers",
  async (base_path, path) => {
    const { url, onceover } = await serveShop({ base_path });
    const page = await fetch(url + path, { redirect: "manual" });
    const policy = page.headers.get("content-security-policy");
    expect(policy.split("; ")).toEqual(
      expect.arrayContaining(["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]),
    );
    const text = await page.text();
    expect(text).not.toMatch(/<script[^>]*>[^<]/);
    const links = [...text.matchAll(/(?:src|href)="(?!data:)([^"]+)"/g)].map(([, link]) => link);
    expect(links).toEqual(["/setup.css", "/docs", "/setup.js"].map((link) => (base_path ?? "") + link));
    for (const link of links) expect((await fetch(url + link)).status).toBe(200);

    const account = { email: "ann@example.com", password: "a long password", invite: await onceover.setupToken() };
    const reply = await fetch(url + /action="([^"]+)"/.exec(text)[1], {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(account),
    });
    expect(await reply.json()).toHaveProperty("access_token");
  },
);
