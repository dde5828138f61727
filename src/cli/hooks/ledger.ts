// Each event is a new process, so what one must tell the next is kept in small files, which go once they have served.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { z } from "zod";
import type { reportSchema } from "../../features/guard/contract.js";
import { digest } from "../../lib/digest.js";
import { parseJson, stringifyJson } from "../../lib/json.js";

export type Report = Omit<z.output<typeof reportSchema>, "claim_id">;

/** A call that was let through, and whose outcome the server does not have yet. */
export interface OpenCall {
  id: string;
  claim_id: string;
  session: string;
  agent_id?: string;
  tool: string;
  tool_use_id: string;
  /** The digest of each argument of a write, as it was allowed. */
  allowed: Record<string, string>;
  /** Anything about the call comes after `from` bytes. */
  transcript?: { path: string; from: number };
  /** Its outcome, until the server has taken it. */
  report?: Report;
  /** The server was told that no outcome came. One still may. */
  is_lost?: true;
}

interface Entries {
  call: OpenCall;
  /** A call that waited for a person. The model's retry has a new id, and finds it here. */
  question: { id: string };
}

const KEPT_MS = 7 * 24 * 3_600_000;

export class Ledger {
  private readonly folder = join(homedir(), ".onceover-hooks");

  /** `scope` tells one agent's dealings with one server from another's. */
  constructor(private readonly scope: unknown) {}

  get<Kind extends keyof Entries>(kind: Kind, name: unknown): Entries[Kind] | undefined {
    return read(this.fileOf(kind, name));
  }

  put<Kind extends keyof Entries>(kind: Kind, name: unknown, entry: Entries[Kind]): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    // Hooks run side by side, and none may read half a file.
    const partial = join(this.folder, `${process.pid}.partial`);
    writeFileSync(partial, stringifyJson(entry), { mode: 0o600 });
    renameSync(partial, this.fileOf(kind, name));
  }

  remove(kind: keyof Entries, name: unknown): void {
    const file = this.fileOf(kind, name);
    // Even with `force`, rmSync throws if the folder cannot be entered.
    if (existsSync(file)) rmSync(file, { force: true });
  }

  openCalls(): OpenCall[] {
    const files = this.files().filter((file) => file.startsWith(this.prefixOf("call")));
    return files.flatMap((file) => read<OpenCall>(file) ?? []);
  }

  /** Removes what sessions that were killed have left. */
  prune(): void {
    for (const file of this.files()) {
      const savedAtMs = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (savedAtMs < Date.now() - KEPT_MS) rmSync(file, { force: true });
    }
  }

  private files(): string[] {
    if (!statSync(this.folder, { throwIfNoEntry: false })) return [];
    return readdirSync(this.folder).map((name) => join(this.folder, name));
  }

  private prefixOf = (kind: string) => join(this.folder, `${kind}-${short(this.scope)}-`);
  private fileOf = (kind: string, name: unknown) => `${this.prefixOf(kind)}${short(name)}.json`;
}

export const short = (value: unknown) => digest(value).slice(-32);

/** Undefined if another hook has just removed it, or a power cut emptied it. */
function read<Entry>(file: string): Entry | undefined {
  try {
    return parseJson(readFileSync(file, "utf8")) as Entry;
  } catch {
    return undefined;
  }
}
