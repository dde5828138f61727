// `commands`, which reads a line of a POSIX shell as lists of words. It knows quotes, comments and separators, and
// refuses all that would make the words depend on more than the text. The libraries that split words are lenient
// instead: they take a line break for a space, and a backtick for a letter.

import { quote } from "../problems.js";

const PIECE = new RegExp(
  [
    /(?<joined>\\\n)/,
    /(?<space>[ \t]+)/,
    /(?<redirection>&>|[<>])/,
    /(?<separator>&&|\|\||\|&|[;&|\n])/,
    /'(?<single>[^']*)'/,
    /"(?<double>[^"\\]*(?:\\.[^"\\]*)*)"/,
    /\\(?<escaped>.)/,
    /(?<bare>[^ \t\n;&|<>'"\\]+)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "suy",
);

/** Where a command would start, these begin or end a compound one. */
const KEYWORDS = new Set(
  "! { } [[ case coproc do done elif else esac fi for function if select then time until while".split(" "),
);

const refusal = (what: string) => new Error(`commands() cannot vouch for a line with ${what}`);

export function commands(line: string): string[][] {
  if (line.includes("\0")) throw refusal("a NUL");
  const found: string[][] = [];
  let words: string[] = [];
  let word: string | undefined;
  /** The word's characters that no quote protects. */
  let unquoted = "";
  let needsCommand = false;

  function endWord(): void {
    if (word === undefined) return;
    if (words.length === 0 && KEYWORDS.has(unquoted)) throw refusal(`the keyword ${quote(word)}`);
    // Its command would not be the first word, and so would get past a rule that looks for it.
    if (words.length === 0 && /^[A-Za-z_]\w*(\+?=|\[)/.test(unquoted)) throw refusal("a variable that it sets");
    const braced = unquoted.slice(unquoted.indexOf("{") + 1, unquoted.lastIndexOf("}") + 1);
    if (unquoted.includes("{") && /,|\.\./.test(braced)) throw refusal("braces that expand");
    words.push(word);
    [word, unquoted] = [undefined, ""];
  }

  function endCommand(separator: string): void {
    endWord();
    if (words.length === 0 && separator === "\n") return;
    if (words.length === 0) throw refusal(`no command before ${quote(separator)}`);
    found.push(words);
    words = [];
    needsCommand = separator === "&&" || separator.startsWith("|");
  }

  for (let at = 0; at < line.length; ) {
    if (word === undefined && line[at] === "#") {
      const end = line.indexOf("\n", at);
      at = end < 0 ? line.length : end;
      continue;
    }
    PIECE.lastIndex = at;
    const piece = PIECE.exec(line)?.groups;
    if (!piece) throw refusal("a quote or an escape that is not finished");
    at = PIECE.lastIndex;
    if (piece.redirection) throw refusal("a redirection");
    if (piece.space) endWord();
    else if (piece.separator) endCommand(piece.separator);
    else if (!piece.joined) {
      word = (word ?? "") + textOf(piece);
      unquoted += piece.bare ?? "";
    }
  }
  endCommand("\n");
  if (needsCommand) throw refusal("no command at its end");
  return found;
}

function textOf({ single, double, escaped, bare = "" }: Record<string, string | undefined>): string {
  if (double !== undefined) {
    return double.replaceAll(/\\([$`"\\\n])|`|\$(?=[^ \t])/g, (_all, character?: string) => {
      if (character === undefined) throw refusal("a substitution");
      return character === "\n" ? "" : character;
    });
  }
  if (/[$`]/.test(bare)) throw refusal("a substitution");
  if (/[()]/.test(bare)) throw refusal("a subshell");
  return single ?? escaped ?? bare;
}
