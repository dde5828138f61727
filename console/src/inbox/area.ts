import { Inbox } from "lucide-react";
import type { Area } from "../app/area.ts";

export const area: Area = {
  nav: [{ label: "Inbox", to: "/", icon: Inbox, order: 0, alsoAt: ["/approvals"] }],
  pages: { "/": () => import("./inbox-page.tsx") },
};
