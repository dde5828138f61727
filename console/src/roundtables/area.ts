import { Users } from "lucide-react";
import type { Area } from "../app/area.ts";

export const area: Area = {
  nav: [{ label: "Roundtables", to: "/roundtables", icon: Users, order: 125 }],
  pages: {
    "/roundtables": () => import("./list-page.tsx"),
    "/roundtables/$tableId": () => import("./table-page.tsx"),
    "/runs/$runId/rounds": () => import("./rounds-page.tsx"),
  },
};
