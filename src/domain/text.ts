import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** The one way from a saved file to text: the web's standard decoding, which reads UTF-8 and PowerShell's UTF-16. */
export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes);

/** The same, for a file of which no character may be lost. */
export function decodeWholeText(bytes: Uint8Array, refuse: (cause: string, line: number) => Error): string {
  const text = decodeText(bytes);
  const lost = text.indexOf("\ufffd");
  if (lost < 0 || isUtf8(bytes)) return text;
  throw refuse("is not UTF-8 text. Save it with the UTF-8 encoding.", text.slice(0, lost).split("\n").length);
}
