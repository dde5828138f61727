// Makes a server that speaks only the revision 2026-07-28 look like one from before it, to the client and the wrapper.

import { randomUUID } from "node:crypto";
import type { Client, ClientCapabilities, JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { Server } from "@modelcontextprotocol/server";
import { z } from "zod";
import { Call, type Relay } from "../../adapters/tools/mcp/call.js";
import { clientFor } from "../../adapters/tools/mcp/handshake.js";
import { ANSWER_MS, KEY_META, NO_TIMEOUT } from "../../adapters/tools/mcp/send.js";
import { within } from "../../adapters/tools/mcp/within.js";
import { messageOf } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../lib/json.js";
import { paramsOf } from "./forwarder.js";

/** What a server may ask of a client, by the capability that allows it. */
const QUESTIONS = {
  elicitation: "elicitation/create",
  sampling: "sampling/createMessage",
  roots: "roots/list",
} as const;
const anyResult = z.looseObject({});

type Send = (message: JsonObject) => void;

function transportTo(send: Send): Transport {
  return { start: async () => {}, close: async () => {}, send: async (message) => send(message as JsonObject) };
}

/** It never repeats a request. Only a server's own `input_required` leads to a further one for the same call. */
export class Translator {
  isOpen = false;
  private readonly newer: Transport;
  private readonly older: Transport;
  private lastSentId: Json | undefined;

  constructor(toServer: Send, toClient: Send) {
    this.newer = transportTo((message) => {
      this.lastSentId = message.id;
      toServer(message);
    });
    this.older = transportTo(toClient);
  }

  /** Answers the `initialize` that the server refused. False if the server does not speak that revision either. */
  async open(initialize: JsonObject): Promise<boolean> {
    const { capabilities: theirs } = paramsOf(initialize);
    const offered = Object.entries(isJsonObject(theirs) ? theirs : {}).filter(([name]) => name in QUESTIONS);
    const client = clientFor("modern", Object.fromEntries(offered) as ClientCapabilities);
    const connecting = client.connect(this.newer, { timeout: NO_TIMEOUT }).then(
      () => true,
      () => false,
    );
    if (!(await within(ANSWER_MS, connecting))) return false;

    const { tools, prompts, resources, completions } = client.getServerCapabilities() ?? {};
    const server = new Server(client.getServerVersion() ?? { name: "server", version: "0" }, {
      capabilities: { tools, prompts, completions, resources: resources && { ...resources, subscribe: false } },
      instructions: client.getInstructions() ?? "",
    });
    server.fallbackRequestHandler = ({ method, params }, { mcpReq }) =>
      answer(client, server, method, (params ?? {}) as JsonObject, mcpReq.signal);
    client.fallbackNotificationHandler = (notice) => server.notification(notice);
    for (const [name] of offered) {
      const method = QUESTIONS[name as keyof typeof QUESTIONS];
      client.setRequestHandler(method, (request, { mcpReq }) => ask(server, request, mcpReq.signal) as never);
    }
    // Since 2026 notices must be asked for.
    const notices = {
      toolsListChanged: tools?.listChanged === true,
      promptsListChanged: prompts?.listChanged === true,
      resourcesListChanged: resources?.listChanged === true,
    };
    if (Object.values(notices).includes(true)) client.listen(notices).catch(() => {});
    await server.connect(this.older);
    this.isOpen = true;
    this.fromClient(initialize);
    return true;
  }

  fromClient(message: JsonObject): void {
    this.older.onmessage?.(message as JSONRPCMessage);
  }

  /** False for an answer to what the client sent before this opened. */
  takes(message: JsonObject): boolean {
    if (!this.isOpen && message.id !== this.lastSentId) return false;
    this.newer.onmessage?.(message as JSONRPCMessage);
    return true;
  }
}

async function answer(client: Client, server: Server, method: string, params: JsonObject, signal: AbortSignal) {
  if (method === "tools/call") return call(client, params, signal, (request) => ask(server, request, signal));
  const options = { signal, timeout: NO_TIMEOUT };
  const { resultType: _type, ...result } = await client.request({ method, params }, anyResult, options);
  if (method === "tools/list" && Array.isArray(result.tools)) result.tools = result.tools.map(asOlderTool);
  return result;
}

async function call(client: Client, params: JsonObject, signal: AbortSignal, relay: Relay) {
  const { name, arguments: args = {}, _meta } = params;
  const key = isJsonObject(_meta) ? _meta[KEY_META] : undefined;
  const context = { signal, ...(typeof key === "string" && { idempotency_key: key }) };
  const made = new Call(client, "", { name: String(name) }, args, context, relay);
  try {
    const { structuredContent: value = null, ...result } = await made.run();
    // Before 2026, structured content is an object.
    return value === null ? result : { ...result, structuredContent: isJsonObject(value) ? value : { result: value } };
  } catch (error) {
    // A task goes on, whatever becomes of our asking after it. So the error must not put the fault on the request.
    throw made.taskId === undefined ? error : new Error(messageOf(error));
  }
}

function ask(server: Server, { method, params }: { method: string; params?: unknown }, signal: AbortSignal) {
  const given = (params ?? {}) as JsonObject;
  // Before 2026, a visit to a page has an id.
  const older = given.mode === "url" ? { elicitationId: randomUUID(), ...given } : given;
  return server.request({ method, params: older }, anyResult, { signal, timeout: NO_TIMEOUT });
}

/** Tasks are followed here. An older client refuses a whole list for one output schema that is not an object's. */
function asOlderTool(tool: Json): Json {
  if (!isJsonObject(tool)) return tool;
  const { execution: _tasks, outputSchema, ...rest } = tool;
  return isJsonObject(outputSchema) && outputSchema.type === "object" ? { ...rest, outputSchema } : rest;
}
