import { ChevronRight } from "lucide-react";
import { type ComponentType, type ReactNode, useState } from "react";
import { TONES, type Tone } from "../ui/badge.tsx";
import { cx } from "../ui/cx.ts";
import { formatTime } from "../ui/format.ts";
import { between } from "./figures.ts";

interface Props {
  icon: ComponentType<{ className?: string }>;
  tone?: Tone;
  title: ReactNode;
  /** Shown before the duration, such as tokens and cost. */
  figures?: string[];
  time?: { at: string; ended_at?: string };
  /** Drawn only once the row is opened, which keeps a long run light. */
  more?(): ReactNode;
  children?: ReactNode;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** One step on the timeline's rail. */
export function Row({ icon: Icon, tone = "neutral", title, figures = [], time, more, children }: Props) {
  const [isOpen, setOpen] = useState(false);
  const took = time?.ended_at && time.ended_at !== time.at ? [between(time.at, time.ended_at)] : [];
  const heading = "flex min-h-6 min-w-0 flex-wrap items-center gap-x-2 text-left";
  return (
    <li className="group/row flex gap-2.5">
      <div className="flex flex-col items-center">
        <Icon className={cx("size-6 shrink-0 rounded-full p-[5px]", TONES[tone])} />
        <div className="w-px flex-1 bg-line [li:last-child>div>&]:hidden" />
      </div>
      <div className="min-w-0 flex-1 space-y-1 pb-3 [li:last-child>&]:pb-0">
        <div className="flex flex-wrap items-start justify-between gap-x-3">
          {more ? (
            <button type="button" aria-expanded={isOpen} className={heading} onClick={() => setOpen(!isOpen)}>
              {title}
              <ChevronRight className={cx("size-3.5 text-muted", isOpen && "rotate-90")} />
            </button>
          ) : (
            <div className={heading}>{title}</div>
          )}
          <p className="flex gap-3 text-xs/6 whitespace-nowrap text-muted tabular-nums">
            {[...figures, ...took].join(" · ")}
            {time && (
              <time dateTime={time.at} title={formatTime(time.at)} className="max-md:hidden">
                {CLOCK.format(new Date(time.at))}
              </time>
            )}
          </p>
        </div>
        {children}
        {isOpen && <div className="mt-2 space-y-3 rounded-lg border p-3">{more?.()}</div>}
      </div>
    </li>
  );
}
