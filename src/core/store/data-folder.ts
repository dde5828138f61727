import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { keyFileIn, readKey, readKeyFile } from "../../lib/local-server.js";

export const DEFAULT_DATA_FOLDER = ".onceover";
export const MEMORY = ":memory:";

export const databaseFileIn = (folder: string) => join(folder, "onceover.db");
export const secretKeyFileIn = (folder: string) => join(folder, "secret-key");
const nextSecretKeyFileIn = (folder: string) => join(folder, "secret-key.new");
const movedFileIn = (folder: string) => join(folder, "moved");

/** The folder contains conversations and a key, so only its owner may enter a new one. */
export function makeDataFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new OnceoverError("data_unreadable", `Cannot make the data folder: ${messageOf(error)}. Choose another.`);
  }
}

export const serverKeySchema = z
  .string()
  .regex(/^[\x21-\x7e]{16,}$/, "expected 16 characters or more, in ASCII and with no space");

export function readStoredKey(folder: string): string | undefined {
  const key = readKeyFile(folder);
  const [issue] = serverKeySchema.optional().safeParse(key).error?.issues ?? [];
  if (!issue) return key;
  const fix = "Keep only the key in it, or delete it to have a new one made.";
  throw new OnceoverError("invalid_config", `${keyFileIn(folder)}: ${issue.message}. ${fix}`);
}

/** Call it while the database is locked, so that two first starts cannot each make a key. */
export function ensureStoredKey(folder: string): string {
  const stored = readStoredKey(folder);
  if (stored) return stored;
  const key = `ook_${randomBytes(24).toString("base64url")}`;
  writeFileSync(keyFileIn(folder), `${key}\n`, { mode: 0o600, flush: true });
  return key;
}

/** The key of a rotation that has not finished. The secrets may already be under it. */
export function readNextSecretKey(folder: string): string | undefined {
  return readKey(nextSecretKeyFileIn(folder));
}

/** The key is on the disk before `encrypt` uses it, so that an interruption cannot lose it. */
export async function replaceSecretKey<T>(folder: string, key: string, encrypt: () => Promise<T>): Promise<T> {
  const next = nextSecretKeyFileIn(folder);
  if (readKey(next) !== key) writeFileSync(next, `${key}\n`, { mode: 0o600, flush: true });
  const result = await encrypt();
  renameSync(next, secretKeyFileIn(folder));
  return result;
}

export function markMoved(folder: string, to: string): void {
  writeFileSync(movedFileIn(folder), `${to}\n`, { flush: true });
}

/** Two copies of one paused run would each make its write. */
export function checkNotMoved(folder: string): void {
  const file = movedFileIn(folder);
  if (!existsSync(file)) return;
  const fix = `Serve that, and reach it with --url. If no node has run on it, deleting ${file} takes the move back.`;
  throw new OnceoverError("data_unreadable", `This data was moved to ${readFileSync(file, "utf8").trim()}. ${fix}`);
}
