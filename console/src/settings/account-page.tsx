import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../app/api.ts";
import { type Me, useMe } from "../app/me.ts";
import { endSession, signIn } from "../app/session.ts";
import { withFields } from "../editor/problems.ts";
import { Section } from "../editor/section.tsx";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Input } from "../ui/field.tsx";
import { humanize } from "../ui/format.ts";
import { LIST, Row } from "../ui/list.tsx";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Details } from "../ui/value.tsx";
import { ROLE_WORDS } from "./role-field.tsx";
import { SettingsPage } from "./settings-page.tsx";

export default function AccountPage() {
  const { user, workspace, workspaces, is_oidc } = useMe();
  const [next, setNext] = useState<Me["workspace"]>();
  return (
    <SettingsPage tab="Account">
      <div className="flex max-w-2xl flex-col gap-6">
        <div className="card p-4">
          <Details
            rows={[
              ["Email", user.email],
              ["Role", `${humanize(user.role)}. ${ROLE_WORDS[user.role]}`],
              ["Groups", user.groups.join(", ") || null],
              ["Workspace", workspace.name],
            ]}
          />
        </div>
        {is_oidc ? (
          <Notice>You use single sign-on. A change to your groups there shows here once you sign in again.</Notice>
        ) : user.email ? (
          <Password email={user.email} />
        ) : (
          <Notice>
            You are signed in with the server's own key. To have an email and a password, open the setup link that the
            server prints.
          </Notice>
        )}
        {workspaces.length > 1 && (
          <Section title="Your workspaces">
            <ul className={LIST}>
              {workspaces.map((one) => (
                <Row key={one.id} title={one.name}>
                  {one.id === workspace.id ? (
                    <Badge tone="accent">This one</Badge>
                  ) : (
                    <Button size="small" aria-label={`Switch to ${one.name}`} onClick={() => setNext(one)}>
                      Switch
                    </Button>
                  )}
                </Row>
              ))}
            </ul>
          </Section>
        )}
      </div>
      {next && <SwitchDialog email={user.email ?? ""} workspace={next} onClose={() => setNext(undefined)} />}
    </SettingsPage>
  );
}

/** Tells a password manager whose password it is. */
const Username = ({ email }: { email: string }) => <input hidden readOnly autoComplete="username" value={email} />;

function Password({ email }: { email: string }) {
  const change = useMutation({
    async mutationFn(form: HTMLFormElement) {
      const typed = (name: string) => String(new FormData(form).get(name));
      if (typed("password") !== typed("again")) throw new Error("The two new passwords differ.");
      await api.auth.changePassword({ current_password: typed("current_password"), password: typed("password") });
      form.reset();
    },
  });
  const { mutation, errorOf } = withFields(change, ["current_password", "password"]);
  return (
    <Section title="Password" note="Changing it signs you out everywhere else. Your API keys go on working.">
      <form
        className="card grid gap-x-5 gap-y-3 p-4 sm:grid-cols-2"
        onSubmit={(event) => {
          event.preventDefault();
          if (!change.isPending) change.mutate(event.currentTarget);
        }}
      >
        <Username email={email} />
        <Field label="Current password" error={errorOf("current_password")}>
          <Input name="current_password" type="password" autoComplete="current-password" required />
        </Field>
        <Field label="New password" hint="8 characters or more." error={errorOf("password")} className="sm:col-start-1">
          <Input name="password" type="password" autoComplete="new-password" required />
        </Field>
        <Field label="New password again">
          <Input name="again" type="password" autoComplete="new-password" required />
        </Field>
        <div className="col-span-full space-y-3">
          <ErrorState error={mutation.error} />
          <div role="status">{change.isSuccess && <Notice tone="good">Your password is changed.</Notice>}</div>
          <Button type="submit" variant="primary" busy={change.isPending}>
            Change password
          </Button>
        </div>
      </form>
    </Section>
  );
}

function SwitchDialog({ email, workspace, onClose }: { email: string; workspace: Me["workspace"]; onClose(): void }) {
  const [password, setPassword] = useState("");
  const logIn = useMutation({
    async mutationFn() {
      const { access_token } = await api.auth.login({ email, password, workspace: workspace.id });
      await endSession();
      await signIn(access_token);
    },
  });
  return (
    <FormDialog
      title={`Switch to ${workspace.name}`}
      submit="Switch"
      mutation={logIn}
      onSubmit={logIn.mutate}
      onClose={onClose}
    >
      <Field label="Password" hint="A session is for one workspace, so this signs you in again.">
        <Input
          type="password"
          autoComplete="current-password"
          required
          value={password}
          onChange={({ target }) => setPassword(target.value)}
        />
      </Field>
      <Username email={email} />
    </FormDialog>
  );
}
