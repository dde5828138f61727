import { createStore } from "./store.ts";

/** The server's `base_path`, with no last slash. */
export const basePath = (document.querySelector<HTMLMetaElement>("[name=onceover-base]")?.content ?? "").slice(0, -1);

const KEY = `onceover:${basePath}:token`;

/** The Bearer token. It is in no cookie, so no other site can make a request that carries it. */
export const session = createStore(localStorage.getItem(KEY));

export function signIn(token: string): void {
  localStorage.setItem(KEY, token);
  session.set(token);
}

/** The token of a link that was opened during another session. Anyone can send a link, so the reader is asked. */
export const offered = createStore<string | null>(null);

/** Forgets the token, in every tab. A link that was waiting takes its place. */
export function dropSession(): void {
  const next = offered.get();
  offered.set(null);
  localStorage.removeItem(KEY);
  if (next) signIn(next);
  else session.set(null);
}

/** A link's secret is in its fragment, which no server or proxy sees. Reading it takes it out of the address. */
function takeFromLink(name: string): string | null {
  const secret = new URLSearchParams(location.hash.slice(1)).get(name)?.trim();
  if (!secret) return null;
  history.replaceState(history.state, "", location.pathname + location.search);
  return /^[!-~]+$/.test(secret) ? secret : null;
}

/** The token of the setup or invite link that was opened. Set it to null once it is used. */
export const invite = createStore<string | null>(null);

function readLink(): void {
  const token = takeFromLink("token");
  if (token && !session.get()) signIn(token);
  else if (token && token !== session.get()) offered.set(token);
  invite.set(takeFromLink("invite") ?? invite.get());
}

readLink();
addEventListener("hashchange", readLink);
addEventListener("storage", () => session.set(localStorage.getItem(KEY)));
