// Finds the server that a guard talks to.

import type { Api } from "../../app.js";
import { OnceoverError } from "../../lib/errors.js";
import { type ClientOptions, createClient } from "../client/client.js";

export interface GuardOptions extends Partial<ClientOptions> {
  /** Rules name the app's tools `app.tool`. */
  app: string;
  /** An instance in this process, in place of `url` and `api_key`. With neither, calls go to the local inbox. */
  onceover?: Pick<Api, "guard">;
}

export interface Connection {
  /** `mayStart` is false if a local server that has stopped should stay so. */
  api(mayStart: boolean): Promise<Api["guard"]>;
  /** It is in this process, and so will not come back once it has closed. */
  isEmbedded: boolean;
  /** Tells the person at this terminal of a call that waits for them. */
  announce?(tool: string, url: string): void;
}

const invalid = (message: string) => new OnceoverError("invalid_config", message);

export function connect({ app: _, onceover, ...remote }: GuardOptions): Connection {
  const [stranger] = Object.keys(remote).filter((key) => !["url", "api_key", "fetch"].includes(key));
  if (stranger) throw invalid(`createGuard has no option "${stranger}". It takes app, url, api_key and onceover.`);
  const isRemote = Object.keys(remote).length > 0;
  if (onceover && isRemote) throw invalid("createGuard takes either onceover, or url and api_key.");
  if (onceover) return { api: async () => onceover.guard, isEmbedded: true };
  // A variable that is not set must not send calls to another inbox than the one that was meant.
  if (isRemote) return atUrl(remote);
  const url = process.env.ONCEOVER_URL?.trim();
  if (url) return atUrl({ url, api_key: process.env.ONCEOVER_API_KEY?.trim() });
  return {
    api: async (mayStart) => createClient(await (await import("./local.js")).localInbox(mayStart)).guard,
    isEmbedded: false,
    announce: (tool, url) =>
      console.error(`Onceover: ${tool} waits for you at ${url}\nTo sign in the first time: npx onceover mcp --inbox`),
  };
}

function atUrl({ url, api_key, fetch }: Partial<ClientOptions>): Connection {
  if (!url || !api_key)
    throw invalid("createGuard needs both the server's url and an api_key. One is missing or empty.");
  const { guard } = createClient({ url, api_key, fetch });
  return { api: async () => guard, isEmbedded: false };
}
