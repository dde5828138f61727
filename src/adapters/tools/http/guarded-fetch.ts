import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import type { RequestInit } from "undici";
import { mayConnect, parseAllowedHost } from "./address.js";
import { AddressRefused } from "./failure.js";
import type { Guard } from "./send.js";
import { loadUndici } from "./undici.js";

const portOf = (port: string, protocol: string) => Number(port) || (protocol === "https:" ? 443 : 80);

export async function openGuard(allowedHosts: readonly string[]): Promise<Guard> {
  const { Agent, buildConnector, fetch: undiciFetch } = await loadUndici();
  const allowed = allowedHosts.flatMap((entry) => parseAllowedHost(entry) ?? []);

  // The socket gets the very addresses that were checked, so a name cannot resolve to another in between.
  const checkedLookup =
    (port: number): LookupFunction =>
    (host, options, callback) =>
      lookup(host, { ...options, all: true }, (error, found) => {
        if (error) return callback(error, []);
        const open = found.filter(({ address }) => mayConnect({ host, address, port }, allowed));
        if (!open[0]) callback(new AddressRefused(host, port), []);
        else if (options.all) callback(null, open);
        else callback(null, open[0].address, open[0].family);
      });

  const dispatcher = new Agent({
    // The caller's signal is the only timeout.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect(options, callback) {
      const host = options.hostname;
      const port = portOf(options.port, options.protocol);
      // A socket never looks up an IP literal.
      if (isIP(host) && !mayConnect({ host, address: host, port }, allowed)) {
        return queueMicrotask(() => callback(new AddressRefused(host, port), null));
      }
      buildConnector({ lookup: checkedLookup(port), maxCachedSessions: 0 })(options, callback);
    },
  });

  return {
    async refusalOf({ hostname, port: given, protocol }) {
      const host = hostname.replace(/^\[|\]$/g, "");
      const port = portOf(given, protocol);
      const error = await new Promise((resolve) => checkedLookup(port)(host, {}, resolve));
      // A name that does not resolve now may do so by the time of the send.
      return error instanceof AddressRefused ? error.message : null;
    },
    fetch: async (url, init) =>
      (await undiciFetch(url as string | URL, {
        ...(init as RequestInit),
        redirect: "manual",
        dispatcher,
      })) as Response,
    close: () => dispatcher.destroy(),
  };
}
