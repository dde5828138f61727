import { useMutation } from "@tanstack/react-query";
import { api } from "../app/api.ts";
import { invite, signIn } from "../app/session.ts";
import { Button } from "../ui/button.tsx";
import { Field, Input } from "../ui/field.tsx";
import { Logo, useTitle } from "../ui/page.tsx";
import { problemsOf } from "../ui/problems.ts";
import { ErrorState } from "../ui/states.tsx";

/** Signs in, or makes an account if a setup or invite link was opened. */
export default function SignedOut() {
  const token = invite.useValue();
  const title = token ? "Make your account" : "Sign in";
  useTitle(title);
  const enter = useMutation({
    mutationFn(form: FormData) {
      const account = { email: String(form.get("email")), password: String(form.get("password")) };
      return token ? api.auth.register({ ...account, invite: token }) : api.auth.login(account);
    },
    onSuccess({ access_token }) {
      signIn(access_token);
      invite.set(null);
    },
  });
  const problems = problemsOf(enter.error);
  return (
    <main className="mx-auto flex min-h-dvh max-w-sm flex-col justify-center gap-6 p-4">
      <Logo />
      <form
        className="card space-y-4 p-6"
        onSubmit={(event) => {
          event.preventDefault();
          enter.mutate(new FormData(event.currentTarget));
        }}
      >
        <h1 className="text-lg font-semibold">{title}</h1>
        <Field label="Email" error={problems.email}>
          <Input name="email" type="email" autoComplete="username" required />
        </Field>
        <Field label="Password" error={problems.password} hint={token && "8 characters or more."}>
          <Input name="password" type="password" autoComplete={token ? "new-password" : "current-password"} required />
        </Field>
        {!problems.email && !problems.password && <ErrorState error={enter.error} />}
        <Button type="submit" variant="primary" busy={enter.isPending} className="w-full">
          {token ? "Make account" : "Sign in"}
        </Button>
      </form>
    </main>
  );
}
