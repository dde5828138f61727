// An open model writes its reasoning before its answer, between tags, and many servers leave it there.

const TAGS = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"],
  ["[THINK]", "[/THINK]"],
] as const;
// Some chat templates end the prompt with the opening tag, so that the model writes only the closing one.
const LONE_END = /(?:^|\n)<\/think>\n\n/;

const tagsOf = (text: string) => TAGS.find(([open]) => text.startsWith(open));

/** Where the answer begins in a reply's text. Reasoning that is never closed leaves no answer. */
export function answerStart(text: string): number {
  const tags = tagsOf(text.trimStart());
  const lone = tags ? null : LONE_END.exec(text);
  if (!tags && (!lone || text.lastIndexOf("<think>", lone.index) >= 0)) return 0;
  const [at, end] = lone ? [lone.index, lone[0]] : [text.indexOf(tags?.[1] ?? ""), tags?.[1] ?? ""];
  return at < 0 ? text.length : text.length - text.slice(at + end.length).trimStart().length;
}

/** Takes a reply's text as it comes, and gives the part of each piece that is answer. */
export function answerFilter(): (piece: string) => string {
  let state: "start" | "reasoning" | "gap" | "answer" = "start";
  let held = "";
  let close = "";
  return (piece) => {
    held += piece;
    if (state === "start") {
      const begun = held.trimStart();
      close = tagsOf(begun)?.[1] ?? "";
      if (close) state = "reasoning";
      else if (held.length > LONGEST_HELD || !TAGS.some(([open]) => open.startsWith(begun))) state = "answer";
    }
    if (state === "reasoning") {
      const at = held.indexOf(close);
      held = held.slice(at < 0 ? -close.length : at + close.length);
      if (at >= 0) state = "gap";
    }
    if (state === "gap") {
      held = held.trimStart();
      if (held) state = "answer";
    }
    if (state !== "answer") return "";
    const answer = held;
    held = "";
    return answer;
  };
}

const LONGEST_HELD = 256;
