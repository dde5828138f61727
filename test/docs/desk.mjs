// The `onceover` that the manual's shorter examples take for granted.
import { createOnceover } from "onceover";
import { callTool, scripted } from "onceover/testing";

export const onceover = await createOnceover({
  tools: [{ name: "refund", execute: () => "ok" }],
  providers: { demo: scripted(callTool("refund", { amount: 40 }), "Refunded.") },
  agents: { support: { model: "demo:desk", tools: ["refund"] } },
});
