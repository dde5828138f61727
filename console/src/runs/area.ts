import { Activity } from "lucide-react";
import type { Area } from "../app/area.ts";

export const area: Area = {
  nav: [{ label: "Runs", to: "/runs", icon: Activity, order: 10 }],
  pages: { "/runs": () => import("./runs-page.tsx"), "/runs/$runId": () => import("./run-page.tsx") },
};
