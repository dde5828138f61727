import { quickProject } from "../support/quick-cli.js";
import { project } from "../support/server.js";

/**
 * A project whose agent pays what it is told to. Effects are counted in paid.txt. The input picks the behaviour:
 * "pay N" for each amount, "ask", "choose", "fail", or anything else to have it said back.
 */
export function desk({ policy = {}, more = "", make = project } = {}) {
  return make(`
    import { appendFileSync, existsSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";

    const call = (name, args, index = 0) => ({ id: "call_" + (index + 1), name, args });
    function script(messages) {
      const { role, content } = messages.at(-1);
      if (role === "tool") return { text: "Closing words: " + content };
      if (content === "fail") throw new Error("The model is out to lunch.");
      if (content === "ask") return { tool_calls: [call("ask_user", { question: "Which colour?" })] };
      if (content === "choose") return { tool_calls: [call("ask_user", { question: "Size?", options: ["7", "8"] })] };
      if (!content.startsWith("pay ")) return { text: "Turn " + (messages.length + 1) / 2 + ": " + content };
      const amounts = content.split(" ").slice(1);
      return { text: "Paying.", tool_calls: amounts.map((amount, index) => call("pay", { amount: +amount }, index)) };
    }

    export default {
      providers: { test: { type: "scripted", script } },
      agents: { desk: { model: "test:model", tools: ["pay"], ask_user: true } },
      policy: { rules: [{ tool: "pay", then: "ask", reason: "Money moves" }], ...${JSON.stringify(policy)} },
      tools: [{
        name: "pay",
        input_schema: { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] },
        preview: ({ amount, memo = "" }) => "Pay $" + amount + memo,
        async execute({ amount }) {
          console.log("A tool's own logging");
          appendFileSync("paid.txt", amount + "\\n");
          if (amount === 13) throw new Error("The reply was lost.");
          if (amount === 66) void Promise.reject(new Error("Stray, with " + process.env.OPENAI_API_KEY));
          while (amount === 99 && !existsSync("release")) await sleep(10);
          return "paid " + amount;
        },
      }],
      ${more}
    };
  `);
}

/** The same as a `quickProject`. */
export const quickDesk = (options = {}) => desk({ ...options, make: quickProject });
