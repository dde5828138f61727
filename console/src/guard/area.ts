import type { Area } from "../app/area.ts";

export const area: Area = { pages: { "/apps/$app": () => import("./session-page.tsx") } };
