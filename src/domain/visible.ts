import { stringifyJson } from "./json.js";

/** What a terminal would obey, or a screen not show: controls, direction marks, fillers, tags and broken pairs. */
export const HIDDEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

// An emoji's own selector and joiner are part of a picture that is seen.
const HARMLESS =
  /[\n\t]|(?<=\p{Extended_Pictographic})\ufe0f|(?<=\p{Extended_Pictographic}(?:\ufe0f|\p{Emoji_Modifier})?)\u200d(?=\p{Extended_Pictographic})/u;
export const HIDDEN_IN_PROSE = new RegExp(`(?!${HARMLESS.source})${HIDDEN.source}`, "gu");

function escapeUnits(character: string): string {
  const units = character.split("").map((unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
  return units.map((hex) => `\\u${hex}`).join("");
}

/** Prose, with its line breaks. */
export const visible = (text: string) => text.replaceAll("\r\n", "\n").replace(HIDDEN_IN_PROSE, escapeUnits);

/** A name or a phrase, which must not start a line of its own. */
export const visibleLine = (text: string) => visible(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");

/** One line that still parses to the same value. */
export const visibleJson = (value: unknown) => stringifyJson(value).replace(HIDDEN, escapeUnits);
