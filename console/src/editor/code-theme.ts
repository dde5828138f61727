import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colour = (name: string) => `var(--color-${name})`;

export const codeTheme = [
  EditorView.theme({
    "&": { height: "100%", maxHeight: "inherit", minHeight: "inherit", color: colour("ink") },
    "&.cm-focused": { outline: `2px solid ${colour("accent")}`, outlineOffset: "-2px" },
    ".cm-scroller": { fontFamily: "var(--font-mono)", lineHeight: "1.6", flexGrow: "1" },
    ".cm-content": { caretColor: colour("ink"), padding: "8px 0" },
    ".cm-gutters": { background: "none", color: colour("muted"), border: "none", paddingLeft: "6px" },
    ".cm-specialChar": { color: colour("warn") },
    ".cm-tooltip": { background: colour("surface"), border: `1px solid ${colour("line-strong")}`, maxWidth: "22rem" },
    ".cm-diagnostic": { fontFamily: "var(--font-sans)" },
    // The usual wavy line is a data: image, which the content security policy refuses.
    ".cm-lintRange-error": {
      backgroundImage: "none",
      backgroundColor: colour("bad-soft"),
      textDecoration: `underline wavy ${colour("bad")}`,
    },
    "&.cm-merge-b .cm-changedLine": { background: colour("good-soft") },
    ".cm-deletedChunk": { background: colour("bad-soft") },
    "&.cm-merge-b .cm-changedText, &.cm-merge-b .cm-deletedChunk .cm-deletedText": {
      background: "none",
      fontWeight: "700",
    },
    ".cm-deletedLine del": { textDecoration: "line-through" },
    "& .cm-collapsedLines:before, & .cm-collapsedLines:after": { display: "none" },
    "& .cm-collapsedLines": { background: colour("sunken"), color: colour("muted") },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: colour("accent") },
      { tag: tags.string, color: colour("good") },
      { tag: [tags.number, tags.bool, tags.null], color: colour("warn") },
      { tag: [tags.comment, tags.punctuation], color: colour("muted") },
    ]),
  ),
];
