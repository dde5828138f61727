export const code = (text) => `\`${text}\``;
export const codes = (texts, between = ", ") => texts.map(code).join(between);

const CODE_LIKE =
  /`[^`]*`|\{.*\}|\w*\((?:args|name)[^)]*\)|(?<![\w-])--[\w-]*|[^\s(,]*(?:[_*~]|:\/\/|\w:\w|\[N)[^\s,)]*/g;

/** Descriptions are plain text, since forms and --help show them too. This marks the names in them as code. */
export function prose(text) {
  return text.replaceAll(CODE_LIKE, (found) =>
    found.replace(/^([^`]*?)([.;:]?)$/, (_, name, stop) => code(name) + stop),
  );
}

/** A column that is empty in every row is left out. */
export function table(headings, rows) {
  const isUsed = (_cell, column) => rows.some((row) => row[column]);
  const line = (cells) => `| ${cells.map((cell) => (cell ?? "").replaceAll("|", "\\|")).join(" | ")} |`;
  const [head, ...body] = [headings, ...rows].map((cells) => line(cells.filter(isUsed)).replaceAll("|  ", "| "));
  return [head, `|${"---|".repeat(headings.filter(isUsed).length)}`, ...body].join("\n");
}
