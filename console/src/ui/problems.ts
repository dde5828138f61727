import { OnceoverError } from "../app/api.ts";

/** The server's problems by path, such as `rules[0].approvers[1]`. */
export type Problems = readonly { path: string; message: string }[];

export function problemsIn(error: unknown): Problems {
  const found = error instanceof OnceoverError ? error.details.problems : undefined;
  return Array.isArray(found) ? (found as unknown as Problems) : [];
}

/** The same by dotted path: `{ "items.0.amount": "is required" }`. */
export function problemsOf(error: unknown): Record<string, string> {
  const pairs = problemsIn(error).map(({ path, message }) => [String(path).replace(/\[(\d+)\]/g, ".$1"), message]);
  return Object.assign(Object.create(null), Object.fromEntries(pairs));
}
