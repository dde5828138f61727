import type { Json } from "./json.js";
import type { Problem } from "./problems.js";

const CREDENTIAL = /authorization|cookie|api[_-]?key|secret$|password$|(^|[_-])token$|(access|auth)token$|^key$/i;
const FILLED_IN_LATER = /\{\{[^{}]+\}\}|secret:\/\/\w/;
export const USE_A_SECRET = 'Store it as a secret, and write "secret://NAME" here.';

/** No message quotes a value, since it may be a credential. */
export function literalCredentials(fields: Json | undefined, path: Problem["path"], fix = USE_A_SECRET): Problem[] {
  return Object.entries(typeof fields === "object" ? (fields ?? {}) : {}).flatMap(([name, value]) => {
    if (typeof value !== "string") return literalCredentials(value, [...path, name], fix);
    const isLiteral = value !== "" && CREDENTIAL.test(name) && !FILLED_IN_LATER.test(value);
    return isLiteral ? [{ path: [...path, name], message: `a credential cannot be stored as it is. ${fix}` }] : [];
  });
}

export function urlHoldsCredential(url: string): boolean {
  const { username, password, searchParams } = new URL(url);
  return Boolean(username || password) || literalCredentials(Object.fromEntries(searchParams), []).length > 0;
}
