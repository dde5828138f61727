import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished } from "vitest";
import { API_KEY } from "../support/onceover.js";
import { CLI, cleanEnv } from "../support/server.js";

const INFO = { name: "a test", version: "1" };
const v2 = (options) => ({
  make: (more) => new Client(INFO, { ...options, ...more }),
  Http: StreamableHTTPClientTransport,
  Stdio: StdioClientTransport,
  call: (client, params, how) => client.callTool(params, how),
});

/** The official clients. The last negotiates the 2026 protocol where it can. */
const KINDS = {
  v1: {
    make: (more) => new ClientV1(INFO, more),
    Http: HttpV1,
    Stdio: StdioV1,
    call: (client, params, how) => client.callTool(params, undefined, how),
  },
  v2: v2({}),
  "v2 (2026)": v2({ versionNegotiation: { mode: "auto" } }),
};
export const CLIENT_KINDS = Object.keys(KINDS);

async function connect(kind, transport, { capabilities = {}, prepare = (_client) => {} } = {}) {
  const client = KINDS[kind].make({ capabilities });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  prepare(client);
  onTestFinished(() => client.close());
  await client.connect(transport);
  const call = (name, args = {}, how = {}) => KINDS[kind].call(client, { name, arguments: args }, how);
  const wait = (pending) => call("onceover_wait", { action_id: factsOf(pending).action_id });
  return {
    client,
    transport,
    errors,
    call,
    wait,
    /** Waits on a pending call until it is neither pending nor running. */
    async outcome(pending) {
      for (;;) {
        const result = await wait(pending);
        if (!["pending", "running"].includes(factsOf(result).status)) return result;
      }
    },
  };
}

export function overHttp(kind, url, key, send = fetch, headers = {}) {
  const options = { fetch: send, requestInit: { headers: { ...headers, authorization: `Bearer ${key}` } } };
  return connect(kind, new KINDS[kind].Http(new URL(`${url}/mcp`), options));
}

export function inProcess(onceover, { kind = "v2", key = API_KEY, headers = {} } = {}) {
  const send = (url, init) => onceover.fetch(new Request(url, init));
  return overHttp(kind, "http://onceover.test", key, send, headers);
}

/** Starts the built `onceover mcp`, as a desktop agent would. */
export function overStdio(kind, args, { cwd = undefined, env = {}, ...options } = {}) {
  const server = { command: process.execPath, args: [CLI, "mcp", ...args], cwd, env: cleanEnv(env), stderr: "ignore" };
  return connect(kind, new KINDS[kind].Stdio(server), options);
}

export const factsOf = (result) => result._meta["onceover/call"];
export const textOf = (result) => result.content.map((part) => part.text).join("\n");
