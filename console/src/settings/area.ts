import { Settings } from "lucide-react";
import type { Area } from "../app/area.ts";

const providerPage = () => import("./provider-page.tsx");

export const area: Area = {
  nav: [{ label: "Settings", to: "/settings", icon: Settings, order: 200, alsoAt: ["/new/provider"] }],
  pages: {
    "/settings": () => import("./account-page.tsx"),
    "/settings/members": () => import("./members-page.tsx"),
    "/settings/keys": () => import("./keys-page.tsx"),
    "/settings/secrets": () => import("./secrets-page.tsx"),
    "/settings/sign-ins": () => import("./sign-ins-page.tsx"),
    "/settings/providers": () => import("./providers-page.tsx"),
    "/settings/providers/$name": providerPage,
    "/new/provider": providerPage,
    "/settings/channels": () => import("./channels-page.tsx"),
    "/settings/budget": () => import("./budget-page.tsx"),
    "/settings/hold": () => import("./hold-page.tsx"),
    "/settings/plugins": () => import("./plugins-page.tsx"),
    "/settings/audit": () => import("./audit-page.tsx"),
  },
};
