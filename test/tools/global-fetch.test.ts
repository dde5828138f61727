import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { receiver } from "../definitions/support.js";

const built = (path) => JSON.stringify(new URL(`../../dist/adapters/tools/${path}.js`, import.meta.url));

test("a user's own fetch can still send a Content-Length once the guard and MCP are loaded", async () => {
  const { url } = await receiver();
  const script = `
    await import(${built("mcp/http-transports")});
    await (await import(${built("http/guarded-fetch")})).openGuard([]);
    const { status } = await fetch("${url}", { method: "POST", body: "ab", headers: { "content-length": "2" } });
    process.stdout.write(String(status), () => process.exit());`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script]);
  expect(stdout).toBe("200");
});
