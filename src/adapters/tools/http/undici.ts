/**
 * Whichever copy of undici loads first sets the dispatcher of the global `fetch`, and Node 20's cannot send its own
 * Content-Length through the package's. `Headers` loads Node's copy, so that users' requests are left as they were.
 */
export function loadUndici() {
  new Headers();
  return import("undici");
}
