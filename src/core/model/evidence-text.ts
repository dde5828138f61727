// How evidence is put into words, the same in every place that shows it. This file imports only types, so the console
// loads no schemas with it.

import { type Json, stringifyJson } from "../../lib/json.js";
import type { Consequence, Diff } from "./evidence.js";

export type LineKind = "added" | "removed" | "same" | "heading";

const KINDS: Record<string, LineKind> = { "+": "added", "-": "removed", " ": "same" };

/** A patch's lines, for whoever colours them. The first character of each is the patch's own, never the file's. */
export function linesOf({ patch }: Diff): { kind: LineKind; text: string }[] {
  return (patch ? patch.split("\n") : []).map((text) => ({ kind: KINDS[text.charAt(0)] ?? "heading", text }));
}

/** In ASCII, so that a look-alike letter cannot pass for another host. */
export const hostOf = ({ url }: { url: string }) => new URL(url).host;

/** Null for a harmless call, such as a read, which has nothing to undo. */
export function undoLine({ can_undo, no_undo_reason, risk_level }: Consequence & { risk_level?: string | null }) {
  if (can_undo) return "It can be undone.";
  return risk_level === "R0" && !no_undo_reason ? null : `It cannot be undone. ${no_undo_reason ?? ""}`.trim();
}

/** What a card tells of a call that came earlier in a guarded app's session. */
export type EarlierCall = { tool: string; status: string; args: Json; omitted?: object | undefined };

export const earlierLine = ({ tool, status, args, omitted = {} }: EarlierCall) =>
  `${tool} (${status}) ${"args" in omitted ? "…" : stringifyJson(args)}`;
