import type { Ambient } from "./ambient.js";
import { isJsonObject, type Json } from "./json.js";

/** Value by value, since each language has its own way to escape a text, and a cut in JSON's syntax would break it. */
export function withoutSecrets(value: Json, redact: Ambient["redact"]): Json {
  if (typeof value === "string") return redact(value);
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item, redact));
  if (isJsonObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [redact(key), withoutSecrets(inner, redact)]),
    );
  }
  // A number is hidden only if all of it is a secret.
  const hidden = redact(String(value));
  return hidden === "[redacted]" ? hidden : value;
}
