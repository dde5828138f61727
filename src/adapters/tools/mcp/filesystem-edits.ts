// Foresees what the filesystem server's `edit_file` makes of a text. Its own dry run is a call of a write tool, which
// nothing may make before it is approved. test/evidence/filesystem.test.ts compares this with the real server.

export interface Edit {
  oldText: string;
  newText: string;
}

const withLineFeeds = (text: string) => text.replaceAll("\r\n", "\n");
const indentOf = (line = "") => line.slice(0, line.length - line.trimStart().length);

/** Gives the new text, or the index of the first edit that does not match. The server also turns CRLF into LF. */
export function afterEdits(original: string, edits: readonly Edit[]): string | number {
  let text = withLineFeeds(original);
  for (const [index, edit] of edits.entries()) {
    const [wanted, fresh] = [withLineFeeds(edit.oldText), withLineFeeds(edit.newText)];
    const at = text.indexOf(wanted);
    const next = at < 0 ? loosely(text, wanted, fresh) : text.slice(0, at) + fresh + text.slice(at + wanted.length);
    if (next === undefined) return index;
    text = next;
  }
  return text;
}

/** With no exact match, whole lines match whatever space is around them, and the new ones take the file's indent. */
function loosely(text: string, wanted: string, fresh: string): string | undefined {
  const [lines, oldLines] = [text.split("\n"), wanted.split("\n")];
  const bare = (some: string[]) => `\n${some.map((line) => line.trim()).join("\n")}\n`;
  const all = bare(lines);
  const at = all.indexOf(bare(oldLines));
  if (at < 0) return undefined;
  const first = all.slice(0, at).split("\n").length - 1;
  const indent = indentOf(lines[first]);
  const placed = fresh.split("\n").map((line, index) => {
    const [was, is] = [indentOf(oldLines[index]).length, indentOf(line).length];
    if (index === 0) return indent + line.trimStart();
    return was > 0 && is > 0 ? indent + " ".repeat(Math.max(0, is - was)) + line.trimStart() : line;
  });
  return [...lines.slice(0, first), ...placed, ...lines.slice(first + oldLines.length)].join("\n");
}
