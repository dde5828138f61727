import { inputRequired } from "@modelcontextprotocol/server";
import { listed, SERVED, says, serverOf } from "./mcp-dialects.js";

export const FORM = {
  message: "Where should it go?",
  requestedSchema: {
    type: "object",
    properties: {
      city: { type: "string", title: "City" },
      floor: { type: "integer", minimum: 0, default: 0 },
      speed: {
        type: "string",
        oneOf: [
          { const: "s1", title: "Next day" },
          { const: "s2", title: "Next week" },
        ],
      },
    },
    required: ["city"],
  },
};
export const PAGE = { mode: "url", message: "Link your account.", url: "https://shop.example.com/link?s=1" };

/**
 * A server whose tool `ship` asks its argument `ask`, or FORM, and gives back the answer. It notes each request in
 * `calls` and each answer in `answers`. With `after`, a call first waits until that many have come.
 */
export async function askingShop(way = "sessions") {
  const calls: { order?: string }[] = [];
  const answers: { action: string; order?: string }[] = [];
  const waiting: (() => void)[] = [];
  const withdrawal = new AbortController();
  async function call({ arguments: args }, { mcpReq }) {
    const { order, ask = FORM, after = 1, then } = args;
    calls.push(args);
    await new Promise<void>((go) => {
      if (waiting.push(go) >= after) for (const one of waiting) one();
    });
    const request = { method: "elicitation/create", params: ask } as const;
    let answer = mcpReq.inputResponses?.where;
    if (!answer && way === "2026 only") return inputRequired({ inputRequests: { where: request }, requestState: "s" });
    const params = ask.url ? { ...ask, elicitationId: "e" } : ask;
    answer ??= await mcpReq.send({ ...request, params }, { signal: withdrawal.signal, timeout: 3_600_000 });
    answers.push({ ...answer, order });
    return then === "hang" ? new Promise(() => {}) : says(JSON.stringify(answer));
  }
  const served = await SERVED[way](serverOf({ "tools/list": () => ({ tools: [listed("ship")] }), call }));
  return { ...served, calls, answers, stopAsking: () => withdrawal.abort() };
}
