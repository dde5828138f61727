import type { ComponentType } from "react";
import type { Role } from "./api.ts";

export interface NavItem {
  label: string;
  to: string;
  icon: ComponentType<{ className?: string }>;
  /** The place in the sidebar. Each hundred is a group. */
  order: number;
  /** Default: every role. */
  roles?: readonly Role[];
  /** Other paths under which this item is the current one. */
  alsoAt?: string[];
  /** Shown after the label, such as a count. */
  extra?: ComponentType;
}

/** What `console/src/AREA/area.ts` exports as `area`. It is loaded with the shell, so it imports pages lazily. */
export interface Area {
  nav?: NavItem[];
  /** By path, such as `/runs/$runId`. A page is its module's default export. */
  pages: Record<string, () => Promise<{ default: () => React.ReactNode }>>;
}

export const areas = Object.values(
  import.meta.glob<Area>(["../*/area.ts", "!../app/*"], { eager: true, import: "area" }),
);
