// Finds a value in a text as a whole, and the URLs in a call's arguments. "A-1" is not mentioned by "A-12", nor
// "bob@x.co" by "jim.bob@x.com".

import { isJsonObject, type Json } from "../../lib/json.js";

/** Scripts that put no spaces between words are left out, so that a value can stand right beside their letters. */
const LETTER = "a-z0-9\\u00c0-\\u024f\\u0370-\\u052f";
const WORD = new RegExp(`[${LETTER}]+`, "g");
const GOES_ON_BEFORE = new RegExp(`[${LETTER}][._+-]*$`);
const GOES_ON_AFTER = new RegExp(`^[._@-]*[${LETTER}]`);
const ENDS_URL = /^\/?[.,;:!?*_)\]}']*($|[\s"<>`|\\\u3000-\uffff])|^\/?[)\]'][^/]/;
const AROUND = 12;

/** Only ASCII, so that offsets hold, and no other letter passes for one that it resembles. */
export const fold = (text: string) =>
  /[^\p{ASCII}]/u.test(text) ? text.replaceAll(/[A-Z]+/g, (run) => run.toLowerCase()) : text.toLowerCase();

export const wordsIn = (folded: string): string[] => folded.match(WORD) ?? [];

/** A text to search. */
export interface Haystack {
  text: string;
  folded: string;
}

export function haystackOf(value: Json): Haystack {
  const text = linesOf(value).join("\n").replaceAll("&amp;", "&");
  return { text, folded: fold(text) };
}

function linesOf(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(linesOf);
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, inner]) => [key, ...linesOf(inner)]);
  return value === null ? [] : [String(value)];
}

/** A value to search for. */
export interface Needle {
  folded: string;
  /** For a URL, all that follows its host. There the letter case counts, since it could carry a message. */
  path?: string;
}

/** People leave out a URL's scheme and its last slash, so those are not looked for. */
export function needleOf(value: string): Needle {
  const text = value.trim().replaceAll("&amp;", "&");
  if (!/^(https?:\/\/|[\w-]+(\.[\w-]+)+(:\d+)?[/?#])/i.test(text)) return { folded: fold(text) };
  const rest = text.replace(/^https?:\/\//i, "").replace(/\/$/, "");
  return { folded: fold(rest), path: rest.replace(/^[^/?#]*/, "") };
}

export function mentions({ text, folded }: Haystack, needle: Needle): boolean {
  if (needle.folded === "") return false;
  for (let at = folded.indexOf(needle.folded); at >= 0; at = folded.indexOf(needle.folded, at + 1)) {
    const end = at + needle.folded.length;
    const [before, after] = [folded.slice(Math.max(at - AROUND, 0), at), folded.slice(end, end + AROUND)];
    if (GOES_ON_BEFORE.test(before) || GOES_ON_AFTER.test(after)) continue;
    if (needle.path === undefined || (text.endsWith(needle.path, end) && ENDS_URL.test(after))) return true;
  }
  return false;
}

// A browser's parser takes "https:x.com" and "https:\\x.com" too. A file's URL leads to no other machine.
const SCHEME = String.raw`(?:https?:(?=\S)|(?!file:)[a-z][a-z\d+]{1,15}:\/\/)`;
const IS_URL = new RegExp(String.raw`^(?:${SCHEME}|(?:\/\/)?[\w-]+(?:\.[\w-]+)+(?:[/:][^\s?]*)?\?\S*=)`, "i");
const URL_IN_TEXT = new RegExp(String.raw`\b${SCHEME}[^\s"<>]+`, "gi");
const NAMES_URL = /(^|[_-]|(?<=[a-z])(?=[A-Z]))([uU][rR][lLiI]|[lL]ink|[hH]ref|[hH]ost(name)?|[dD]omain)s?$/;
const STARTS_WITH_HOST = /^(\/\/)?[^\s/.]+\.[^\s/]/;

/** A whole value counts as one URL even with spaces in it, since a client would send those too. */
export function urlsIn(value: Json, key = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => urlsIn(item, key));
  if (isJsonObject(value))
    return Object.entries(value).flatMap(([name, inner]) => [...urlsIn(name), ...urlsIn(inner, name)]);
  if (typeof value !== "string") return [];
  const text = value.trim();
  if (IS_URL.test(text) || (NAMES_URL.test(key) && STARTS_WITH_HOST.test(text))) return [text];
  return (text.match(URL_IN_TEXT) ?? []).map((url) => url.replace(/[.,;:!?)\]}'`]{1,3}$/, ""));
}
