import { useState } from "react";

/** What has been typed. Once it has been sent it has a key, so that sending it again cannot start a second run. */
interface Unsent {
  text: string;
  key?: string;
  sent_ms?: number;
}

const NOTHING: Unsent = { text: "" };

/** Kept for as long as the tab is open, through any reload. */
export function useUnsent(place: string): [Unsent, (next: Unsent) => void] {
  const name = `onceover:unsent:${place}`;
  const [unsent, setUnsent] = useState<Unsent>(() => JSON.parse(sessionStorage.getItem(name) ?? "null") ?? NOTHING);
  function keep(next: Unsent): void {
    setUnsent(next);
    sessionStorage.removeItem(name);
    try {
      if (next.text) sessionStorage.setItem(name, JSON.stringify(next));
    } catch {
      // Text past the browser's quota can still be sent.
    }
  }
  return [unsent, keep];
}

/** `crypto.randomUUID` is missing from a page served over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
