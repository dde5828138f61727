import { MessagesSquare } from "lucide-react";
import type { Area } from "../app/area.ts";
import { STARTERS } from "../app/me.ts";

export const area: Area = {
  nav: [{ label: "Playground", to: "/playground", icon: MessagesSquare, order: 30, roles: STARTERS }],
  pages: { "/playground": () => import("./playground-page.tsx") },
};
