import { expect, test } from "vitest";
import { counting, desk } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { buttonsOf, hookReceiver, mailReceiver, slackWorkspace, soon } from "./receivers.js";

async function ask(channel, text, count = 5) {
  const [refund] = counting("refund", { preview: () => text });
  const tool_calls = Array.from({ length: count }, (_, n) => ({ id: `call_${n}`, name: "refund", args: { n, text } }));
  const script = (messages) => (messages.at(-1).role === "tool" ? { text: "Over." } : { tool_calls });
  const config = { channels: { finance: channel }, public_url: "https://onceover.example.com" };
  const team = await startTeam(desk([refund], script, config), { finance: "approver" });
  return { team, run: await team.ask() };
}

test.each(["x", "語", '"'])("five long approvals of %s fit one Slack message", async (letter) => {
  const slack = await slackWorkspace();
  await ask(slack.config, letter.repeat(1100));
  await soon(slack.messages).toHaveLength(1);
  const [message] = await slack.messages();
  expect(Buffer.byteLength(JSON.stringify(message.blocks))).toBeLessThan(10_000);
  expect(buttonsOf(message).filter(({ action_id }) => action_id === "reject")).toHaveLength(5);
  for (const [at, block] of message.blocks.entries()) {
    if (block.type !== "section") continue;
    const canApprove = message.blocks[at + 1].elements.some(({ action_id }) => action_id === "approve");
    expect(canApprove).toBe(!block.text.text.includes("[cut]"));
  }
});

test.each(["msg_blocks_too_long", "invalid_blocks"])("after %s, Slack gets a link, kept up to date", async (error) => {
  const slack = await slackWorkspace();
  slack.intercept = (_method, response, body) =>
    body.get("blocks")?.includes("Arguments") && response.end(JSON.stringify({ ok: false, error }));
  const { team, run } = await ask(slack.config, "Short.", 1);
  await soon(slack.messages).toHaveLength(1);
  const [message] = await slack.messages();
  expect(buttonsOf(message)).toEqual([]);
  expect(message.blocks.at(-1).elements[1].text).toContain(`/runs/${run.id}|`);
  await team.finance.approvals.decide(run.waiting_on[0].id, { decision: "reject" });
  await soon(async () => (await slack.messages()).map(({ text }) => text)).toEqual([expect.stringMatching(/^Settled/)]);
  expect((await team.channels.list()).channels[0].failure).toBeNull();
});

test("a webhook that answers 413 gets cut items, under the same id", async () => {
  const hook = await hookReceiver((response, count) => response.writeHead(count === 1 ? 413 : 200).end());
  await ask(hook.config, "Short.", 1);
  await soon(() => hook.got).toHaveLength(2);
  expect(hook.got[1]).toMatchObject({ id: hook.got[0].id, data: { approvals: [{ is_cut: true }] } });
});

test("a mail whose text is refused is sent as a link", async () => {
  let count = 0;
  const mail = await mailReceiver((to, command) => to.startsWith("finance") && command === "DATA" && !count++ && 552);
  const { run } = await ask(mail.config, "Short.", 1);
  await soon(() => mail.got.find(({ rcpt }) => rcpt.startsWith("finance"))?.text).toMatch(
    new RegExp(`^Open: \\S+/runs/${run.id}\n$`),
  );
});
