// For lists that are filtered by date. These stay out of format.ts, which is part of the first load.

export const formatShortTime = (at: string) =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Midnight in the reader's own time zone. What is not a date goes to the server, which says so. */
export function midnight(day: string | undefined, daysLater = 0): string | undefined {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return Number.isNaN(time.getTime()) ? day : time.toISOString();
}
