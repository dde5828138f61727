import { type ReactNode, useEffect } from "react";
import icon from "../icon.svg";
import { cx } from "./cx.ts";

const WIDTHS = { narrow: "max-w-3xl", normal: "max-w-6xl", full: "" };

interface Props {
  title: string;
  /** Above the title, such as a link back to the list. */
  above?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  width?: keyof typeof WIDTHS;
  children: ReactNode;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Onceover`;
  }, [title]);
}

/** A column that fills the window's height, with the page's heading on top. */
export function Page({ title, above, description, actions, width = "normal", children }: Props) {
  useTitle(title);
  return (
    <div className={cx("mx-auto flex w-full flex-1 flex-col gap-4 p-4 md:px-8 md:py-6", WIDTHS[width])}>
      <div className="flex flex-wrap items-center justify-between gap-x-4 gap-y-2">
        <div className="min-w-0 space-y-0.5">
          {above && <div className="text-xs text-muted">{above}</div>}
          <h1 className="text-xl font-semibold tracking-tight wrap-anywhere">{title}</h1>
          {description && <div className="text-muted">{description}</div>}
        </div>
        {actions && <div className="flex flex-wrap items-center gap-2">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Logo() {
  return (
    <span className="flex items-center gap-2 text-base font-semibold tracking-tight">
      <img src={icon} alt="" className="size-6" />
      Onceover
    </span>
  );
}
