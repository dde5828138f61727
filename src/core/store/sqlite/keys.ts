// An approved call leaves about thirty copies of its ids in columns and indexes, and as many of its workspace's. So in
// a SQLite file such keys are bytes, which sort as their text does. They are packed as they are bound, and unpacked as
// they are read, so no query knows of it.

import type { Row, SqlValue } from "../sql/tables.js";
import { ID_PREFIXES } from "../sql/vocabulary.js";

/** Each of these takes one byte, so no statement may spell one out. The order is part of the storage format. */
const WORDS = ["default", "owner", "agent", "tool", "write", "approvals.decide"];
const FIRST_WORD = 32;
const DIGEST = 31;

/** A shorter id, such as the bound of a range, is padded, and its length follows. */
const IS_ID = /^[a-z]{3}_[0-9a-z]{1,24}$/;
const ID_DIGITS = 24;
const IS_DIGEST = /^[0-9a-f]{32}$/;

function bytesOf(text: string): Uint8Array | undefined {
  const word = WORDS.indexOf(text);
  if (word >= 0) return Buffer.of(FIRST_WORD + word);
  if (IS_DIGEST.test(text)) return Buffer.from(`${DIGEST.toString(16)}${text}`, "hex");
  const prefix = IS_ID.test(text) ? ID_PREFIXES.indexOf(text.slice(0, 3)) : -1;
  if (prefix < 0) return undefined;
  const digits = text.slice(4);
  const bytes = Buffer.allocUnsafe(digits.length < ID_DIGITS ? 18 : 17).fill(digits.length);
  bytes[0] = prefix;
  const padded = digits.padEnd(ID_DIGITS, "0");
  for (let part = 0; part < 4; part++)
    bytes.writeUInt32BE(Number.parseInt(padded.slice(6 * part, 6 * part + 6), 36), 1 + 4 * part);
  return bytes;
}

const LONGEST_KEY = 32;
const MOST_KEPT = 4096;
/** The same few keys are bound again and again. */
const packed = new Map<string, SqlValue>();

export function packKey(value: SqlValue): SqlValue {
  if (typeof value !== "string" || value.length > LONGEST_KEY) return value;
  const kept = packed.get(value);
  if (kept !== undefined) return kept;
  if (packed.size >= MOST_KEPT) packed.clear();
  const key = bytesOf(value) ?? value;
  packed.set(value, key);
  return key;
}

function textOf(key: Uint8Array): string {
  const bytes = Buffer.from(key.buffer, key.byteOffset, key.length);
  const tag = bytes.readUInt8();
  if (tag >= FIRST_WORD) return WORDS[tag - FIRST_WORD] as string;
  if (tag === DIGEST) return bytes.toString("hex", 1);
  let digits = "";
  for (let part = 0; part < 4; part++)
    digits += bytes
      .readUInt32BE(1 + 4 * part)
      .toString(36)
      .padStart(6, "0");
  return `${ID_PREFIXES[tag]}_${digits.slice(0, bytes[17])}`;
}

const NOT_KEYS = new Set(["record", "body", "entries", "hash"]);

/** Alters the row. */
export function unpackKeys<Found>(found: Found): Found {
  const row = found as Row;
  for (const name in row) {
    const value = row[name];
    if (value instanceof Uint8Array && !NOT_KEYS.has(name)) row[name] = textOf(value);
  }
  return found;
}
