import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkConfig } from "../../src/config.js";
import { stdioBank } from "../support/mcp-servers.js";
import { startOnceover } from "../support/onceover.js";
import { tempFolder } from "../support/temp.js";

const ENV = { TOKEN: "a-long-secret-token", API_KEY: "another-long-secret" };
const URL = "https://crm.example.com/mcp";
const USUAL = { trust_annotations: false, definite_errors: false, tools: {} };

async function read(mcp_servers, files = {}) {
  const folder = tempFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }
  const source = { file: join(folder, "onceover.config.yaml"), lineOf: () => 1 };
  const { config, secrets } = await checkConfig({ mcp_servers }, { env: ENV, source });
  return { servers: config.mcp_servers, secrets, folder };
}

describe.each([
  ["pasted", (map) => read(map)],
  ["pasted with its heading", (map) => read({ mcpServers: map })],
  ["in a file", (map) => read(".mcp.json", { ".mcp.json": { mcpServers: map, globalShortcut: "" } })],
])("an entry, %s", (_, load) => {
  test.each([
    [
      { type: "stdio", command: "npx", args: ["-p", 80], env: { PORT: 80, DEBUG: true, UNSET: null }, headers: {} },
      { type: "stdio", command: "npx", args: ["-p", "80"], env: { PORT: "80", DEBUG: "true" } },
    ],
    [
      { type: "streamableHttp", url: URL, disabled: false, autoApprove: ["pay"], timeout: 60, disabledTools: [] },
      { type: "http", url: URL },
    ],
    [
      { transport: "SSE", serverUrl: URL, env: {}, tools: ["*"] },
      { type: "sse", url: URL },
    ],
    [
      { url: "${BASE:-https://crm.example.com}/mcp", headers: { a: "${env:TOKEN}", b: "${input:api-key}" } },
      { url: URL, headers: { a: ENV.TOKEN, b: ENV.API_KEY } },
    ],
    [
      { command: "x", args: ["${userHome}${/}a", "${TOKEN:-none}", "$${env:TOKEN}"] },
      { command: "x", args: [join(homedir(), "a"), ENV.TOKEN, "${env:TOKEN}"] },
    ],
  ])("%j loads", async (entry, expected) => {
    expect((await load({ s: entry, off: { command: "x", disabled: true } })).servers).toEqual({
      s: { ...USUAL, ...expected },
    });
  });

  test.each([
    [{ command: "x", disabledTools: ["drop"] }, "does not hide tools"],
    [{ command: "x", type: "sse" }, 'needs "url"'],
    [{ command: "x", arsg: [] }, 'Did you mean "args"'],
    [{ command: "x", args: ["${input:pat}"] }, "PAT is not set"],
    [{ command: "x", envFile: ".env" }, "cannot be read"],
  ])("%j is refused", (entry, message) => expect(load({ s: entry })).rejects.toThrow(message));
});

test("VS Code's file has its project's folder, its comments and its env file", async () => {
  const text = `\ufeff{ // Ours.\r\n "inputs": [], "servers": { "io.acme/my notes": {
    "command": "x", "args": ["\${workspaceFolder}/notes"], "envFile": "\${workspaceFolder}/.env", "env": {"B": "2"},
  } } }`;
  const files = { "app/.vscode/mcp.json": text, "app/.env": "DB_PASSWORD=hunter2-${X}\r\nB=1\r\n" };
  const { servers, secrets, folder } = await read("app/.vscode/mcp.json", files);
  const env = { DB_PASSWORD: "hunter2-${X}", B: "2" };
  const args = [`${join(folder, "app")}/notes`];
  expect(servers).toEqual({ io_acme_my_notes: { ...USUAL, command: "x", args, cwd: "app", env } });
  expect(secrets).toContain(env.DB_PASSWORD);
});

test("a list joins files and entries, and leaves out our own gateway", async () => {
  const mcpServers = { a: { url: URL }, us: { command: "npx", args: ["onceover", "mcp", "--config", "x"] } };
  const files = { ".mcp.json": { mcpServers } };
  const { servers } = await read([".mcp.json", { servers: { url: URL } }], files);
  expect(Object.keys(servers)).toEqual(["a", "servers"]);
  await expect(read([".mcp.json", { a: { url: URL } }], files)).rejects.toThrow('another server is named "a"');
});

test.each([
  [{ mcpServers: { a: { command: "x", arsg: [] } } }, /\.mcp\.json:5: \/mcpServers\/a\/arsg: /],
  [{ name: "a package" }, "expected MCP servers"],
  ["{ nope", /\.mcp\.json:1: not valid JSON/],
])("a fault in the file %j is reported there", async (content, message) => {
  await expect(read(".mcp.json", { ".mcp.json": content })).rejects.toThrow(message);
});

test("a server from a file is known to agents and rules, and is called", async () => {
  const bank = stdioBank();
  const file = join(tempFolder(), "claude_desktop_config.json");
  writeFileSync(file, JSON.stringify({ mcpServers: { bank: bank.config } }));
  const app = await startOnceover({ mcp_servers: file, policy: { rules: [{ tool: "bank.pay", then: "allow" }] } });
  expect((await app.call("bank.pay", { account: "a", amount: 5 })).output).toBe("Paid 5 to a.");
});
