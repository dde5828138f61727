import { isIP } from "node:net";
import { isInRanges, parseAllowedHost } from "../adapters/tools/http/address.js";

/** What a trusted proxy says of a request, or else what the connection does. */
export interface Forwarded {
  address: string | undefined;
  /** The host that the browser asked the proxy for. */
  forwardedHost?: string | undefined;
}

/** Some proxies add the client's port. */
const withoutPort = (hop: string) => hop.trim().replace(/^\[(.*)\](:\d+)?$|^([\d.]+):\d+$/, "$1$3");

export function forwardingBy(proxies: readonly string[]): (headers: Headers, peer: string | undefined) => Forwarded {
  const ranges = proxies.flatMap((entry) => parseAllowedHost(entry) ?? []);
  return (headers, peer) => {
    if (peer === undefined || ranges.length === 0 || !isInRanges(peer, ranges)) return { address: peer };
    let address = peer;
    // Each proxy adds whom it heard from at the end. What comes before the first stranger is only that stranger's word.
    for (const hop of (headers.get("x-forwarded-for") ?? "").split(",").reverse().map(withoutPort)) {
      if (!isIP(hop)) break;
      address = hop;
      if (!isInRanges(hop, ranges)) break;
    }
    return { address, forwardedHost: headers.get("x-forwarded-host")?.split(",")[0]?.trim() };
  };
}
