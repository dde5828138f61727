/** `order_id` as "Order id". */
export function humanize(name: string): string {
  const words = name.replace(/(?<=[a-z\d])_(?=[a-z\d])/g, " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const formatNumber = (value: number) => value.toLocaleString("en");

/** "1 call", "2 calls". */
export const plural = (count: number, noun: string) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

/** A span of time in its largest unit: "3 days". */
export function roughly(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? UNITS[3];
  return plural(Math.round(ms / size), unit);
}

export const formatTime = (at: string) =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
