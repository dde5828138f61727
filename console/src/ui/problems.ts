import { isJsonObject, OnceoverError } from "../app/api.ts";

/** The server's complaints about single fields, by dotted path: `{ "items.0.amount": "is required" }`. */
export function problemsOf(error: unknown): Record<string, string> {
  const problems = error instanceof OnceoverError ? error.details.problems : undefined;
  if (!Array.isArray(problems)) return Object.create(null);
  const pairs = problems
    .filter(isJsonObject)
    .map(({ path, message }) => [String(path).replace(/\[(\d+)\]/g, ".$1"), String(message)]);
  return Object.assign(Object.create(null), Object.fromEntries(pairs));
}
