const BYTES_PER_VALUE = 16;

/** Roughly the memory that JSON data holds on to. It costs a step for each value, however long its texts are. */
export function weightOf(value: unknown): number {
  if (typeof value === "string") return BYTES_PER_VALUE + value.length;
  let weight = BYTES_PER_VALUE;
  if (typeof value !== "object" || value === null) return weight;
  for (const [key, part] of Object.entries(value)) weight += key.length + weightOf(part);
  return weight;
}
