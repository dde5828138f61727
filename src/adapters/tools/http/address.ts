import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** One entry of `allowed_hosts`: a name or a range of addresses, on one port or on all. */
type AllowedHost = { port: number | undefined } & ({ name: string } | { range: [Address, number] });

/** Where a connection is about to go. `host` is what the URL says, and `address` what that resolved to. */
interface Destination {
  host: string;
  address: string;
  port: number;
}

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

const plainName = (host: string) => host.toLowerCase().replace(/\.$/, "");

/** Undefined if the entry is malformed. */
export function parseAllowedHost(entry: string): AllowedHost | undefined {
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]|([^:]+))(?::(\d{1,5}))?$/.exec(entry.trim()) ?? [];
  const host = bracketed ?? plain ?? entry.trim();
  const port = digits === undefined ? undefined : Number(digits);
  if (port === 0 || (port ?? 0) > 65_535) return undefined;
  if (ipaddr.isValidCIDR(host)) return { range: ipaddr.parseCIDR(host), port };
  if (ipaddr.isValid(host)) {
    const address = ipaddr.process(host);
    return { range: [address, address.kind() === "ipv4" ? 32 : 128], port };
  }
  return /^([\w-]+\.)*[a-z_][\w-]*\.?$/i.test(host) ? { name: plainName(host), port } : undefined;
}

export function isInRanges(address: string, entries: readonly AllowedHost[]): boolean {
  return (
    ipaddr.isValid(address) && entries.some((entry) => "range" in entry && isIn(ipaddr.process(address), entry.range))
  );
}

const isIn = (ip: Address, range: [Address, number]) => ip.kind() === range[0].kind() && ip.match(range);

/** A public address is open to all. Any other must be listed. */
export function mayConnect({ host, address, port }: Destination, allowed: readonly AllowedHost[]): boolean {
  if (!ipaddr.isValid(address)) return false;
  // `process` unwraps an IPv4 address that is written as IPv6.
  const ip = ipaddr.process(address);
  if (ip.range() === "unicast" && (ip.kind() === "ipv4" || isIn(ip, GLOBAL_IPV6))) return true;
  return allowed.some(
    (entry) =>
      (entry.port ?? port) === port && ("name" in entry ? entry.name === plainName(host) : isIn(ip, entry.range)),
  );
}
