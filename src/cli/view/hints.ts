import { visibleLine } from "./visible.js";

/** Words a command for a person to type next. */
export type Hint = (words: string) => string;

const shellWord = (text: string) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** The hinted commands repeat the flags that said where to work, and never the key. */
export function hintsFor(
  { url, data, config }: { url?: string; data?: string; config?: string },
  name = process.env.npm_command ? "npx onceover" : "onceover",
): Hint {
  const flags = Object.entries({ url, data, config }).map(([flag, value]) =>
    value === undefined ? "" : ` --${flag} ${visibleLine(shellWord(value))}`,
  );
  return (words) => `${name} ${words}${flags.join("")}`;
}
