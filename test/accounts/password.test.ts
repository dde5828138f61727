import { expect, test } from "vitest";
import { clientOf, PASSWORD, startTeam } from "../support/team.js";
import { statusOf } from "./fixtures.js";

const NEXT = "another password for tests";
const change = { current_password: PASSWORD, password: NEXT };
const logIn = (team, password, more = {}) => team.nobody.auth.login({ email: "ann@example.com", password, ...more });

test("a changed password ends the other sessions of every workspace, and is in no audit log", async () => {
  const team = await startTeam({}, { ann: "viewer" });
  const stranger = await team.stranger();
  const elsewhere = await team.join("ann", "viewer", stranger);
  const second = clientOf(team, (await logIn(team, PASSWORD)).access_token);
  const key = await team.keyOf(team.ann);
  await team.ann.auth.changePassword(change);

  const stillIn = await Promise.all([team.ann, key, second, elsewhere].map(({ auth }) => statusOf(auth.me())));
  expect(stillIn).toEqual([200, 200, 401, 401]);
  expect([await statusOf(logIn(team, PASSWORD)), await statusOf(logIn(team, NEXT))]).toEqual([401, 200]);
  for (const { audit } of [team, stranger]) {
    const { entries } = await audit.list({ operation: "auth.changePassword" });
    expect(entries).toMatchObject([{ by: team.ann.id, target: team.ann.id }]);
    expect(JSON.stringify(await audit.list())).not.toMatch(/password for tests|scrypt/);
  }
});

test("it takes a session and the current password, whose guesses count as failed sign-ins", async () => {
  const team = await startTeam({ limits: { sign_in_failures: 2 } }, { ann: "admin" });
  const tries = [
    [await team.keyOf(team.ann), change, 403],
    [team.operator, change, 403],
    [team.ann, { ...change, password: "short" }, 400],
    [team.ann, { ...change, current_password: "a guess" }, 403],
    [team.ann, { ...change, current_password: "another guess" }, 403],
    [team.ann, change, 429],
  ];
  for (const [{ auth }, input, status] of tries) expect(await statusOf(auth.changePassword(input))).toBe(status);
  expect(await statusOf(logIn(team, PASSWORD))).toBe(429);
  team.clock.advance(61_000);
  expect(await statusOf(logIn(team, PASSWORD))).toBe(200);
});

test("a repeat under one idempotency key changes nothing, and neither password is in its fingerprint", async () => {
  const team = await startTeam({}, { ann: "viewer" });
  const send = (input) => statusOf(team.ann.auth.changePassword(input, { idempotency_key: "once" }));
  expect([await send(change), await send({ ...change, current_password: "any" })]).toEqual([200, 200]);
  expect(await send({ ...change, password: "a third password" })).toBe(409);
  expect((await team.audit.list({ operation: "auth.changePassword" })).entries).toHaveLength(1);
});

test("of two changes at once, one stands", async () => {
  const team = await startTeam({}, { ann: "viewer" });
  const passwords = [NEXT, "a third password"];
  const statuses = await Promise.all(
    passwords.map((password) => statusOf(team.ann.auth.changePassword({ ...change, password }))),
  );
  expect(statuses.toSorted()).toEqual([200, 403]);
  expect(await statusOf(logIn(team, passwords[statuses.indexOf(200)]))).toBe(200);
});
