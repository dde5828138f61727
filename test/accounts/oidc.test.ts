import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CLIENT, startCompany } from "../support/company.js";
import { API_KEY, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { clientOf, PASSWORD, startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";

const ROOT = "http://onceover.test";
const ROLES = { finance: "approver", IT: "admin", board: "owner" };
const FINANCE = { groups: ["finance"] };

const cookiesOf = (response: Response) => response.headers.getSetCookie().map((one) => one.split(";")[0]);

/** Begins a sign-in as a browser would, and gives what it then holds. */
async function begin(node, company, who: string, input = {}) {
  const started = await clientOf(node).send("POST", "/v1/auth/oidc", input, { origin: ROOT });
  const { url } = await started.json();
  return { url: new URL(url), cookie: cookiesOf(started)[0], back: await company.visit(url, who) };
}

async function finish(node, { back, cookie }) {
  const response = await node.fetch(new Request(back, { headers: { cookie } }));
  const page = new URL(response.headers.get("location"), ROOT);
  const client = clientOf(node, cookiesOf(response)[1]?.split("=")[1]);
  const refused = new URLSearchParams(page.hash.slice(1)).get("refused");
  return { ...client, page, refused, user: refused ? undefined : (await client.auth.me()).user };
}

async function start(people, oidc: object = { roles: ROLES }, members = {}, settings = {}) {
  const company = await startCompany(ROOT, people, settings);
  const team = await startTeam({ auth: { oidc: { ...company.oidc, ...oidc } } }, members);
  const signIn = async (who: string, input = {}) => finish(team, await begin(team, company, who, input));
  return { company, team, signIn };
}

const logIn = (team, name: string, more = {}) =>
  team.nobody.auth.login({ email: `${name}@example.com`, password: PASSWORD, ...more });

test("groups and the role follow the claims at each sign-in, and each change is audited", async () => {
  const { company, team, signIn } = await start({ ann: { groups: ["/finance", "it", "a:b"] }, eve: {} });
  const ann = await signIn("ann", { next: "/runs?status=failed" });
  expect(ann.page.href).toBe(`${ROOT}/runs?status=failed#signed_in=1`);
  expect(ann.user).toMatchObject({ email: "ann@example.com", role: "admin", groups: ["finance", "it"] });
  const key = await team.keyOf(ann);
  await signIn("ann");
  company.people.ann = FINANCE;
  await signIn("ann");
  expect((await ann.auth.me()).user).toEqual({ ...ann.user, role: "approver", groups: ["finance"] });
  expect((await team.audit.list({ operation: "members.update" })).entries).toMatchObject([
    {
      target: ann.user.id,
      details: { role: "approver", groups: ["finance"], before: { role: "admin", groups: ["finance", "it"] } },
    },
  ]);
  expect((await team.audit.list({ operation: "auth.login" })).entries).toHaveLength(3);

  company.people.ann = {};
  expect([(await signIn("ann")).refused, (await signIn("eve")).refused]).toEqual(["no_role", "no_role"]);
  for (const client of [ann, key]) await expect(client.auth.me()).rejects.toMatchObject({ status: 401 });
  expect((await team.members.list()).members).toMatchObject([{ id: ann.user.id, groups: [], is_suspended: true }]);
  company.people.ann = FINANCE;
  const again = await signIn("ann");
  expect((await key.auth.me()).user.id).toBe(ann.user.id);
  await team.clock.advance(12 * 3_600_000);
  await expect(again.auth.me()).rejects.toThrow("expired");
});

test("an account is its subject, and only a verified email leads to an existing one", async () => {
  const claim = { ...FINANCE, email: "Boss@example.com" };
  const people = {
    eve: { ...claim, email_verified: false },
    mute: { ...claim, email_verified: undefined },
    boss: claim,
    twin: claim,
  };
  const { company, team, signIn } = await start(people, undefined, { boss: "admin" });
  for (const who of ["eve", "mute"]) {
    const { user } = await signIn(who);
    expect(user.id).not.toBe(team.boss.id);
    expect(user.email).toMatch(/^boss\+\S+@unverified\.invalid$/);
    expect((await signIn(who)).user).toEqual(user);
  }
  expect((await team.boss.auth.me()).user.role).toBe("admin");
  expect((await signIn("boss")).user).toMatchObject({ id: team.boss.id, role: "approver" });
  await expect(team.boss.auth.me()).rejects.toMatchObject({ status: 401 });
  await expect(logIn(team, "boss")).rejects.toThrow("single sign-on");
  expect((await signIn("twin")).refused).toBe("email_taken");

  company.people.boss = { ...FINANCE, email: "chief@example.com" };
  expect((await signIn("boss")).user).toMatchObject({ id: team.boss.id, email: "chief@example.com" });
  expect((await signIn("twin")).user.id).not.toBe(team.boss.id);
  await team.members.delete(team.boss.id);
});

test("a password that a stranger set for an email never opens the workspace", async () => {
  const { team, signIn } = await start({ ceo: { groups: ["board"] } });
  await team.register("ceo");
  expect((await signIn("ceo")).user.role).toBe("owner");
  await expect(logIn(team, "ceo", { workspace: "default" })).rejects.toMatchObject({ status: 403 });
});

test("the last owner keeps the role, and an owner keeps their password", async () => {
  const { company, team, signIn } = await start({ ann: {}, bob: { groups: ["board"] } }, undefined, { ann: "owner" });
  expect((await signIn("ann")).user.role).toBe("owner");
  expect((await logIn(team, "ann")).user.role).toBe("owner");
  await signIn("bob");
  company.people.ann = company.people.bob = FINANCE;
  expect([(await signIn("ann")).user.role, (await signIn("bob")).user.role]).toEqual(["approver", "owner"]);
});

test("without roles, people join by invite, and only their groups follow the claims", async () => {
  const people = { ann: { realm: { teams: "finance" }, email_verified: undefined } };
  const inToken = { conformIdTokenClaims: false };
  const { team, signIn } = await start(people, { groups_claim: "realm.teams", trust_email: true }, {}, inToken);
  expect((await signIn("ann")).refused).toBe("no_invite");
  const { token: invite } = await team.invites.create({ email: "ann@example.com", role: "builder" });
  expect((await signIn("eve", { invite })).refused).toBe("bad_invite");
  await signIn("ann", { invite });
  expect((await signIn("ann")).user).toMatchObject({ email: "ann@example.com", role: "builder", groups: ["finance"] });
  expect((await team.invites.list()).invites).toEqual([]);
});

test("a reply counts only in the browser that asked, with its own state, nonce and verifier, and once", async () => {
  const { company, team, signIn } = await start({ ann: FINANCE });
  const changed = async (key: string) => {
    const flow = await begin(team, company, "ann");
    const [name, value] = flow.cookie.split("=");
    const held = { ...JSON.parse(Buffer.from(value, "base64url").toString()), [key]: "x".repeat(43) };
    return finish(team, { ...flow, cookie: `${name}=${Buffer.from(JSON.stringify(held)).toString("base64url")}` });
  };
  for (const key of ["state", "nonce", "verifier"])
    expect([key, (await changed(key)).refused]).toEqual([key, "provider"]);
  const [one, other] = [await begin(team, company, "ann"), await begin(team, company, "ann")];
  expect((await finish(team, { ...one, cookie: other.cookie })).refused).toBe("expired");
  expect((await signIn("")).refused).toBe("denied");
  expect((await team.members.list()).members).toEqual([]);
  expect([(await finish(team, one)).refused, (await finish(team, one)).refused]).toEqual([null, "provider"]);
  for (const next of ["//elsewhere.test", "@elsewhere.test", "/\\elsewhere.test"]) {
    expect((await signIn("ann", { next })).page.origin).toBe(ROOT);
  }
  for (const secret of [CLIENT.client_secret, ...company.issued])
    expect(JSON.stringify(team.logged)).not.toContain(secret);
});

test("a provider that is down is reported, and tried again", async () => {
  const { company, team, signIn } = await start({ ann: FINANCE });
  company.intercept = (_request, response) => response.writeHead(503).end();
  const { body } = await team.nobody.http("POST", "/v1/auth/oidc", {}, { origin: ROOT });
  expect(body.error.message).toContain("could not be reached");
  company.intercept = () => false;
  expect((await signIn("ann")).user.role).toBe("approver");
});

test("turning passwords off ends their sessions, and the setup link then works through the provider", async () => {
  const company = await startCompany(ROOT, { ann: {} });
  const file = join(tempFolder(), "onceover.db");
  const before = await startTeam({}, { old: "owner" }, { file });
  await before.close();
  const oidc = { ...company.oidc, client_secret: "${SECRET}", roles: ROLES };
  const team = await startTeam(
    { auth: { oidc, passwords: false } },
    {},
    { file, env: { SECRET: CLIENT.client_secret } },
  );
  await expect(clientOf(team, before.old.token).auth.me()).rejects.toMatchObject({ status: 401 });
  await expect(logIn(team, "old")).rejects.toThrow("Passwords are turned off");
  await expect(team.register("new")).rejects.toThrow("Passwords are turned off");
  const invite = await team.setupToken();
  for (const input of [{ invite }, {}]) {
    expect((await finish(team, await begin(team, company, "ann", input))).user).toMatchObject({
      id: "owner",
      role: "owner",
    });
  }
  expect(await team.nobody.auth.options()).toMatchObject({ passwords: false, oidc: true, is_set_up: true });
  // The other owner cannot sign in.
  await expect(clientOf(team, API_KEY).members.delete("owner")).rejects.toThrow("last owner");
});

test.each([
  [{ passwords: false }, /auth\.passwords.*nobody could sign in/],
  [{ oidc: { ...CLIENT, issuer: "http://id.example.com" } }, /auth\.oidc\.issuer.*https/],
  [{ oidc: { ...CLIENT, issuer: "https://id.example.com", roles: { finance: "boss" } } }, /auth\.oidc\.roles\.finance/],
])("the config %j is refused", async (auth, message) => {
  await expect(startOnceover({ auth })).rejects.toThrow(message);
});

describe.skipIf(!hasPostgres)("on several nodes", () => {
  test("one node begins a sign-in and another finishes it, and two at once make one member", async () => {
    const company = await startCompany(ROOT, { ann: FINANCE });
    const [config, file] = [{ auth: { oidc: { ...company.oidc, roles: ROLES } } }, await emptyDatabase()];
    const [one, other] = [await startOnceover(config, { file }), await startOnceover(config, { file })];
    const flows = [await begin(one, company, "ann"), await begin(other, company, "ann")];
    const [first, second] = await Promise.all([finish(other, flows[0]), finish(one, flows[1])]);
    expect((await one.members.list()).members).toMatchObject([{ id: first.user.id }]);
    company.people.ann = { groups: ["it"] };
    await finish(other, await begin(one, company, "ann"));
    expect((await second.auth.me()).user).toMatchObject({ id: first.user.id, role: "admin" });
  });
});
