import { expect, test } from "vitest";
import { API_KEY } from "../support/onceover.js";
import { clientOf, PASSWORD, startTeam } from "../support/team.js";

const OWN = { origin: "http://onceover.test" };

/** A client that has only the cookie that the token gave. */
async function withCookie(team, token: string, origin = OWN) {
  const response = await clientOf(team, token).send("POST", "/v1/auth/cookie", undefined, origin);
  const header = response.headers.get("set-cookie");
  const cookie = header.split(";")[0];
  const http = (method, path, body?, headers: object = OWN) =>
    team.nobody.http(method, path, body, { cookie, ...headers });
  return { header, cookie, http, status: async () => (await http("GET", "/v1/auth/me")).status };
}

test("every door refuses the cookie from another page, and takes it from the console", async () => {
  const team = await startTeam({}, { admin: "admin" });
  const { cookie, header } = await withCookie(team, team.admin.token);
  expect(header).toMatch(/; Max-Age=1209600; Path=\/; HttpOnly; SameSite=Strict$/);
  const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
  const doors = [
    ["POST", "/v1/api-keys", { name: "key" }],
    ["GET", "/v1/runs"],
    ["GET", "/v1/models"],
    ["POST", "/v1/chat/completions", {}],
    ["POST", "/mcp", ping],
    ["GET", "/metrics"],
    ["DELETE", "/v1/auth/cookie"],
  ] as const;
  const others = [
    { origin: "http://elsewhere.test" },
    { origin: "http://onceover.test:8080" },
    { origin: "null" },
    { origin: "http://elsewhere.test", "x-forwarded-host": "elsewhere.test" },
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site" },
  ];
  for (const [method, path, body] of doors) {
    const status = async (headers) => (await team.nobody.send(method, path, body, { cookie, ...headers })).status;
    for (const headers of [...others, ...(method === "GET" ? [] : [{}])]) {
      expect([path, headers, await status(headers)]).toEqual([path, headers, 403]);
    }
    expect([401, 403], path).not.toContain(await status({ "sec-fetch-site": "same-origin" }));
  }
  expect((await team.apiKeys.list()).api_keys).toHaveLength(1);
  // A token needs no origin, whatever cookie comes with it.
  expect((await team.operator.http("GET", "/v1/auth/me", undefined, { cookie, ...others[0] })).body.user.id).toBe(
    "owner",
  );
  expect((await team.operator.http("POST", "/v1/auth/cookie", undefined, others[0])).status).toBe(403);
});

test("under an https public_url, the cookie is secure and the plain origin is refused", async () => {
  const team = await startTeam({ public_url: "https://desk.example.com" });
  const own = { origin: "https://desk.example.com" };
  const { header, http } = await withCookie(team, API_KEY, own);
  expect(header).toContain("; Secure");
  const make = async (headers) => (await http("POST", "/v1/api-keys", { name: "key" }, headers)).status;
  expect([await make(own), await make({ origin: "http://desk.example.com" })]).toEqual([201, 403]);
});

test("a key's cookie does not hold the key, has its rights, and ends with it or by itself", async () => {
  const team = await startTeam({}, { admin: "admin" });
  const key = await team.keyOf(team.admin, { role: "viewer" });
  const [first, second, operator] = [
    await withCookie(team, key.token),
    await withCookie(team, key.token),
    await withCookie(team, API_KEY),
  ];
  expect(first.header + operator.header).not.toMatch(new RegExp(`${key.token}|${API_KEY}`));
  expect((await first.http("GET", "/v1/auth/me")).body.user).toMatchObject({ id: team.admin.id, role: "viewer" });
  await first.http("DELETE", "/v1/auth/cookie");
  expect([await first.status(), await second.status()]).toEqual([401, 200]);
  await team.apiKeys.delete(key.key_id);
  expect([await second.status(), await operator.status()]).toEqual([401, 200]);
  await team.clock.advance(14 * 86_400_000);
  expect(await operator.status()).toBe(401);
});

test("behind trusted proxies, one client's failures lock out only that client", async () => {
  const config = { trusted_proxies: ["10.0.0.0/8", "::1"], limits: { sign_in_failures: 1 } };
  const team = await startTeam(config, { ann: "viewer" });
  async function logIn(client_address: string, forwarded: string, password = PASSWORD) {
    const body = JSON.stringify({ email: team.ann.email, password });
    const init = { method: "POST", body, headers: { "x-forwarded-for": forwarded } };
    return (await team.fetch(new Request("http://onceover.test/v1/auth/login", init), { client_address })).status;
  }
  expect(await logIn("10.0.0.1", "203.0.113.7", "a guess")).toBe(401);
  expect(await logIn("10.0.0.1", "203.0.113.8")).toBe(200);
  expect(await logIn("::1", "[2001:db8::1]:443")).toBe(200);
  // The same client, however it is written, and whatever it claims.
  expect(await logIn("::ffff:10.0.0.2", "203.0.113.7:5000, 10.0.0.9")).toBe(429);
  expect(await logIn("10.0.0.1", "198.51.100.1, 203.0.113.7")).toBe(429);
  expect(await logIn("203.0.113.7", "198.51.100.1")).toBe(429);
  await expect(startTeam({ trusted_proxies: ["proxy.internal"] })).rejects.toThrow(/trusted_proxies.*CIDR/);
});
