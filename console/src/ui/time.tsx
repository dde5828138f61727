import { createStore } from "../app/store.ts";
import { formatTime, roughly } from "./format.ts";

const ticks = createStore(0);
setInterval(() => ticks.set(ticks.get() + 1), 10_000);

/** The time, in a component that is drawn again every ten seconds. */
export function useNow(): number {
  ticks.useValue();
  return Date.now();
}

/** "5 minutes ago" or "in 3 days", with the exact time on hover. */
export function RelativeTime({ at }: { at: string }) {
  const ms = useNow() - Date.parse(at);
  return (
    <time dateTime={at} title={formatTime(at)} className="whitespace-nowrap">
      {ms < -5000 ? `in ${roughly(-ms)}` : ms < 60_000 ? "just now" : `${roughly(ms)} ago`}
    </time>
  );
}
