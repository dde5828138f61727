import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { ROLES } from "../../../src/core/model/roles.ts";
import type { Role } from "../app/api.ts";
import { ADMINS, READERS, useMe } from "../app/me.ts";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";

const TABS = {
  Account: ["/settings", ROLES],
  Members: ["/settings/members", READERS],
  "API keys": ["/settings/keys", ROLES],
  Secrets: ["/settings/secrets", ROLES],
  "Sign-ins": ["/settings/sign-ins", ROLES],
  Providers: ["/settings/providers", READERS],
  Channels: ["/settings/channels", READERS],
  Budget: ["/settings/budget", READERS],
  Hold: ["/settings/hold", ADMINS],
  Plugins: ["/settings/plugins", READERS],
  "Audit log": ["/settings/audit", ADMINS],
} as const;

export function SettingsPage({ tab, children }: { tab: keyof typeof TABS; children: ReactNode }) {
  const { role } = useMe().user;
  const isOpenTo = (roles: readonly Role[]) => roles.includes(role);
  return (
    <Page title={tab} above="Settings">
      <nav aria-label="Settings" className="flex flex-wrap gap-x-5 border-b">
        {Object.entries(TABS).map(
          ([label, [to, roles]]) =>
            isOpenTo(roles) && (
              <Link
                key={to}
                to={to}
                activeOptions={{ exact: true, includeSearch: false }}
                className="-mb-px border-b-2 border-transparent py-2 font-medium text-muted hover:text-ink aria-[current]:border-primary aria-[current]:text-ink"
              >
                {label}
              </Link>
            ),
        )}
      </nav>
      <div className="flex flex-col gap-6">
        {isOpenTo(TABS[tab][1]) ? children : <Empty title={`The role ${role} cannot see this page`} />}
      </div>
    </Page>
  );
}
