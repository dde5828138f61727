import { createStore } from "./store.ts";

/** The server's `base_path`, with no last slash. */
export const basePath = (document.querySelector<HTMLMetaElement>("[name=onceover-base]")?.content ?? "").slice(0, -1);

const COOKIE_ROUTE = `${basePath}/v1/auth/cookie`;
const INVITE_KEY = `onceover:${basePath}:invite`;
/** Holds a link's token until it has been tried, so that a reload at that moment does not lose it. */
const LINK_KEY = `onceover:${basePath}:link`;
/** Set while the server has yet to hear of a sign-out. */
const LEAVING_KEY = `onceover:${basePath}:leaving`;
/** Where 0.1.0 kept the token. */
const OLD_KEY = `onceover:${basePath}:token`;

let sessions = 0;

/**
 * The session is in a cookie that no script can read. This is a number that changes when the cookie may have, null
 * once it is known that nobody is signed in, and undefined while a link is being tried.
 */
export const session = createStore<number | null | undefined>(undefined);

/** The token of a link that was opened during another session. Anyone can send a link, so the reader is asked. */
export const offered = createStore<string | null>(null);

/** The token of the setup or invite link that was opened. It outlasts a reload: set it to null once it is used. */
export const invite = createStore(sessionStorage.getItem(INVITE_KEY));
invite.subscribe(() => {
  const token = invite.get();
  if (token) sessionStorage.setItem(INVITE_KEY, token);
  else sessionStorage.removeItem(INVITE_KEY);
});

/** Why single sign-on, or a link, did not sign in. */
export const refusal = createStore<string | null>(null);

/** Tabs share the cookie, so none may go on showing the person who had it before. */
const tabs = new BroadcastChannel(`onceover:${basePath}:session`);
tabs.onmessage = ({ data: isSignedIn }) => session.set(isSignedIn ? ++sessions : null);

function announce(isSignedIn: boolean): void {
  session.set(isSignedIn ? ++sessions : null);
  tabs.postMessage(isSignedIn);
}

async function post(url: string, init: RequestInit) {
  const response = await fetch(url, { method: "POST", ...init });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

/** Swaps an access token or an API key for the cookie. */
export async function signIn(token: string): Promise<void> {
  await post(COOKIE_ROUTE, { headers: { authorization: `Bearer ${token}` } });
  localStorage.removeItem(LEAVING_KEY);
  refusal.set(null);
  announce(true);
}

/** Leaves for the provider, which sends the browser back to this page. */
export async function signInWithOidc(): Promise<void> {
  const next = (location.pathname.slice(basePath.length) || "/") + location.search;
  const body = JSON.stringify({ next, invite: invite.get() ?? undefined });
  if (localStorage.getItem(LEAVING_KEY)) await endSession();
  location.assign((await post(`${basePath}/v1/auth/oidc`, { body })).url);
}

/** Only the server can clear the cookie. If it is down, that is tried again before anything is shown. */
export async function endSession(): Promise<void> {
  localStorage.setItem(LEAVING_KEY, "true");
  const response = await fetch(COOKIE_ROUTE, { method: "DELETE" }).catch(() => undefined);
  if (response?.ok) localStorage.removeItem(LEAVING_KEY);
}

export async function signOut(): Promise<void> {
  await endSession();
  announce(false);
}

/** For a session that has ended. A link that was waiting takes its place. */
export function dropSession(): void {
  if (offered.get()) void takeOffer();
  else session.set(null);
}

export async function takeOffer(): Promise<void> {
  const token = offered.get();
  offered.set(null);
  if (token) await signInByLink(token);
}

async function signInByLink(token: string): Promise<void> {
  session.set(undefined);
  await signIn(token).catch(() => {
    refusal.set("link");
    session.set(null);
  });
}

/** A link's secret is in its fragment, which no server or proxy sees. Reading it takes it out of the address. */
function takeFromLink(name: string): string | null {
  const secret = new URLSearchParams(location.hash.slice(1)).get(name)?.trim();
  if (!secret) return null;
  history.replaceState(history.state, "", location.pathname + location.search);
  return /^[!-~]+$/.test(secret) ? secret : null;
}

/** Who a token is, or the cookie if none is given. Null if nobody. */
async function whoIs(token?: string): Promise<string | null> {
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`${basePath}/v1/auth/me`, { headers });
  if (response.status === 401) return null;
  const { user, workspace } = await response.json();
  return JSON.stringify([user, workspace]);
}

async function readLink(): Promise<void> {
  const token = takeFromLink("token") ?? sessionStorage.getItem(LINK_KEY);
  if (token) sessionStorage.setItem(LINK_KEY, token);
  invite.set(takeFromLink("invite") ?? invite.get());
  refusal.set(takeFromLink("refused") ?? refusal.get());
  if (takeFromLink("signed_in")) {
    invite.set(null);
    return announce(true);
  }
  const kept = localStorage.getItem(OLD_KEY);
  localStorage.removeItem(OLD_KEY);
  if (kept) await signIn(kept).catch(() => {});
  const isLeaving = localStorage.getItem(LEAVING_KEY) !== null;
  if (isLeaving) await signOut();
  if (token) {
    // If the server cannot say who is signed in, the reader is asked.
    const present = isLeaving ? null : await whoIs().catch(() => "unknown");
    if (!present) await signInByLink(token);
    else if (present !== (await whoIs(token).catch(() => null))) offered.set(token);
    sessionStorage.removeItem(LINK_KEY);
  }
  if (session.get() === undefined) session.set(++sessions);
}

void readLink();
addEventListener("hashchange", readLink);
