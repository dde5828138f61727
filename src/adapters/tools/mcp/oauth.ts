// The exchanges with an authorisation server, through the official client. Nothing is stored here.

import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import { couldNotConnect, NotSent } from "../http/failure.js";
import type { Guard } from "../http/send.js";

const PATIENCE_MS = 20_000;
const MOST_REPLY_BYTES = 1_000_000;
const SENDS_TO_LOOPBACK = /^http:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

export const PING = JSON.stringify({ jsonrpc: "2.0", id: "onceover-probe", method: "ping" });

/** An MCP server, and the way to the addresses that it names. */
export interface Peer extends Pick<Guard, "fetch" | "refusalOf"> {
  url: string;
  /** From the config. Without it, a client is registered. */
  client: OAuthClientInformationMixed | undefined;
}

/** What a sign-in is bound to from its start. The MCP server cannot later send its tokens elsewhere. */
interface Terms {
  discovery: OAuthDiscoveryState;
  registered?: OAuthClientInformationMixed | undefined;
}

export type Started = Terms & { verifier: string; redirect_uri: string };
export type Granted = Terms & { tokens: OAuthTokens };

/** Gives the page that the person must visit. `wanted` are scopes to ask for besides the usual ones. */
export async function start(peer: Peer, redirect_uri: string, state: string, scopes: string[], wanted: string[]) {
  const fetchFn = bounded(peer.fetch);
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const probe = await peer.fetch(peer.url, {
    method: "POST",
    headers,
    body: PING,
    signal: AbortSignal.timeout(PATIENCE_MS),
    redirect: "manual",
  });
  await probe.body?.cancel();
  const { resourceMetadataUrl, scope: asked } = extractWWWAuthenticateParams(probe);
  const scope = [...new Set([...(scopes.length > 0 ? scopes : (asked?.split(" ") ?? [])), ...wanted])].join(" ");
  const flow: Flow = { redirect_uri };
  await auth(
    { ...providerOf(peer, flow), state: () => state },
    { serverUrl: peer.url, scope: scope || undefined, resourceMetadataUrl, fetchFn },
  ).catch((error) => {
    const isClosed = flow.discovery && !flow.registered && !peer.client;
    const fix = "If it registers no clients by itself, make one there, and give oauth its client_id.";
    throw isClosed && !couldNotConnect(error) ? new Error(`${error.message}. ${fix}`) : error;
  });
  const { page, discovery, registered, verifier = "" } = flow;
  if (!page || !discovery) throw new Error("it named no page to sign in on");
  // The page is opened by a browser, and the other is needed only after the person has done their part.
  for (const url of [page, new URL(discovery.authorizationServerMetadata?.token_endpoint ?? page)]) {
    if (url.protocol !== "https:" && !SENDS_TO_LOOPBACK.test(url.origin))
      throw new Error("it named an address that is not HTTPS");
    const refusal = await peer.refusalOf(url);
    if (refusal) throw new Error(refusal);
  }
  return { url: page.href, started: { discovery, registered, verifier, redirect_uri } satisfies Started };
}

export async function finish(peer: Peer, started: Started, code: string, iss: string | undefined): Promise<Granted> {
  const flow: Flow = { ...started };
  const fetchFn = bounded(peer.fetch);
  // The client would send a code again after a refusal, which only hides the first reason.
  const invalidateCredentials = () =>
    Promise.reject(new Error("the authorisation server refused the code or the client"));
  await auth(
    { ...providerOf(peer, flow), invalidateCredentials },
    { serverUrl: peer.url, authorizationCode: code, iss, fetchFn },
  );
  if (!flow.tokens) throw new Error("it gave no token");
  return { discovery: started.discovery, registered: started.registered, tokens: flow.tokens };
}

const FINAL = [
  "invalid_grant",
  "invalid_client",
  "unauthorized_client",
  "invalid_scope",
  "invalid_target",
  "access_denied",
  "bad_refresh_token",
  "invalid_request",
];

/** These say nothing of what the server behind a gateway did. Cloudflare's begin at 520. */
const isFromGateway = (status: number) => [408, 502, 504].includes(status) || status >= 520;

/**
 * Gives nothing if the refresh token is of no more use: it was refused, or it may have been spent by a request whose
 * answer was lost. Rejects if it can be tried again.
 */
export async function refresh(
  peer: Peer,
  { discovery, registered, tokens }: Granted,
): Promise<OAuthTokens | undefined> {
  let mayBeSpent = false;
  const fetchFn: typeof fetch = async (url, init) => {
    mayBeSpent = true;
    const response = await bounded(peer.fetch)(url, init).catch((error) => {
      mayBeSpent = !couldNotConnect(error);
      throw error;
    });
    mayBeSpent = response.ok || isFromGateway(response.status);
    return response;
  };
  try {
    return await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      clientInformation: peer.client ?? registered ?? { client_id: "" },
      refreshToken: tokens.refresh_token ?? "",
      resource: discovery.resourceMetadata?.resource,
      fetchFn,
    });
  } catch (error) {
    if (mayBeSpent || (error instanceof OAuthError && FINAL.includes(error.code))) return undefined;
    throw error;
  }
}

/** As RFC 7009 says, if the server offers it. The official client does not. */
export async function revoke(peer: Peer, { discovery, registered, tokens }: Granted): Promise<void> {
  const metadata = discovery.authorizationServerMetadata;
  const endpoint = metadata && "revocation_endpoint" in metadata && metadata.revocation_endpoint;
  if (
    typeof endpoint !== "string" ||
    !(endpoint.startsWith("https:") || SENDS_TO_LOOPBACK.test(new URL(endpoint).origin))
  )
    return;
  const { client_id = "", client_secret } = peer.client ?? registered ?? {};
  const login = client_secret && btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(client_secret)}`);
  const body = new URLSearchParams({ token: tokens.refresh_token ?? tokens.access_token, client_id });
  await bounded(peer.fetch)(endpoint, {
    method: "POST",
    body,
    headers: login ? { authorization: `Basic ${login}` } : {},
    redirect: "manual",
  });
}

/** The scopes that a reply says its token lacks. */
export function scopesLacking(response: Response): string[] {
  const { error, scope } = extractWWWAuthenticateParams(response);
  return error === "insufficient_scope" && scope ? scope.split(" ") : [];
}

type Flow = Partial<Started & Granted> & { redirect_uri: string; page?: URL };

/** Keeps what the client learns in `flow`. */
function providerOf(peer: Peer, flow: Flow): OAuthClientProvider {
  return {
    redirectUrl: flow.redirect_uri,
    clientMetadata: {
      client_name: "Onceover",
      redirect_uris: [flow.redirect_uri],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: (context) => (peer.client ? { ...peer.client, issuer: context?.issuer } : flow.registered),
    saveClientInformation: (registered) => void (peer.client || Object.assign(flow, { registered })),
    discoveryState: () => flow.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(flow, { discovery }),
    codeVerifier: () => flow.verifier ?? "",
    saveCodeVerifier: (verifier) => void Object.assign(flow, { verifier }),
    tokens: () => undefined,
    saveTokens: (tokens) => void Object.assign(flow, { tokens }),
    redirectToAuthorization: (page) => void Object.assign(flow, { page }),
  };
}

/** The client sets no limit on a reply's time or size. */
function bounded(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    if (!/^https?:/.test(String(url))) throw new NotSent("it named an address that is not HTTP");
    const response = await send(url, { ...init, signal: AbortSignal.timeout(PATIENCE_MS) });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MOST_REPLY_BYTES) throw new Error(`a reply was longer than ${MOST_REPLY_BYTES} bytes`);
      chunks.push(chunk);
    }
    return new Response(size > 0 ? Buffer.concat(chunks) : null, response);
  };
}
