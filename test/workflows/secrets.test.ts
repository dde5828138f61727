import { expect, test } from "vitest";
import { startTeam } from "../support/team.js";
import { chain, node } from "./build.js";

test("a failed node's error hides this workspace's secrets, and gives away no other's", async () => {
  const main = chain({}, node("a", "router", { expression: "input", cases: { x: "end" } }));
  const team = await startTeam({ workflows: { main: { ...main, edges: [] } } }, {});
  await team.secrets.create({ name: "K", value: "ours-0123456789" });
  await (await team.stranger()).secrets.create({ name: "K", value: "theirs-0123456789" });
  const { error } = await team.runs.create({
    workflow_id: "main",
    input: "ours-0123456789 theirs-0123456789",
    wait: 60,
  });
  expect(error.message).toContain("[redacted] theirs-0123456789");
});
