import { ListChecks } from "lucide-react";
import type { Area } from "../app/area.ts";

export const area: Area = {
  nav: [{ label: "Actions", to: "/actions", icon: ListChecks, order: 20 }],
  pages: {
    "/actions": () => import("./actions-page.tsx"),
    "/actions/$actionId": () => import("./action-page.tsx"),
  },
};
