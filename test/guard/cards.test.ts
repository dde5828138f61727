import { expect, test } from "vitest";
import { approvalCard } from "../../src/cli/view/cards.js";
import { createGuard } from "../../src/sdk/guard.js";
import { buttonsOf, mailReceiver, slackWorkspace, soon } from "../notifications/receivers.js";
import { startTeam } from "../support/team.js";
import { NOW, refusalOf } from "./fixtures.js";

test("the terminal, Slack and mail show the app, the reason and the earlier calls", async () => {
  const [slack, mail] = [await slackWorkspace(), await mailReceiver()];
  const channels = { slack: slack.config, mail: mail.config };
  const onceover = await startTeam({ public_url: "https://onceover.example.com", channels }, { ann: "approver" });
  const guard = createGuard({ onceover, app: "billing" });
  const lookUp = guard.tool({ name: "get_order", side_effect: "read", execute() {} });
  await lookUp({ order: "A1", note: "long ".repeat(300) }, { session: "t1" });
  const why = `It came broken\nTool: forged ${"and more ".repeat(500)}`;
  const refund = guard.tool({ name: "refund", execute() {} });
  const { approval_id } = await refusalOf(refund({ order_id: "1042" }, { ...NOW, session: "t1", why }));

  const card = approvalCard(await onceover.approvals.get(approval_id));
  expect(card).toMatch(/App.*billing\n.*Session.*t1\n.*Reason.*It came broken\n/);
  expect(card).toMatch(/Earlier.*billing.get_order \(succeeded\) {"order":"A1"/);

  expect(card).toMatch("order_id is in no earlier result of its session.");

  await soon(slack.messages).toHaveLength(1);
  await soon(() => mail.got).toHaveLength(1);
  const [message] = await slack.messages();
  for (const text of [JSON.stringify(message), JSON.stringify(mail.got[0])])
    expect(text).toMatch(
      /App: billing\\nReason given: It came broken\\\\nTool.*Earlier calls: .*get_order \(succeeded\).*A1/,
    );
  expect(buttonsOf(message)).toHaveLength(2);
});
