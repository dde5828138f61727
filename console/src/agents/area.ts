import { Bot } from "lucide-react";
import type { Area } from "../app/area.ts";
import { READERS } from "../app/me.ts";

const agentPage = () => import("./agent-page.tsx");

export const area: Area = {
  nav: [{ label: "Agents", to: "/agents", icon: Bot, order: 100, roles: READERS, alsoAt: ["/new/agent"] }],
  pages: { "/agents": () => import("./agents-page.tsx"), "/agents/$name": agentPage, "/new/agent": agentPage },
};
