import { useQuery } from "@tanstack/react-query";
import { Link, Outlet } from "@tanstack/react-router";
import { Menu, WifiOff } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Logo } from "../ui/page.tsx";
import { ErrorState, Loading } from "../ui/states.tsx";
import { api } from "./api.ts";
import { HoldBanner } from "./hold-banner.tsx";
import { connection, useLiveFeed } from "./live.ts";
import { MeContext } from "./me.ts";
import { Navigation } from "./navigation.tsx";
import { invite, offered, session } from "./session.ts";

const SignedOut = lazy(() => import("../accounts/signed-out.tsx"));
const SwitchDialog = lazy(() => import("./switch-dialog.tsx"));

/** Signing in happens at the address that was asked for, so a link leads where it should afterwards. */
export function Root() {
  const current = session.useValue();
  const isInvited = invite.useValue() !== null;
  if (current === undefined) return <Loading />;
  return <Suspense>{current && !isInvited ? <SignedIn key={current} /> : <SignedOut />}</Suspense>;
}

function SignedIn() {
  const me = useQuery({ queryKey: ["me"], queryFn: () => api.auth.me() });
  useLiveFeed();
  if (!me.data) {
    return (
      <main className="mx-auto max-w-lg p-6">
        {me.error ? <ErrorState error={me.error} onRetry={me.refetch} /> : <Loading />}
      </main>
    );
  }
  return (
    <MeContext value={me.data}>
      <Shell />
    </MeContext>
  );
}

function Shell() {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const offer = offered.useValue();
  const isDropped = connection.useValue() === "dropped";
  return (
    <div className="flex min-h-dvh flex-col md:pl-56">
      <a href="#main" className="card fixed top-2 left-2 z-50 px-3 py-2 not-focus:sr-only">
        Skip to the page
      </a>
      <aside className="fixed inset-y-0 left-0 hidden w-56 flex-col gap-4 overflow-y-auto border-r p-3 md:flex">
        <Link to="/" className="px-2 pt-2">
          <Logo />
        </Link>
        <Navigation />
      </aside>
      <header className="flex h-12 shrink-0 items-center justify-between border-b bg-surface pr-2 pl-4 md:hidden">
        <Link to="/">
          <Logo />
        </Link>
        <Button variant="ghost" icon={Menu} aria-label="Menu" onClick={() => setMenuOpen(true)} />
      </header>
      {isMenuOpen && (
        <Dialog title="Menu" onClose={() => setMenuOpen(false)}>
          <Navigation onGo={() => setMenuOpen(false)} />
        </Dialog>
      )}
      <Suspense>{offer && <SwitchDialog token={offer} />}</Suspense>
      <div role="status" className="sticky top-0 z-30">
        {isDropped && (
          <p className="flex items-center justify-center gap-2 border-b bg-warn-soft px-4 py-2 text-warn">
            <WifiOff className="size-4 shrink-0" />
            Connection lost, so this page may be out of date. Reconnecting…
          </p>
        )}
      </div>
      <HoldBanner />
      <main id="main" tabIndex={-1} className="flex min-w-0 flex-1 flex-col outline-none">
        <Outlet />
      </main>
    </div>
  );
}
