// Turns the preview that a tool gave into evidence that is safe to store and to show. Secrets are hidden, links are
// http or https, and its size is bounded. It says what it leaves out.

import { patchOf } from "../../lib/diff.js";
import { type Json, stringifyJson, toText } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import { clip } from "../../lib/text.js";
import { type Diff, type Evidence, fieldsIn, type Preview } from "../model/evidence.js";
import type { Scope } from "./scope.js";
import { storable } from "./tools.js";

const MOST_ITEMS = 100;
const LONGEST_LABEL = 500;
const LONGEST_VALUE = 4000;
/** In characters, for all the patches together. The texts that they compare have as much again. */
const ROOM = 200_000;

type Keeper = Pick<Scope, "limits" | "redact">;

/** Null if the preview has only a title. */
export async function exhibitOf(preview: Preview, keeper: Keeper): Promise<Evidence | null> {
  const { redact } = keeper;
  const evidence: Evidence = { fields: {}, diffs: [], links: [], files: [], notes: [], is_cut: false };
  function first<Item>(items: Item[] | null | undefined, name: string): Item[] {
    const more = (items?.length ?? 0) - MOST_ITEMS;
    if (more > 0) evidence.notes.push(`${more} more ${name} are not shown.`);
    evidence.is_cut ||= more > 0;
    return items?.slice(0, MOST_ITEMS) ?? [];
  }
  // Secrets are hidden first, since a cut could leave half of one.
  function short(text: string, most = LONGEST_LABEL): string {
    const hidden = redact(text);
    evidence.is_cut ||= hidden.length > most;
    return hidden.length > most ? `${clip(hidden, most)} [cut]` : hidden;
  }

  const fields = new Map<string, Json>();
  for (const [label, value] of first(fieldsIn(preview.fields), "fields")) {
    const text = toText(value);
    let name = short(label);
    for (let nth = 2; fields.has(name); nth++) name = `${short(label)} (${nth})`;
    fields.set(name, text.length > LONGEST_VALUE ? short(text, LONGEST_VALUE) : storable(value, keeper));
  }
  evidence.fields = Object.fromEntries(fields);

  const diffs = first(preview.diffs, "diffs");
  for (const { path, before, after } of diffs) {
    const { is_cut, ...diff } = await diffOf(textOf(before), textOf(after), redact, ROOM / diffs.length);
    evidence.diffs.push({ path: short(path), ...diff });
    evidence.is_cut ||= is_cut;
  }

  for (const { label, url } of first(preview.links, "links")) {
    const fault = faultOf(url, redact);
    if (fault) evidence.notes.push(`The link ${quote(short(label ?? ""))} is left out, because ${fault}.`);
    else evidence.links.push({ label: short(label || "Link"), url: new URL(url).href });
  }
  evidence.files = first(preview.files, "files").map((file) => short(file));
  const { links, files, notes } = evidence;
  return fields.size + diffs.length + links.length + files.length + notes.length > 0 ? evidence : null;
}

/** A record is compared as indented JSON, so that each of its fields has a line. */
function textOf(side: Json | undefined): string | null {
  if (side === undefined || side === null) return null;
  return typeof side === "string" ? side : `${stringifyJson(side, 2)}\n`;
}

async function diffOf(was: string | null, is: string | null, redact: Keeper["redact"], room: number) {
  const [before, after] = [was && redact(was), is && redact(is)];
  const patch = await patchOf(before ?? "", after ?? "", room);
  if (was === null) patch.notes.unshift("It does not exist yet.");
  else if (is === null) patch.notes.unshift("It is removed.");
  else if (was === is) patch.notes.push("Nothing changes.");
  if (was !== is && (before !== was || after !== is))
    patch.notes.push("Secrets are hidden, and so is a change to one.");
  const sides: Pick<Diff, "before" | "after"> =
    (before?.length ?? 0) + (after?.length ?? 0) <= room ? { before, after } : {};
  return { ...sides, ...patch };
}

function faultOf(url: string, redact: Keeper["redact"]): string | undefined {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return "it is not an http or https address";
  const { username, password, href } = new URL(url);
  // A name before an @ can also pass for the host.
  if (username || password || redact(url) !== url) return "it has a credential in it";
  return href.length > LONGEST_VALUE ? "it is too long" : undefined;
}
