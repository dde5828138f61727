// Finds the transport and the revision of the protocol that a server speaks.

import {
  Client,
  type ClientCapabilities,
  type ClientOptions,
  ProtocolError,
  SseError,
  type Transport,
  UnsupportedProtocolVersionError,
} from "@modelcontextprotocol/client";
import { TASKS_EXTENSION_ID } from "@modelcontextprotocol/client/ext/tasks";
import { VERSION } from "../../../lib/package.js";
import type { McpServerConfig } from "../tool-config.js";
import { httpStatusOf } from "./failure.js";
import { ANSWER_MS, NO_TIMEOUT } from "./send.js";
import { within } from "./within.js";

/** `modern` is the revision 2026-07-28, which has no `initialize` and no session. */
export type Dialect = "legacy" | "modern" | "sse";

export interface Connection {
  client: Client;
  transport: Transport;
}

/** What a server answers to a request of a kind that it does not take. */
const WRONG_DOOR = [400, 404, 405];

/**
 * `initialize` goes first, because some older servers die of any other first request, and because a server of both
 * eras can ask a question in mid-call only over a session. `prepare` makes what one attempt needs.
 */
export async function shakeHands(
  { url, type }: McpServerConfig,
  prepare: (dialect: Dialect) => Connection,
): Promise<Connection> {
  async function attempt(dialect: Dialect, isGuess = false): Promise<Connection> {
    const connection = prepare(dialect);
    const connecting = connection.client.connect(connection.transport, { timeout: NO_TIMEOUT }).then(() => true);
    try {
      if (await (isGuess ? within(ANSWER_MS, connecting) : connecting)) return connection;
      throw new Error("it is not answering");
    } catch (error) {
      await connection.transport.close();
      throw error;
    }
  }

  if (type === "sse") {
    try {
      return await attempt("sse");
    } catch (error) {
      // Many servers have moved on, at the same URL, since their entry was written.
      if (!(error instanceof SseError && WRONG_DOOR.includes(error.code ?? 0))) throw error;
    }
  }

  let legacy: Connection;
  try {
    legacy = await attempt("legacy");
  } catch (refusal) {
    const isWrongDoor = WRONG_DOOR.includes(httpStatusOf(refusal) ?? 0);
    if (!isWrongDoor && !(refusal instanceof ProtocolError)) throw refusal;
    try {
      return await attempt("modern", url !== undefined);
    } catch (error) {
      if (error instanceof UnsupportedProtocolVersionError) throw error;
      if (!isWrongDoor || type === "sse") throw refusal;
      return attempt("sse", true).catch(() => Promise.reject(refusal));
    }
  }
  if (!url || legacy.transport.sessionId !== undefined) return legacy;
  // With no session, only the newer revision lets a server ask.
  const modern = await attempt("modern", true).catch(() => undefined);
  if (modern) await legacy.transport.close();
  return modern ?? legacy;
}

const MODERN: ClientOptions = {
  versionNegotiation: { mode: { pin: "2026-07-28" } },
  extensions: [
    {
      id: TASKS_EXTENSION_ID,
      setup(context) {
        // These reach us unchecked. The SDK would refuse a whole list for one odd tool, and a result for one odd part.
        context.acceptResultType("tools/list", "complete");
        for (const type of ["complete", "input_required", "task"]) context.acceptResultType("tools/call", type);
      },
    },
  ],
};

export function clientFor(
  dialect: Dialect,
  capabilities: ClientCapabilities = { elicitation: { form: {}, url: {} } },
): Client {
  return new Client({ name: "onceover", version: VERSION }, { capabilities, ...(dialect === "modern" && MODERN) });
}
