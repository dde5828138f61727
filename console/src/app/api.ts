import { QueryClient } from "@tanstack/react-query";
import { createClient, OnceoverError } from "../../../src/sdk/client.ts";
import { withIdempotencyKeys } from "./idempotency.ts";
import { basePath, dropSession, session } from "./session.ts";

export type { Role } from "../../../src/core/model/caller.ts";
export type { ListedAction, ListedRun } from "../../../src/core/model/listed.ts";
export type { Json, JsonObject } from "../../../src/lib/json.ts";
export { isJsonObject, parseJson, stringifyJson } from "../../../src/lib/json.ts";
export type { Action, Approval, Run, RunEvent, WorkspaceEvent } from "../../../src/sdk/client.ts";
export { OnceoverError };

export const serverUrl = location.origin + basePath;

export async function signedFetch(url: string, init: RequestInit): Promise<Response> {
  const sentIn = session.get();
  const response = await fetch(url, init);
  // A wrong password is a 401 too, and says nothing of the session.
  const isAboutSession = !/\/v1\/auth\/(login|register)$/.test(url);
  if (response.status === 401 && isAboutSession && sentIn && sentIn === session.get()) dropSession();
  return response;
}

/** The typed client, as whoever is signed in. Every change goes through it, and so has an idempotency key. */
export const api = withIdempotencyKeys(createClient({ url: serverUrl, fetch: signedFetch }));

/** What a method of `api` gives: `Reply<typeof api.tools.list>`. */
export type Reply<Method extends (...given: never[]) => unknown> = Awaited<ReturnType<Method>>;

/** For lists that people write by hand, and that are therefore short. */
export async function readAll<Page extends { next_cursor: string | null }>(
  read: (page: { cursor?: string }) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await read({})];
  for (let cursor = pages[0]?.next_cursor; cursor; cursor = pages.at(-1)?.next_cursor) {
    pages.push(await read({ cursor }));
  }
  return pages;
}

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always",
      staleTime: 2000,
      retry: (failures, error) => failures < 1 && !(error instanceof OnceoverError && error.status < 500),
    },
    // By default a decision made offline would be queued, and sent at some later time.
    mutations: { networkMode: "always" },
  },
});

session.subscribe(() => queryClient.clear());

/** Reads again every query whose key starts with one of these words. */
export async function refresh(...roots: string[]): Promise<void> {
  await Promise.all(roots.map((root) => queryClient.invalidateQueries({ queryKey: [root] })));
}
