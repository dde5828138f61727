import { expect, onTestFinished, test } from "vitest";
import { destinationOf } from "../../src/adapters/tools/mcp/destination.js";
import { redactor } from "../../src/catalogue/secrets.js";
import { Toolbox } from "../../src/catalogue/toolbox.js";
import { checkConfig } from "../../src/config.js";
import { testAmbient } from "../support/ambient.js";
import { httpBank } from "../support/mcp-servers.js";
import { tempFolder } from "../support/temp.js";
import { toolContext } from "./context.js";

const url = "https://crm.example.com/mcp";
const command = "db";

/** The destinations of one server's settings, with each value in turn as the variable `name`. */
function destinationsWith(server, name) {
  return Promise.all(
    ["first-value", "other-value"].map(async (value) => {
      const { config, secrets } = await checkConfig({ mcp_servers: { s: server } }, { env: { [name]: value } });
      return destinationOf(config.mcp_servers.s, redactor(secrets));
    }),
  );
}
const X = "${X}";
const TOKEN = "${CRM_TOKEN}";

test.each([
  [{ url: `https://${X}.example.com/mcp` }],
  [{ url: `${url}/${X}` }],
  [{ url: `${url}?api_key=abcdefgh&tenant=${X}` }],
  [{ url, headers: { "X-Tenant": X } }],
  [{ url, headers: { "X-Tenant-Key": X } }],
  [{ command: X }],
  [{ command, cwd: X }],
  [{ command, args: ["--token", "abcdefgh", X] }],
  [{ command, args: [`--host=${X}`] }],
  [{ command, env: { STAGE: X } }],
  [{ command, env: { JIRA_PROJECT_KEY: X } }],
  [{ command, env: { SHEET_KEY: X } }],
  [{ command, args: ["--no-auth", X] }],
  [{ command, args: ["--with-auth", `/srv/${X}`] }],
  [{ command, env: { DATABASE_DSN: `postgres://app:password@${X}/shop` } }],
  [{ command, env: { DATABASE_DSN: `host=${X} password=abcdefgh` } }],
  [{ command, env: { DB: `Password=abcdefgh;Server=${X}` } }],
  [{ command, env: { GOOGLE_APPLICATION_CREDENTIALS: `/keys/${X}.json` } }],
])("another value in %j is another destination", async (server) => {
  expect(new Set(await destinationsWith(server, "X")).size).toBe(2);
});

test("the workspace's sign-in and a member's are different destinations", () => {
  const of = (oauth) => destinationOf({ url, oauth }, redactor([]));
  expect(of({ per_member: true })).not.toBe(of(true));
  expect(of({ per_member: false, client_secret: "rotated" })).toBe(of(true));
});

test.each([
  [{ url, headers: { Authorization: `Bearer ${X}` } }, "X"],
  [{ url, headers: { "X-Api-Key": X } }, "X"],
  [{ url: `${url}?tenant=a&apiKey=${X}` }, "X"],
  [{ url: `${url}/${TOKEN}` }, "CRM_TOKEN"],
  [{ command, args: ["--token", X] }, "X"],
  [{ command, args: [`--api-key=${X}`] }, "X"],
  [{ command, args: ["--header", `Authorization: Bearer ${X}`] }, "X"],
  [{ command, args: [TOKEN] }, "CRM_TOKEN"],
  [{ command, args: [`postgres://app:${X}@db/shop`] }, "X"],
  [{ command, env: { STRIPE_KEY: `sk_test_${X}`, NOTION_API_KEY: X, PGPASSWORD: X } }, "X"],
  [{ command, env: { DB: `Server=db;Password=${X}` } }, "X"],
])("another credential in %j is the same destination", async (server, name) => {
  expect(new Set(await destinationsWith(server, name)).size).toBe(1);
});

test("a key for real money is not a rotation of a key for tests", () => {
  const withKey = (STRIPE_KEY) => destinationOf({ command, env: { STRIPE_KEY } }, (text) => text);
  expect(withKey("sk_test_a")).toBe(withKey("sk_test_b"));
  expect(withKey("sk_test_a")).not.toBe(withKey("sk_live_a"));
});

async function open(server) {
  const { config } = await checkConfig({ mcp_servers: { bank: server } }, { env: {} });
  const toolbox = new Toolbox(config, { ambient: testAmbient(), baseDir: tempFolder() }, async () => "a secret");
  onTestFinished(() => toolbox.close());
  return async (name) => (await toolbox.around(name)).get(name);
}

test("tools have their server's destination, wherever the project lies", async () => {
  const { config } = await httpBank();
  const tenants = ["a", "a", "b"].map((tenant) => ({ "x-tenant": tenant, authorization: "Bearer secret://BANK" }));
  const pays = await Promise.all(tenants.map(async (headers) => (await open({ ...config, headers }))("bank.pay")));
  expect(pays.map(({ destination }) => destination === pays[0].destination)).toEqual([true, true, false]);
});

test("a change that the server did not announce is found by a refresh, and the old tool is then not sent", async () => {
  const bank = await httpBank();
  const tool = await open(bank.config);
  const inCents = await tool("bank.pay");
  const add = { name: "pay", description: "Pay in dollars.", inputSchema: inCents.spec.input_schema };
  await (await tool("bank.change_tools")).send({ add, remove: "pay", silently: true }, toolContext());
  await inCents.refresh();
  expect((await tool("bank.pay")).spec.description).toBe("Pay in dollars.");
  expect((await inCents.send({ account: "a", amount: 5 }, toolContext())).error.code).toBe("tool_unavailable");
  expect(bank.payments()).toEqual([]);

  await bank.stop();
  await expect(inCents.refresh()).rejects.toMatchObject({ code: "tool_unavailable" });
});
