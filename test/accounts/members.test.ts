import { expect, test } from "vitest";
import { collect } from "../support/onceover.js";
import { PASSWORD, startTeam } from "../support/team.js";
import { ask, DAY_MS, idsOf, startShop, statusOf } from "./fixtures.js";

const roleOf = (client) =>
  client.auth.me().then(
    ({ user }) => user.role,
    ({ status }) => status,
  );

test("nobody gives or touches a role above their own", async () => {
  const team = await startTeam({}, { boss: "owner", second: "owner", ann: "admin", ben: "viewer" });
  const { ann, ben, boss } = team;
  const ownersInvite = await boss.invites.create({ email: "cy@example.com", role: "owner" });
  const ownersKey = await team.keyOf(boss, { role: "viewer" });
  for (const attempt of [
    () => ann.invites.create({ email: "dee@example.com", role: "owner" }),
    () => ann.invites.delete(ownersInvite.id),
    () => ann.members.update(ann.id, { role: "owner" }),
    () => ann.members.update(boss.id, { groups: ["finance"] }),
    () => ann.members.delete(boss.id),
    () => ann.apiKeys.delete(ownersKey.key_id),
  ]) {
    expect(await statusOf(attempt()), String(attempt)).toBe(403);
  }
  await ann.members.update(ben.id, { groups: ["finance"] });
  expect(await ann.members.update(ben.id, { role: "admin" })).toMatchObject({ role: "admin", groups: ["finance"] });
  await team.members.update(boss.id, { role: "admin" });
  await expect(team.register("cy", ownersInvite.token)).rejects.toThrow("may no longer give its role");
});

test("members come in pages, the first owner among them", async () => {
  const team = await startTeam({}, { ann: "viewer" });
  await team.register("boss", await team.setupToken());
  const first = await team.ann.members.list({ limit: 1 });
  const second = await team.ann.members.list({ limit: 1, cursor: first.next_cursor });
  expect([idsOf(first.members), idsOf(second.members), second.next_cursor]).toEqual([["owner"], [team.ann.id], null]);
});

test.each([
  ["leave", (one) => one.members.delete(one.id)],
  ["step down", (one) => one.members.update(one.id, { role: "admin" })],
])("when every owner tries to %s at once, one stays", async (_name, quit) => {
  const team = await startTeam({}, { ann: "owner", ben: "owner", cy: "owner" });
  const statuses = await Promise.all([team.ann, team.ben, team.cy].map((one) => statusOf(quit(one))));
  expect(statuses.sort()).toEqual([200, 200, 409]);
  expect((await team.members.list()).members.filter(({ role }) => role === "owner")).toHaveLength(1);
});

test("a key has no right that its maker lacks, now or after a demotion", async () => {
  const team = await startShop({ boss: "owner", ann: "admin" });
  const keys = [];
  for (const role of ["admin", "builder", "approver", "caller"]) keys.push(await team.keyOf(team.ann, { role }));
  const app = await team.keyOf(team.ann, { role: "caller", can_act_as: true });
  expect(await statusOf(ask(app.as({ id: "u1" })))).toBe(200);
  async function rolesAfter(role) {
    await team.members.update(team.ann.id, { role });
    return Promise.all([team.ann, ...keys].map(roleOf));
  }
  expect(await rolesAfter("owner")).toEqual(["owner", "admin", "builder", "approver", "caller"]);
  expect(await rolesAfter("builder")).toEqual(["builder", "builder", "builder", "viewer", "caller"]);
  expect(await statusOf(ask(app.as({ id: "u1" })))).toBe(403);
  expect(await rolesAfter("approver")).toEqual(["approver", "approver", "viewer", "approver", 401]);
  for (const { key_id } of keys) await team.ann.apiKeys.delete(key_id);
  expect(await Promise.all(keys.map(roleOf))).toEqual([401, 401, 401, 401]);
});

test("a key cannot make or revoke a stronger one, and a caller has only its own", async () => {
  const team = await startTeam({}, { boss: "owner", dee: "caller" });
  const [strong, weak] = [await team.keyOf(team.boss), await team.keyOf(team.boss, { role: "builder" })];
  for (const input of [{ role: "admin" }, { role: "approver" }, { can_act_as: true }]) {
    for (const maker of [weak, team.dee]) expect(await statusOf(team.keyOf(maker, input))).toBe(403);
  }
  expect(await roleOf(await team.keyOf(weak))).toBe("builder");
  expect(await statusOf(weak.apiKeys.delete(strong.key_id))).toBe(403);
  const own = await team.keyOf(team.dee);
  expect(idsOf((await own.apiKeys.list()).api_keys)).toEqual([own.key_id]);
  expect(await statusOf(own.apiKeys.delete(weak.key_id))).toBe(404);
  expect((await team.boss.apiKeys.list()).api_keys).toHaveLength(4);
});

test("a removed member's sessions, keys and secrets do not come back with a new invite", async () => {
  const team = await startTeam({}, { ann: "admin" });
  const key = await team.keyOf(team.ann);
  await team.ann.mySecrets.set("TOKEN", { value: "ann's own secret" });
  expect(await roleOf(key)).toBe("admin");
  await team.members.delete(team.ann.id);
  expect(await statusOf(team.nobody.auth.login({ email: team.ann.email, password: PASSWORD }))).toBe(403);
  const back = await team.join("ann", "admin");
  expect(await Promise.all([team.ann, key, back].map(roleOf))).toEqual([401, 401, "admin"]);
  expect([(await back.apiKeys.list()).api_keys, (await back.mySecrets.list()).secrets]).toEqual([[], []]);
});

test.each([
  ["removal", (team) => team.members.delete(team.ann.id)],
  ["demotion", (team) => team.members.update(team.ann.id, { role: "caller" })],
  ["logging out", (team) => team.ann.auth.logout()],
  ["expiry", (team) => team.clock.advance(14 * DAY_MS)],
])("%s ends an open stream", async (_name, lapse) => {
  const team = await startShop({ ann: "viewer" });
  const stream = await team.ann.send("GET", "/v1/events");
  await lapse(team);
  const run = await ask(team);
  expect([stream.status, (await stream.text()).includes(run.id)]).toEqual([200, false]);
});

test("the client resumes a stream across a change of groups, and fails once its key is revoked", async () => {
  const team = await startShop({ ann: "viewer" });
  const key = await team.keyOf(team.ann);
  await ask(team);
  const events = key.events();
  await events.next();
  await team.members.update(team.ann.id, { groups: ["finance"] });
  const later = await ask(team);
  while ((await events.next()).value.data.id !== later.id);
  await team.apiKeys.delete(key.key_id);
  await expect(collect(events)).rejects.toMatchObject({ status: 401 });
});
