import { Inbox, ListChecks } from "lucide-react";
import type { Area } from "../app/area.ts";
import { WaitingCount } from "./waiting-count.tsx";

export const area: Area = {
  nav: [
    { label: "Inbox", to: "/", icon: Inbox, order: 0, alsoAt: ["/approvals", "/bulk", "/grants"], extra: WaitingCount },
    { label: "Actions", to: "/actions", icon: ListChecks, order: 20 },
  ],
  pages: {
    "/": () => import("./inbox-page.tsx"),
    "/approvals/$approvalId": () => import("./approval-page.tsx"),
    "/bulk": () => import("./bulk-page.tsx"),
    "/grants": () => import("./grants-page.tsx"),
    "/actions": () => import("./actions-page.tsx"),
    "/actions/$actionId": () => import("./action-page.tsx"),
  },
};
