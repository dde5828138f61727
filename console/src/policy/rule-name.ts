/** A rule's id in words, if it has none of its own. */
export function ruleName(id: string): string {
  if (id.startsWith("write_policy:")) return "the default for writes";
  const [, stored, index] = /^(stored:)?rules\[(\d+)\]$/.exec(id) ?? [];
  return index ? `rule ${Number(index) + 1}${stored ? "" : " of the config file"}` : id;
}
