import { useMutation } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { includesRole } from "../../../src/core/model/roles.ts";
import type { ApiKey } from "../../../src/features/accounts/contract.ts";
import { api, refresh } from "../app/api.ts";
import { ADMINS, useHasRole, useMe, useMembers, useNames } from "../app/me.ts";
import { ConfirmButton } from "../editor/confirm-button.tsx";
import { withFields } from "../editor/problems.ts";
import { Section } from "../editor/section.tsx";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Checkbox, Field, Input } from "../ui/field.tsx";
import { humanize } from "../ui/format.ts";
import { LIST, None, Row } from "../ui/list.tsx";
import { Paged } from "../ui/paged.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { RoleField } from "./role-field.tsx";
import { SettingsPage } from "./settings-page.tsx";
import { ShownOnce } from "./shown-once.tsx";

export default function KeysPage() {
  const [isAdding, setAdding] = useState(false);
  const actions = (
    <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
      New key
    </Button>
  );
  return (
    <SettingsPage tab="API keys">
      <Section
        title={useHasRole(ADMINS) ? "Everyone's keys" : "Your keys"}
        note="A key counts as the member who made it, and shares their runs and their vote."
        actions={actions}
      >
        <Paged
          queryKey={["keys"]}
          read={(cursor) => api.apiKeys.list({ cursor })}
          rowsOf={({ api_keys }) => api_keys}
          empty={<None>No keys yet.</None>}
        >
          {(keys) => (
            <ul className={LIST}>
              {keys.map((key) => (
                <KeyRow key={key.id} {...key} />
              ))}
            </ul>
          )}
        </Paged>
      </Section>
      {isAdding && <KeyDialog onClose={() => setAdding(false)} />}
    </SettingsPage>
  );
}

function KeyRow({ id, name, role, app, can_act_as, member_id, created_at }: ApiKey) {
  const { user } = useMe();
  const maker = useMembers().data?.find((member) => member.id === member_id);
  const note = (
    <>
      Made by {useNames()(member_id)} · <RelativeTime at={created_at} />
    </>
  );
  return (
    <Row title={<Text>{name}</Text>} note={note}>
      {can_act_as && <Badge tone="warn">Acts as users</Badge>}
      <Badge>{app === undefined ? humanize(role) : `Guards ${app}`}</Badge>
      {(member_id === user.id || includesRole(user.role, maker?.role ?? "owner")) && (
        <ConfirmButton verb="Revoke" what={name} isSmall act={() => api.apiKeys.delete(id).then(() => refresh("keys"))}>
          Whatever uses this key stops working at once.
        </ConfirmButton>
      )}
    </Row>
  );
}

function KeyDialog({ onClose }: { onClose(): void }) {
  const own = useMe().user.role;
  const isAdmin = useHasRole(ADMINS);
  const [key, setKey] = useState({ name: "", role: includesRole(own, "caller") ? "caller" : own, can_act_as: false });
  const [typedApp, setApp] = useState("");
  const app = typedApp.trim();
  const create = useMutation({
    mutationFn: () => api.apiKeys.create(app ? { ...key, role: "caller", app } : key),
    gcTime: 0,
    onSuccess: () => void refresh("keys"),
  });
  const { mutation, errorOf } = withFields(create, ["name", "app"]);
  if (create.data) {
    return (
      <ShownOnce title="Your new key" label="API key" value={create.data.key} onClose={onClose}>
        Send it as a Bearer token, and keep it as you would a password.
      </ShownOnce>
    );
  }
  return (
    <FormDialog title="New API key" submit="Make the key" onSubmit={create.mutate} {...{ mutation, onClose }}>
      <Field label="Name" hint="What will use it." error={errorOf("name")}>
        <Input
          required
          autoComplete="off"
          value={key.name}
          onChange={({ target }) => setKey({ ...key, name: target.value })}
        />
      </Field>
      {isAdmin && (
        <Field
          label="Guarded app"
          hint="Optional. The key can then guard that app's calls, and do nothing else."
          error={errorOf("app")}
        >
          <Input autoComplete="off" value={typedApp} onChange={({ target }) => setApp(target.value)} />
        </Field>
      )}
      {!app && <RoleField role={key.role} onChange={(role) => setKey({ ...key, role })} />}
      {isAdmin && (
        <Checkbox
          label="It may act as your app's users"
          hint="It can then start runs, and answer as the requester, for any of them."
          checked={key.can_act_as}
          onChange={({ target }) => setKey({ ...key, can_act_as: target.checked })}
        />
      )}
    </FormDialog>
  );
}
