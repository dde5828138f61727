/** `encodeURIComponent` alone throws on a lone surrogate, which the trip through bytes replaces. */
export const percentEncode = (text: string) => encodeURIComponent(Buffer.from(text).toString());
