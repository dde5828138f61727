import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { OidcRefusal } from "../../../src/features/accounts/contract.ts";
import { api, type Reply } from "../app/api.ts";
import { useAuthOptions } from "../app/me.ts";
import { invite, refusal, signIn, signInWithOidc } from "../app/session.ts";
import { Button } from "../ui/button.tsx";
import { Field, Input } from "../ui/field.tsx";
import { Logo, useTitle } from "../ui/page.tsx";
import { problemsOf } from "../ui/problems.ts";
import { ErrorState, Loaded, Notice } from "../ui/states.tsx";

const PURPOSES = {
  setup: "You will be this server's first owner.",
  invite: "Use the email that was invited. If it already has an account here, give that account's password.",
  open: "You get a workspace of your own. To join a team's, ask them for an invite.",
};

const REFUSALS: Record<OidcRefusal | "link", string> = {
  expired: "That sign-in took too long, or began in another browser. Try again.",
  denied: "The sign-in was cancelled, or your provider refused it.",
  provider: "The sign-in could not be completed. Try again, or ask whoever runs this server to look at its log.",
  no_role: "None of your groups has access to this server. Ask an admin to add you to one.",
  no_invite: "You are not a member yet. Ask an admin for an invite link, and open it.",
  bad_invite: "This link has been used, has expired, or is for another email. Ask for a new one.",
  email_taken: "Your email belongs to another member here. Ask an admin to remove that member first.",
  link: "That link did not sign you in. Its key or session may have ended.",
};

/** Signs in, or makes an account: by a setup or invite link, or with neither where sign-up is open. */
export default function SignedOut() {
  return (
    <main className="mx-auto flex min-h-dvh max-w-sm flex-col justify-center gap-6 p-4">
      <Logo />
      <Loaded query={useAuthOptions()}>{(options) => <Entrance {...options} />}</Loaded>
    </main>
  );
}

function Entrance({ signup, passwords, oidc, is_set_up }: Reply<typeof api.auth.options>) {
  const token = invite.useValue();
  const refused = refusal.useValue();
  const [wantsAccount, setWantsAccount] = useState(false);
  const isSetup = token?.startsWith("oo_setup_");
  const isSpent = isSetup && is_set_up;
  const way = token ? (isSetup ? "setup" : "invite") : wantsAccount && "open";
  const title = isSpent ? "This setup link has been used" : way ? "Make your account" : "Sign in";
  useTitle(title);
  const enter = useMutation({
    async mutationFn(form: FormData) {
      const account = { email: String(form.get("email")), password: String(form.get("password")) };
      const entering = way ? api.auth.register({ ...account, invite: token ?? undefined }) : api.auth.login(account);
      await signIn((await entering).access_token);
      invite.set(null);
    },
  });
  const leave = useMutation({ mutationFn: signInWithOidc });
  function switchForm(): void {
    enter.reset();
    refusal.set(null);
    invite.set(null);
    setWantsAccount(!way);
  }
  if (isSpent) {
    return (
      <div className="card space-y-4 p-6">
        <h1 className="text-lg font-semibold">{title}</h1>
        <p className="text-muted">This server has its owner. Sign in, or ask them for an invite.</p>
        <Button variant="primary" className="w-full" onClick={switchForm}>
          Go on
        </Button>
      </div>
    );
  }
  const problems = problemsOf(enter.error);
  const hasOidc = oidc && way !== "open";
  return (
    <>
      <div className="card space-y-4 p-6">
        <div className="space-y-1">
          <h1 className="text-lg font-semibold">{title}</h1>
          {way && (passwords || isSetup) && <p className="text-muted">{PURPOSES[way]}</p>}
        </div>
        {refused && Object.hasOwn(REFUSALS, refused) && (
          <div role="alert">
            <Notice tone="warn">{REFUSALS[refused as OidcRefusal]}</Notice>
          </div>
        )}
        {hasOidc && (
          <>
            <Button variant="primary" busy={leave.isPending} className="w-full" onClick={() => leave.mutate()}>
              Continue with single sign-on
            </Button>
            <ErrorState error={leave.error} />
          </>
        )}
        {passwords && (
          <form
            className={hasOidc ? "space-y-4 border-t pt-4" : "space-y-4"}
            onSubmit={(event) => {
              event.preventDefault();
              enter.mutate(new FormData(event.currentTarget));
            }}
          >
            <Field label="Email" error={problems.email}>
              <Input name="email" type="email" autoComplete="username" required />
            </Field>
            <Field label="Password" error={problems.password} hint={way && "8 characters or more."}>
              <Input
                name="password"
                type="password"
                autoComplete={way ? "new-password" : "current-password"}
                required
              />
            </Field>
            {!problems.email && !problems.password && <ErrorState error={enter.error} />}
            <Button type="submit" variant={hasOidc ? undefined : "primary"} busy={enter.isPending} className="w-full">
              {way ? "Make account" : "Sign in"}
            </Button>
          </form>
        )}
      </div>
      <div className="space-y-2 px-1 text-muted">
        {way || (passwords && signup === "open") ? (
          <button type="button" className="link" onClick={switchForm}>
            {way ? "I am already a member" : "Make an account"}
          </button>
        ) : (
          !oidc && (
            <p className="text-xs">
              No account yet? Open your invite link{is_set_up ? "" : ", or the setup link that the server prints"}.
            </p>
          )
        )}
        {!way && passwords && (
          <p className="text-xs">If you forgot your password, whoever runs this server can reset it.</p>
        )}
      </div>
    </>
  );
}
