import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { listen } from "../support/browser.js";
import { API_KEY } from "../support/onceover.js";
import { startGuarded } from "./fixtures.js";

const pathOf = (name: string) => join(import.meta.dirname, `../../examples/guard/${name}.mjs`);
const AGENTS = ["langgraph", "ai-sdk", "openai-agents"];

test.each(AGENTS)("the example %s is guarded by three lines", (name) => {
  expect(readFileSync(pathOf(name), "utf8").match(/^.*guard.*$/gim)).toHaveLength(3);
});

test.each(AGENTS.flatMap((name) => [name, `${name}-pause`]))(
  "the example %s pays once, what was approved",
  async (name) => {
    const onceover = await startGuarded();
    const url = await listen(onceover);
    const env = { PATH: process.env.PATH, ONCEOVER_URL: url, ONCEOVER_API_KEY: API_KEY };
    const running = promisify(execFile)(process.execPath, [pathOf(name)], { env });
    const paused = new Promise((resolve) => running.child.stdout?.once("data", resolve));
    if (name.endsWith("pause")) expect(await Promise.race([paused, running])).toMatch(/^Paused for apr_/);
    const { id, ...approval } = await Promise.race([onceover.asked(60_000), running]);
    expect(approval).toMatchObject({ tool: "billing.refund", app: "billing", session: "ticket-7" });
    await onceover.approvals.decide(id, { decision: "edit", args: { order_id: "1042", amount: 25 } });
    const { stdout } = await running;
    expect(stdout.match(/The shop paid.*/g)).toEqual(["The shop paid $25."]);
    expect(stdout).toMatch(/A person changed this call's arguments to .*25.*\nRefunded \$25 of order 1042\.\n$/);
    expect((await onceover.approvals.list()).approvals).toHaveLength(1);
  },
  90_000,
);

test.each(["README.md", "docs/frameworks.md"])("the lines that %s adds are those of the example", (page) => {
  const [, diff = ""] = /```diff\n(.*?)```/s.exec(readFileSync(join(import.meta.dirname, "../..", page), "utf8")) ?? [];
  expect(diff.match(/(?<=^\+).*/gm)).toEqual(readFileSync(pathOf("langgraph"), "utf8").match(/^.*guard.*$/gim));
});
