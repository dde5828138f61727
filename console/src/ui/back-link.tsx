import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

/** For a page's `above`. */
export function BackLink({ to, children }: { to: string; children: ReactNode }) {
  return (
    <Link to={to} className="hover:text-ink">
      {children}
    </Link>
  );
}
