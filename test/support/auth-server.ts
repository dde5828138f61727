import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { whenDone } from "./after-file.js";

const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const HOUR = 3600;
const FORM = `<!doctype html><title>Sign in</title>
  <form method="post"><label>Name <input name="who"></label><button>Allow</button></form>`;

/** A server on loopback until the test ends. Gives its origin. */
export async function serveOnLoopback(handle: RequestListener) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  whenDone(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The provider says at each start that it is not set up for production. */
function muteAdvice() {
  for (const level of ["info", "warn"] as const) {
    const print = console[level];
    console[level] = (...given) => (String(given[0]).includes("oidc-provider") ? undefined : print(...given));
    whenDone(() => Object.assign(console, { [level]: print }));
  }
}

/**
 * A real authorisation server, and OpenID provider. Anyone may register a client, and sign in under any name. A refresh
 * token works once, and a second use revokes all that came of its sign-in. `settings` are oidc-provider's.
 */
export async function startAuthServer({ features = {}, ...settings } = {}) {
  muteAdvice();
  const issuer = await serveOnLoopback(async (request, response) => {
    if (await server.intercept(request, response)) return;
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end(FORM);
    const accountId = new URLSearchParams(await text(request)).get("who");
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope ?? "");
    if (params.resource) grant.addResourceScope(params.resource, params.scope ?? "");
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  const provider = new Provider(issuer, {
    jwks: { keys: [KEY] },
    cookies: { keys: ["a key for tests"] },
    scopes: ["openid", "offline_access", "bank", "vault"],
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com` }) }),
    rotateRefreshToken: true,
    ttl: { AccessToken: HOUR, RefreshToken: HOUR, IdToken: HOUR, Grant: HOUR, Session: HOUR, Interaction: HOUR },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ scope: "bank vault", audience }) },
      ...features,
    },
    ...settings,
  });
  const answer = provider.callback();
  const server = {
    issuer,
    provider,
    /** Each request for a token, as its grant type and whether it was granted. */
    grants: [] as string[],
    /** Every token that it has given out. */
    issued: [] as string[],
    /** Gives true if it has dealt with the request. */
    intercept: (_request, _response): unknown => false,

    /** Goes to a page as a browser would, and signs in, or refuses if `who` is empty. Gives where it is sent back to. */
    async visit(page: string, who = "ada") {
      const cookies = new Map<string, string>();
      let url = new URL(page);
      while (url.origin === issuer) {
        const form = url.pathname.startsWith("/interaction/") && { method: "POST", body: new URLSearchParams({ who }) };
        const response = await fetch(url, {
          ...form,
          headers: { cookie: [...cookies.values()].join("; ") },
          redirect: "manual",
        });
        for (const [pair] of response.headers.getSetCookie().map((one) => one.split(";")))
          cookies.set(pair.split("=")[0], pair);
        const [next, body] = [response.headers.get("location"), await response.text()];
        if (!next) throw new Error(`${url.pathname} answered ${response.status}: ${body.slice(-600)}`);
        url = new URL(next, url);
      }
      return url;
    },
  };
  provider.on("grant.success", ({ oidc, body }) => {
    server.grants.push(oidc.params.grant_type);
    server.issued.push(...[body.access_token, body.refresh_token].filter(Boolean));
  });
  provider.on("grant.error", ({ oidc }) => server.grants.push(`refused ${oidc.params?.grant_type}`));
  return server;
}
