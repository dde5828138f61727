import { Workflow } from "lucide-react";
import type { Area } from "../app/area.ts";
import { READERS } from "../app/me.ts";

export const area: Area = {
  nav: [{ label: "Workflows", to: "/workflows", icon: Workflow, order: 120, roles: READERS }],
  pages: {
    "/workflows": () => import("./list-page.tsx"),
    "/workflows/$workflowId": () => import("./workflow-page.tsx"),
  },
};
