// Turns an HTTP response into a tool's result.

import { isUtf8 } from "node:buffer";
import { type Json, type JsonObject, parseJson } from "../../../lib/json.js";

/** Read past the limit and then dropped, so that a secret which spans the cut is seen whole. */
const OVERLAP_BYTES = 64 * 1024;
const ROOM_FOR_NOTE = 128;

const TEXT = /^text\/|[/+-](json|ndjson|xml|yaml|javascript|x-www-form-urlencoded)$/;
const NOT_TEXT = /^(image|audio|video|font)\/|^application\/(pdf|zip|gzip)$/;
/** The headers that lead to the next page, or to what a write made. Others may hold credentials, or change each time. */
const USEFUL_HEADER =
  /^(link|etag|retry-after|(content-|operation-)?location|(content|next)-range)$|(^|-)(page|pages|pagination|cursor|continuation)(-|$)|(^|-)total(-count)?$/;

const mediaTypeOf = (headers: Headers) =>
  (headers.get("content-type") ?? "")
    .replace(/[;,].*/, "")
    .trim()
    .toLowerCase();

/** A body that is not text is described. */
export async function readText({ body, headers }: Response, limit: number, redact: (text: string) => string) {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit + OVERLAP_BYTES) break;
  }
  const isWhole = size <= limit + OVERLAP_BYTES;
  const bytes = Buffer.concat(chunks);
  const type = mediaTypeOf(headers);
  if (size > 0 && !TEXT.test(type) && (NOT_TEXT.test(type) || !looksLikeText(bytes, isWhole))) {
    return `[Not shown: ${isWhole ? size : `over ${limit}`} bytes of ${type || "data"}, which is not text.]`;
  }
  const text = decoderFor(headers).decode(bytes);
  if (isWhole) return text;
  const kept = Buffer.from(redact(text))
    .subarray(0, -OVERLAP_BYTES)
    .toString("utf8", 0, limit - ROOM_FOR_NOTE);
  return `${kept}\n[Cut: the response is longer than limits.tool_result_bytes.]`;
}

/** For a type that does not say. A cut may have split the last character. */
function looksLikeText(bytes: Buffer, isWhole: boolean): boolean {
  const end = isWhole ? bytes.length : bytes.findLastIndex((byte) => byte < 0x80 || byte >= 0xc0);
  return !bytes.includes(0) && isUtf8(bytes.subarray(0, end));
}

function decoderFor(headers: Headers) {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(headers.get("content-type") ?? "")?.[1]);
  } catch {
    // A write has happened by now, so an unknown charset must not cost it its result.
    return new TextDecoder();
  }
}

export function resultOf({ status, headers }: Response, text: string): JsonObject {
  const useful = [...headers].filter(([name]) => USEFUL_HEADER.test(name));
  // They come before the body, so that a cut leaves them.
  return { status, ...(useful.length > 0 && { headers: Object.fromEntries(useful) }), body: bodyOf(text, headers) };
}

function bodyOf(text: string, headers: Headers): Json {
  if (text === "") return null;
  try {
    return mediaTypeOf(headers).includes("json") ? parseJson(text) : text;
  } catch {
    return text;
  }
}
