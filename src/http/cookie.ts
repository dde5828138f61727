// The console's session cookie, and the check that keeps other pages from using it.

import type { HonoRequest } from "hono";
import { parse, serialize } from "hono/utils/cookie";
import { OnceoverError } from "../lib/errors.js";
import { quote } from "../lib/problems.js";

/** Where browsers reach the server. */
export interface Site {
  basePath: string;
  publicUrl: URL | undefined;
  forwardedHost?: string | undefined;
}

const hostOf = (request: HonoRequest) => request.header("host") ?? new URL(request.url).host;

/** A browser keeps one set of cookies for all of a host's ports, so two servers there need two names. */
function nameOf(request: HonoRequest, { basePath, publicUrl, forwardedHost }: Site): string {
  const port = /:\d+$/.exec(publicUrl?.host ?? forwardedHost ?? hostOf(request))?.[0] ?? "";
  return `onceover_session${port}${basePath}`.replaceAll(/[:/]/g, "_");
}

export function readCookie(request: HonoRequest, name: string): string | undefined {
  return parse(request.header("cookie") ?? "", name)[name];
}

/** The session that the request's cookie holds. Throws if another page made the request. */
export function sessionIn(request: HonoRequest, site: Site): string | undefined {
  const token = request.header("cookie") === undefined ? undefined : readCookie(request, nameOf(request, site));
  if (token) checkOwnPage(request, site);
  return token;
}

/** A `Set-Cookie` for a page of this origin. With no seconds left, it clears the cookie. */
export function sessionCookie(
  request: HonoRequest,
  site: Site,
  origin: string,
  token: string,
  seconds: number,
): string {
  const reach = { path: site.basePath || "/", secure: origin.startsWith("https:"), sameSite: "Strict" } as const;
  return serialize(nameOf(request, site), token, { ...reach, httpOnly: true, maxAge: seconds });
}

/** `SameSite` is not enough: another port or subdomain is the same site. */
export function checkOwnPage(request: HonoRequest, site: Site): void {
  if (isOwnPage(request, site)) return;
  const origin = request.header("origin");
  const cause = origin ? `A page from ${quote(origin)}` : "A request that does not come from the console";
  const fix = "If that is this server's own address, set it as public_url. A program sends an API key instead.";
  throw new OnceoverError("forbidden", `${cause} may not use the console's session. ${fix}`);
}

function isOwnPage(request: HonoRequest, { publicUrl, forwardedHost }: Site): boolean {
  const [relation, origin] = [request.header("sec-fetch-site"), request.header("origin")];
  const isRead = request.method === "GET" || request.method === "HEAD";
  // The browser's own verdict holds whatever a proxy does to the host. It sends none over plain HTTP to another machine.
  if (relation !== undefined) return relation === "same-origin" || (relation === "none" && isRead);
  // A browser leaves the origin out only of a read, and then lets no other page see the reply.
  if (origin === undefined) return isRead;
  const given = URL.parse(origin);
  if (publicUrl && given?.host === publicUrl.host) return given.origin === publicUrl.origin;
  return given?.host === (forwardedHost ?? hostOf(request));
}
