import { expect, test } from "vitest";
import { movableClock } from "../../src/sdk/testing.js";
import { startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { startTeam } from "../support/team.js";
import { hookReceiver, mailReceiver, slackWorkspace, soon } from "./receivers.js";

const DAY_MS = 86_400_000;
const daily = ({ config }) => ({ ...config, events: ["audit.head"] });

test("each kind of channel that asks for it gets the day's head, and only admins are mailed", async () => {
  const [hook, plain, mail, slack] = await Promise.all([
    hookReceiver(),
    hookReceiver(),
    mailReceiver(),
    slackWorkspace(),
  ]);
  const channels = { hook: daily(hook), plain: plain.config, mail: daily(mail), finance: daily(slack) };
  const team = await startTeam({ channels }, { ann: "admin", bob: "approver" });
  await soon(async () => (await team.channels.list()).channels.filter((one) => one.last_sent_at)).toHaveLength(3);
  const { hash } = await team.audit.head();
  team.clock.advance(DAY_MS);

  await soon(() => hook.got).toHaveLength(2);
  expect(hook.got[1]).toMatchObject({ type: "audit.head", data: { head: { hash }, is_intact: true } });
  await soon(() => mail.got.filter(({ text }) => text.includes(`--head ${hash}`))).toMatchObject([
    { rcpt: team.ann.email },
  ]);
  await soon(async () => JSON.stringify(await slack.messages())).toContain(`Head: ${hash}`);
  expect([(await slack.messages()).length, plain.got]).toEqual([2, []]);
  expect(mail.got.map(({ rcpt }) => rcpt)).not.toContain(team.bob.email);
});

test("a head that the record no longer has is sent as such", async () => {
  const hook = await hookReceiver();
  let isRewritten = false;
  const rewritten = (reader) => ({ ...reader, chain: (...given) => (isRewritten ? [] : reader.chain(...given)) });
  const wrapStore = (store) => ({ ...store, in: (id) => rewritten(store.in(id)) });
  const onceover = await startOnceover({ channels: { hook: daily(hook) } }, { wrapStore });
  await soon(async () => (await onceover.channels.list()).channels[0].last_sent_at).not.toBeNull();
  await onceover.budget.set({ tokens: 1 });
  const { hash } = await onceover.audit.head();
  isRewritten = true;
  onceover.clock.advance(DAY_MS);
  await soon(() => hook.got[1]?.data).toMatchObject({ head: { hash }, is_intact: false });
});

test.skipIf(!hasPostgres)("nodes send one head a day between them, whenever they start", async () => {
  const [hook, file, clock] = [await hookReceiver(), await emptyDatabase(), movableClock()];
  const start = () => startOnceover({ channels: { hook: daily(hook) } }, { file, clock });
  const nodes = await Promise.all([start(), start()]);
  const outbox = () => nodes[0].store.entitiesByDueTime("outbox:hook", 10);
  for (const count of [1, 2, 3]) {
    await soon(async () => [hook.got.length, await outbox()]).toEqual([count, []]);
    if (count === 1) nodes.push(await start());
    if (count < 3) clock.advance(DAY_MS);
  }
  await Promise.all(nodes.map((node) => node.close()));
  expect(new Set(hook.got.map(({ timestamp }) => timestamp.slice(0, 10))).size).toBe(hook.got.length);
});
