import { Wrench } from "lucide-react";
import type { Area } from "../app/area.ts";
import { READERS } from "../app/me.ts";

const toolPage = () => import("./tool-page.tsx");
const serverPage = () => import("./server-page.tsx");
const alsoAt = ["/mcp-servers", "/new/tool", "/new/mcp-server"];

export const area: Area = {
  nav: [{ label: "Tools", to: "/tools", icon: Wrench, order: 110, roles: READERS, alsoAt }],
  pages: {
    "/tools": () => import("./tools-page.tsx"),
    "/tools/$name": toolPage,
    "/new/tool": toolPage,
    "/mcp-servers/$name": serverPage,
    "/new/mcp-server": serverPage,
  },
};
