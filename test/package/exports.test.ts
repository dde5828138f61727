import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { VERSION } from "../../src/domain/version.js";

// Each export is a lasting promise, so adding one should be a choice and removing one a failure.
test.each([
  ["onceover", ["OnceoverError", "ToolError", "createOnceover", "defineConfig", "defineTool", "fromAiSdkTools"]],
  ["onceover/client", ["OnceoverError", "createClient"]],
  ["onceover/plugin", ["OnceoverError", "servePlugin"]],
  ["onceover/testing", ["callTool", "callTools", "movableClock", "say", "scripted", "turns"]],
])("%s exports what it promises and no more", async (name, expected) => {
  expect(Object.keys(await import(name)).sort()).toEqual(expected);
});

test("the version is the package's", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version);
});
