import { ShieldCheck } from "lucide-react";
import type { Area } from "../app/area.ts";
import { READERS } from "../app/me.ts";

export const area: Area = {
  nav: [{ label: "Policy", to: "/policy", icon: ShieldCheck, order: 130, roles: READERS }],
  pages: { "/policy": () => import("./policy-page.tsx") },
};
