import type { ReactNode } from "react";

/** The classes of a `<ul>` whose rows share one card. */
export const LIST = "card divide-y overflow-hidden";

/** In place of a short list that is empty. */
export const None = ({ children }: { children: ReactNode }) => <p className="card px-4 py-3 text-muted">{children}</p>;

/** A row of a list: a name, a line below it, and badges or buttons at the end. */
export function Row({ title, note, children }: { title: ReactNode; note?: ReactNode; children?: ReactNode }) {
  return (
    <li className="flex flex-wrap items-center gap-x-3 gap-y-1 py-2.5 pr-3 pl-4">
      <div className="min-w-0 flex-[1_1_10rem] wrap-anywhere">
        <p className="font-medium">{title}</p>
        {note && <p className="text-xs text-muted">{note}</p>}
      </div>
      <div className="flex flex-wrap items-center gap-1.5">{children}</div>
    </li>
  );
}
