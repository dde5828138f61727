import { Link, useLocation } from "@tanstack/react-router";
import { LogOut, Monitor, Moon, Sun } from "lucide-react";
import { Button } from "../ui/button.tsx";
import { cx } from "../ui/cx.ts";
import { serverUrl } from "./api.ts";
import { areas, type NavItem } from "./area.ts";
import { useMe } from "./me.ts";
import { signOut } from "./session.ts";
import { theme } from "./theme.ts";

const THEMES = { light: Sun, dark: Moon, system: Monitor };

const groupOf = (item: NavItem | undefined) => Math.floor((item?.order ?? 0) / 100);

export function Navigation({ onGo }: { onGo?: () => void }) {
  const { user, workspace } = useMe();
  const { pathname } = useLocation();
  const chosen = theme.useValue();
  const items = areas
    .flatMap(({ nav = [] }) => nav)
    .filter(({ roles }) => roles?.includes(user.role) ?? true)
    .sort((one, other) => one.order - other.order);
  const isAt = (path: string) => pathname === path || pathname.startsWith(`${path}/`);
  return (
    <div className="flex flex-1 flex-col justify-between gap-6">
      <nav aria-label="Main" className="flex flex-col gap-0.5">
        {items.map((item, index) => (
          <Link
            key={item.to}
            to={item.to}
            onClick={onGo}
            className={cx(
              "flex h-10 items-center gap-2.5 rounded-md px-2 font-medium md:h-8",
              [item.to, ...(item.alsoAt ?? [])].some(isAt)
                ? "bg-line/70 text-ink"
                : "text-muted hover:bg-sunken hover:text-ink",
              groupOf(item) !== groupOf(items[index - 1]) && "mt-4",
            )}
          >
            <item.icon className="size-4" />
            <span className="flex-1">{item.label}</span>
            {item.extra && <item.extra />}
          </Link>
        ))}
      </nav>
      <div className="space-y-2">
        <div className="flex items-center justify-between pl-2">
          <a href={`${serverUrl}/docs`} className="text-xs text-muted hover:text-ink">
            API reference
          </a>
          <div className="flex">
            {Object.entries(THEMES).map(([name, icon]) => (
              <Button
                key={name}
                variant="ghost"
                size="small"
                icon={icon}
                aria-label={`Use the ${name} theme`}
                aria-pressed={chosen === name}
                onClick={() => theme.set(name)}
              />
            ))}
          </div>
        </div>
        <div className="flex items-center justify-between gap-1 border-t pt-3 pl-2">
          <div className="min-w-0">
            <p className="truncate font-medium">{user.email ?? "Owner"}</p>
            <p className="truncate text-xs text-muted">
              <span className="capitalize">{user.role}</span> · {workspace.name}
            </p>
          </div>
          <Button variant="ghost" size="small" icon={LogOut} aria-label="Sign out" onClick={signOut} />
        </div>
      </div>
    </div>
  );
}
