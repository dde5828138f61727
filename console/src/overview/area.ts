import { ChartColumn } from "lucide-react";
import type { Area } from "../app/area.ts";
import { READERS } from "../app/me.ts";

export const area: Area = {
  nav: [{ label: "Overview", to: "/overview", icon: ChartColumn, order: 40, roles: READERS }],
  pages: { "/overview": () => import("./overview-page.tsx") },
};
