import { z } from "zod";
import { listen, openPage } from "../support/browser.js";
import { counting, desk } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

/** The agent makes the calls that its input lists, and then repeats what it was told. */
function script(messages) {
  if (messages.at(-1).role === "tool") return { text: messages.at(-1).content };
  const { say = "I will see to it.", calls } = JSON.parse(messages.at(-1).content);
  return { text: say, tool_calls: calls.map(([name, args]) => ({ name, args })) };
}

const MEMBERS = {
  finance: { role: "approver", groups: ["finance"] },
  support: "approver",
  audit: "viewer",
};

/** A shop with a team. `refunds` and `notes` hold what was really sent. */
export async function startShop(policy = {}, { tools = [], ...config } = {}) {
  const [refund, refunds] = counting("refund", {
    input_schema: z.strictObject({
      order_id: z.string(),
      amount: z.number().max(500).describe("In dollars."),
      currency: z.enum(["USD", "EUR"]).optional(),
    }),
    preview: ({ order_id, amount }) => `Refund $${amount} of order ${order_id}`,
  });
  const [note, notes] = counting("note", { risk_level: "R1" });
  const team = await startTeam(
    desk([refund, note, ...tools], script, { policy, agent: { ask_user: true }, ...config }),
    MEMBERS,
  );
  const url = await listen(team);
  return {
    ...team,
    url,
    refunds,
    notes,
    propose: (calls, { say, ...more } = {}) => team.ask({ input: JSON.stringify({ say, calls }), ...more }),
    open: (member = "finance", path = "/") => openPage(url + path, team[member].token),
  };
}

export const refundOf = (order_id, amount) => ["refund", { order_id, amount, currency: "USD" }];

export const cardOf = (page, name) => page.getByRole("article", { name });
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** Holds back the feed's events, so that the page knows only what it read before. */
export async function deafen(page) {
  await page.route("**/v1/events*", () => {});
  await page.reload();
}
