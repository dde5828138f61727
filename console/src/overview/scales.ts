/** The least round number that is as great, and whose half is round too. */
export function roundTop(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(most));
  return ([1, 2, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit;
}

export const countTop = (most: number) => Math.max(2, roundTop(most));

/** The same for seconds, in the largest unit that fits. */
export function durationTop(most: number): number {
  const unit = [86_400, 3600, 60].find((seconds) => most >= seconds) ?? 1;
  return roundTop(most / unit) * unit;
}

const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const HOUR = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit" });

/** The last 24 hours or some days, up to the end of this hour or day in the reader's time zone. */
export function periodOf(days: number, now: Date) {
  const end = new Date(now);
  if (days === 1) end.setMinutes(60, 0, 0);
  else end.setHours(24, 0, 0, 0);
  const since = new Date(end.getTime() - days * 86_400_000).toISOString();
  return { since, until: end.toISOString(), bucket_seconds: days === 1 ? 3600 : 86_400 };
}

/** A day goes by its middle, since a change of the clocks moves the earlier ones by an hour. */
export function bucketLabel({ since, until }: { since: string; until: string }): string {
  const [start, end] = [Date.parse(since), Date.parse(until)];
  return end - start > 3_600_000 ? DAY.format((start + end) / 2) : HOUR.format(start);
}
