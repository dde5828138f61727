import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesystemServer } from "../support/mcp-servers.js";
import { startPlans, step } from "./fixtures.js";

test("two edits of one file show the diffs that they will make, and are undone under the one approval", async () => {
  const { config: fs, folder } = filesystemServer();
  const app = await startPlans({ mcp_servers: { fs } });
  const path = join(folder, "pool.txt");
  writeFileSync(path, "size: 5\r\n");
  const edit = (oldText, newText) => step("fs.edit_file", { path, edits: [{ oldText, newText }] }, newText);
  const run = await app.plan([edit("5", "six"), edit("six", "seven"), step("fail")], { on_failure: "undo" });
  expect((await app.approvalOf(run)).steps.slice(0, 2).map(({ evidence }) => evidence.diffs)).toMatchObject([
    [{ before: "size: 5\r\n", after: "size: six\n" }],
    [{ before: "size: six\n", after: "size: seven\n" }],
  ]);
  expect((await app.decide(run)).output.summary).toContain("Undone: six, seven.");
  expect(readFileSync(path, "utf8")).toBe("size: 5\r\n");
});
