import { OnceoverError } from "../../domain/errors.js";
import { type Json, stringifyJson } from "../../domain/json.js";
import type { Tool, ToolSource } from "../../domain/tool.js";
import type { McpServerConfig } from "../../domain/tool-config.js";
import { Link, type SourceOptions } from "./link.js";
import { listingReader } from "./listing.js";
import { sender, type Upstream } from "./send.js";
import type { Session } from "./session.js";

interface Listing {
  session: Session;
  version: number;
  text: string;
  tools: ReadonlyMap<string, Tool>;
  faults: string[];
}

/**
 * The tools of one MCP server, keyed by `name.tool`. Nothing is loaded, started or contacted until they are asked for.
 * With `callers`, calls go over its sessions, and only the listing over the config's.
 */
export function mcpSource(
  name: string,
  config: McpServerConfig,
  options: SourceOptions,
  callers?: Upstream,
): ToolSource {
  const link = new Link(name, config, options);
  const send = sender(name, callers ?? link, config.definite_errors);
  const read = listingReader(name, config, options, (...call) => tracked(send(...call)));
  const inFlight = new Set<Promise<unknown>>();
  let listing: Listing | undefined;
  let refreshing: Promise<Listing> | undefined;

  function tracked<T>(work: Promise<T>): Promise<T> {
    inFlight.add(work);
    return work.finally(() => inFlight.delete(work));
  }

  async function refresh(): Promise<Listing> {
    const session = await link.session();
    const version = session.listVersion;
    let entries: Json[];
    try {
      entries = await session.listTools();
    } catch (error) {
      // A session that has served before may only have expired.
      if (session !== listing?.session) throw link.unavailable(session.explain(error));
      return refresh();
    }
    const text = stringifyJson(entries);
    listing = { ...(text === listing?.text ? listing : read(entries)), session, version, text };
    return listing;
  }

  function latest(): Listing | Promise<Listing> {
    if (listing?.session.isUsable && listing.version === listing.session.listVersion) return listing;
    refreshing ??= tracked(refresh()).finally(() => {
      refreshing = undefined;
    });
    return refreshing;
  }

  async function close(): Promise<void> {
    await Promise.all([link.close(), callers?.close?.()]);
  }

  return {
    async tools() {
      const { tools, faults } = await latest();
      if (faults.length > 0) throw link.unavailable(`the config does not fit it. ${faults.join(" ")}`);
      return tools;
    },
    async readResource(uri, signal) {
      const session = await link.session();
      return tracked(session.readResource(uri, signal)).catch((error) => {
        throw new OnceoverError("resource_unavailable", `The MCP server "${name}" failed: ${session.explain(error)}`);
      });
    },
    close,
    async closeWhenIdle() {
      while (inFlight.size > 0) await Promise.allSettled(inFlight);
      await close();
    },
  };
}
