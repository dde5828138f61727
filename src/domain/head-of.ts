/** The start of a text. It never ends between the halves of a surrogate pair. */
export const headOf = (text: string, most: number) => text.slice(0, most).replace(/[\ud800-\udbff]$/, "");
