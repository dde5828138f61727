import { isUtf8 } from "node:buffer";
import { Readable } from "node:stream";

const BY_BYTE_ORDER_MARK: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

const decoderFor = (start: Uint8Array) => new TextDecoder(BY_BYTE_ORDER_MARK[start.subarray(0, 2).join()]);

/** The one way from a saved file to text. It reads UTF-8, and PowerShell's UTF-16. */
export const decodeText = (bytes: Uint8Array): string => decoderFor(bytes).decode(bytes);

/** The same, for a file of which no character may be lost. */
export function decodeWholeText(bytes: Uint8Array, refuse: (cause: string, line: number) => Error): string {
  const text = decodeText(bytes);
  const lost = text.indexOf("\ufffd");
  if (lost < 0 || isUtf8(bytes)) return text;
  throw refuse("is not UTF-8 text. Save it with the UTF-8 encoding.", text.slice(0, lost).split("\n").length);
}

/** The same as `decodeText`, for a file of any size. */
export function decodeStream(chunks: AsyncIterable<Uint8Array>): Readable {
  async function* texts() {
    let decoder: ReturnType<typeof decoderFor> | undefined;
    for await (const bytes of chunks) {
      decoder ??= decoderFor(bytes);
      yield decoder.decode(bytes, { stream: true });
    }
  }
  return Readable.from(texts());
}
