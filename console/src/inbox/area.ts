import { Inbox } from "lucide-react";
import type { Area } from "../app/area.ts";
import { WaitingCount } from "./waiting-count.tsx";

export const area: Area = {
  nav: [{ label: "Inbox", to: "/", icon: Inbox, order: 0, alsoAt: ["/approvals", "/grants"], extra: WaitingCount }],
  pages: {
    "/": () => import("./inbox-page.tsx"),
    "/approvals/$approvalId": () => import("./approval-page.tsx"),
    "/grants": () => import("./grants-page.tsx"),
  },
};
