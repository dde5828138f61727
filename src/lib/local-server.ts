// How processes on one machine find the server of a data folder, and its key.

import { createHmac, randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { decodeText } from "./decode.js";

/** The local inbox: where one person's wrappers and guards meet, whichever folder they are started in. */
export const sharedFolder = () => join(homedir(), ".onceover-mcp");

export const keyFileIn = (folder: string) => join(folder, "api-key");

export const readKey = (file: string) => (existsSync(file) && decodeText(readFileSync(file)).trim()) || undefined;

/** The text of the key file, valid or not, so that it can be kept out of logs. */
export const readKeyFile = (folder: string) => readKey(keyFileIn(folder));

/** How a server tells other commands where it is. A server that was killed leaves the file behind. */
interface ServerFile {
  url: string;
  pid: number;
  /** Known only to that process and to those who can read the folder. */
  secret: string;
  /** The config file, and when it had last been saved as the server read it. */
  config?: { file: string; savedAtMs: number };
}

export const CHALLENGE_HEADER = "onceover-challenge";
export const PROOF_HEADER = "onceover-proof";
const PROBE_MS = 5000;

const fileIn = (folder: string) => join(folder, "server.json");

export const proofOf = (secret: string, challenge: string) =>
  createHmac("sha256", secret).update(challenge).digest("base64url");

export const readServerFile = (folder: string): ServerFile => JSON.parse(readFileSync(fileIn(folder), "utf8"));

/** Call these two only while this process has the database's lock. */
export function writeServerFile(folder: string, server: ServerFile): void {
  writeFileSync(fileIn(folder), `${JSON.stringify(server)}\n`, { mode: 0o600 });
}

export const removeServerFile = (folder: string) => rmSync(fileIn(folder), { force: true });

export const savedAtMs = (file: string) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The running server's config file, if it has been saved since the server read it. */
export function changedConfigOf(folder: string): string | undefined {
  const { config } = readServerFile(folder);
  return config && savedAtMs(config.file) > config.savedAtMs ? config.file : undefined;
}

/** The folder's server, once it has proved to be the one that wrote the file. Anything may have taken a dead one's port. */
export async function findServer(folder: string): Promise<string | undefined> {
  try {
    const { url, pid, secret } = readServerFile(folder);
    if (!isAlive(pid)) return undefined;
    const challenge = randomUUID();
    const { headers } = await fetch(`${url}/healthz`, {
      method: "HEAD",
      headers: { [CHALLENGE_HEADER]: challenge },
      redirect: "error",
      signal: AbortSignal.timeout(PROBE_MS),
    });
    return headers.get(PROOF_HEADER) === proofOf(secret, challenge) ? url : undefined;
  } catch {
    return undefined;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
