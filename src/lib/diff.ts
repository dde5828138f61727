// The difference between two texts, as the hunks of a unified diff. Its work and its size are bounded.

import { clip } from "./text.js";

const CONTEXT = 3;
const LONGEST_LINE = 10_000;
const MOST_LINES = 2000;
/** The search costs at most the lines times the edits. It is counted and not timed, so the result never varies. */
const MOST_STEPS = 10_000_000;
const MOST_EDITS = 1000;

export interface Patch {
  patch: string;
  added: number;
  removed: number;
  notes: string[];
  is_cut: boolean;
}

/** The patch has at most `room` characters. */
export async function patchOf(before: string, after: string, room: number): Promise<Patch> {
  const notes: string[] = [];
  const [was, is] = [endingOf(before), endingOf(after)];
  // Otherwise every line would differ, and hide the change that matters. Mixed endings are shown line by line.
  const isUniform = was !== "mixed" && is !== "mixed";
  if (isUniform && was && is && was !== is) notes.push(`Every line ending changes from ${was} to ${is}.`);
  const split = (text: string) => (isUniform ? text.replaceAll("\r\n", "\n") : text).match(/[^\n]*\n|[^\n]+/g) ?? [];
  const lines = await hunksOf(split(before), split(after));
  const count = (sign: string) => lines.reduce((sum, line) => sum + Number(line[0] === sign), 0);

  let left = room;
  const kept = lines.slice(0, MOST_LINES).flatMap((line) => {
    left -= Math.min(line.length, LONGEST_LINE) + 2;
    return left >= 0 ? clip(line, LONGEST_LINE) : [];
  });
  const hasLongLine = kept.some((line) => line.length > LONGEST_LINE);
  if (hasLongLine) notes.push(`Lines of more than ${LONGEST_LINE} characters are cut.`);
  if (kept.length < lines.length)
    notes.push(`This diff is cut: ${lines.length - kept.length} more lines are not shown.`);
  const is_cut = hasLongLine || kept.length < lines.length;
  return { patch: kept.join("\n"), added: count("+"), removed: count("-"), notes, is_cut };
}

function endingOf(text: string): "CRLF" | "LF" | "mixed" | undefined {
  const hasBare = /(?<!\r)\n/.test(text);
  if (text.includes("\r\n")) return hasBare ? "mixed" : "CRLF";
  return hasBare ? "LF" : undefined;
}

async function hunksOf(before: string[], after: string[]): Promise<string[]> {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  if (head === before.length && head === after.length) return [];
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const from = Math.max(0, head - CONTEXT);
  const middleOf = (lines: string[]) => lines.slice(from, lines.length - Math.max(0, tail - CONTEXT));
  const [old, fresh] = [middleOf(before), middleOf(after)];

  const { structuredPatch } = await import("diff");
  const maxEditLength = Math.min(MOST_EDITS, Math.ceil(MOST_STEPS / (old.length + fresh.length)));
  const found = structuredPatch("", "", old.join(""), fresh.join(""), "", "", { context: CONTEXT, maxEditLength });
  const signed = (sign: string, lines: string[]) => lines.map((line) => sign + line.replace(/\n$/, ""));
  // With too many edits to search for, all between the first change and the last counts as replaced.
  const hunks = found?.hunks ?? [
    {
      oldStart: head - from + 1,
      newStart: head - from + 1,
      oldLines: before.length - head - tail,
      newLines: after.length - head - tail,
      lines: signed("-", before.slice(head, before.length - tail)).concat(
        signed("+", after.slice(head, after.length - tail)),
      ),
    },
  ];
  const range = (start: number, length: number) => `${from + start - Number(length === 0)},${length}`;
  return hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) =>
    [`@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`].concat(lines),
  );
}
