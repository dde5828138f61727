import { resolve } from "node:path";
import type { Api } from "../../app.js";
import { DEFAULT_DATA_FOLDER } from "../../core/store/data-folder.js";
import { OnceoverError } from "../../lib/errors.js";
import { createClient } from "../../sdk/client/client.js";
import { givenUrl, type Place } from "../reach/address.js";
import { serverAt } from "../reach/connect.js";
import type { CodingAgent } from "./coding-agents.js";
import { Ledger } from "./ledger.js";

/** Both agents give a hook 600 seconds by default, and then make the call as if it had not objected. */
export const DEFAULT_WAIT_SECONDS = 540;
/** How much longer than its wait a hook is given. */
export const SPARE_SECONDS = 60;

/** What the handling of one event works with. */
export interface Hook {
  agent: CodingAgent;
  ledger: Ledger;
  /** Makes one request, and gives it up after `seconds`. */
  ask<Reply>(
    seconds: number,
    request: (guard: Api["guard"], limit: { signal: AbortSignal }) => Promise<Reply>,
  ): Promise<Reply>;
}

export function openHook(agent: CodingAgent, place: Place): Hook {
  const where = givenUrl(place) ?? resolve(place.data ?? DEFAULT_DATA_FOLDER);
  return {
    agent,
    ledger: new Ledger([agent.app, where]),
    async ask(seconds, request) {
      const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
      // Found again each time, since one that restarts may take another port.
      const server = await serverAt(place);
      if (!server) throw unreachable(`No server is running on ${where}. Start it with "onceover serve".`);
      return request(createClient(server).guard, { signal }).catch((error) => {
        throw signal.aborted ? unreachable(`Onceover at ${server.url} did not answer in time.`) : error;
      });
    },
  };
}

const unreachable = (message: string) => new OnceoverError("server_unreachable", message);

/** Whether the same request may fare better in a moment. */
export const mayPass = (error: unknown) =>
  error instanceof OnceoverError && (error.status >= 500 || error.code === "rate_limited");
