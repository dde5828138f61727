import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { exportedEntrySchema, type Head, headSchema } from "../../features/audit/contract.js";
import { type Flaw, Verifier } from "../../features/audit/index.js";
import { decodeStream } from "../../lib/decode.js";
import { messageOf } from "../../lib/errors.js";
import { parseJson } from "../../lib/json.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, EXIT, jsonLines, paint, print, printJson, usageError, writeAll } from "../output.js";
import { pagesOf } from "../pages.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";

export function exportChain(place: Place): Promise<number> {
  return withConnection(place, "read", async ({ api }) => {
    async function* lines() {
      for await (const { entries, head } of pagesOf((cursor) => api.audit.export({ cursor })))
        yield* head ? [...entries, head] : entries;
    }
    await writeAll(lines(), jsonLines);
    return EXIT.done;
  });
}

export function showHead(place: Place): Promise<number> {
  return withConnection(place, "read", async ({ api }) => {
    const head = await api.audit.head();
    print(`${head.hash}\nThat is the head at entry ${head.position}. ${signerOf(head)}`);
    return doneWith(head);
  });
}

function signerOf({ public_key, signed_since }: Head): string {
  if (public_key === null) return "It is not signed, since the server has no ONCEOVER_SECRET_KEY.";
  return `It is signed by the key ${public_key}, which has signed this record since ${signed_since}.`;
}

function parsed(line: string): unknown {
  try {
    return parseJson(line);
  } catch {
    return undefined;
  }
}

/** Feeds the file's entries to the verifier, and gives the head that comes last. */
async function readInto(verifier: Verifier, file: string): Promise<Head | undefined> {
  let head: Head | undefined;
  let number = 0;
  const input = decodeStream(file === "-" ? process.stdin : createReadStream(file));
  for await (const line of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })) {
    number++;
    if (line.trim() === "") continue;
    if (head) verifier.addUnreadable(`a head stands in its place, before line ${number}.`);
    const value = parsed(line);
    const entry = exportedEntrySchema.safeParse(value).data;
    head = entry ? undefined : headSchema.safeParse(value).data;
    if (entry) verifier.add(entry);
    else if (!head) verifier.addUnreadable(`line ${number} is not as "onceover audit export" writes one.`);
  }
  return head;
}

/** What the options demand besides a chain that adds up. */
function unmet(verifier: Verifier, head: Head | undefined, options: { head?: string; key?: string }): Flaw[] {
  const problems: string[] = [];
  if (options.key !== undefined && head?.public_key !== options.key)
    problems.push(`The head is not signed by the key ${options.key}.`);
  if (options.head !== undefined && !verifier.isNotedInChain) {
    const orRemoved = verifier.start.position > 0 ? `, or it is older than entry ${verifier.start.position + 1}` : "";
    const causes = `The record was rewritten or cut short, or the head is newer than this export${orRemoved}.`;
    problems.push(`The entries do not pass through the head ${options.head}. ${causes}`);
  }
  return problems.map((problem) => ({ position: verifier.end.position + 1, kind: "head", problem }));
}

export async function verifyExport(file: string, options: { head?: string; key?: string }): Promise<number> {
  const verifier = new Verifier(options.head);
  const head = await readInto(verifier, file).catch((error) => {
    throw usageError(`Cannot read ${visibleLine(file)} (${messageOf(error)}). Give a file that "audit export" wrote.`);
  });
  verifier.close(head);
  const [flaw] = [...verifier.finish(), ...unmet(verifier, head, options)];
  const { count: entries, start, removed, withoutContent: without_content } = verifier;
  printJson({ ok: !flaw, entries, without_content, head: head ?? null, flaw: flaw ?? null });
  if (flaw || !head) {
    print(`${paint("red", "The record does not verify.")} ${visibleLine(flaw?.problem ?? "")}`);
    return EXIT.failed;
  }
  const range = entries === 0 ? "it has no entries" : `entries ${start.position + 1} to ${head.position}`;
  print(
    `${paint("green", "The record is whole")}: ${range}, as of ${head.at}.\nIts head is ${head.hash}. ${signerOf(head)}`,
  );
  if (removed.before) print(`Retention has removed what was older than ${visibleLine(removed.before)}.`);
  if (options.head === undefined)
    print("To rule out a rewrite of the whole chain, give a head that you noted, with --head.");
  return EXIT.done;
}
