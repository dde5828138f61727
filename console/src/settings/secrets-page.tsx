import { Plus } from "lucide-react";
import { useState } from "react";
import { api, refresh } from "../app/api.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { ConfirmButton } from "../editor/confirm-button.tsx";
import { useSecrets, type Whose } from "../editor/queries.ts";
import { SecretDialog } from "../editor/secret-dialog.tsx";
import { Section } from "../editor/section.tsx";
import { Button } from "../ui/button.tsx";
import { LIST, None, Row } from "../ui/list.tsx";
import { Loaded } from "../ui/states.tsx";
import { SettingsPage } from "./settings-page.tsx";

export default function SecretsPage() {
  return (
    <SettingsPage tab="Secrets">
      {useHasRole(BUILDERS) && (
        <Secrets
          whose="secrets"
          title="The workspace's"
          note="Providers, tools and servers name them by reference. Nobody can read a value back here."
        />
      )}
      <Secrets whose="mySecrets" title="Your own" note="Used only in runs that you start yourself." />
    </SettingsPage>
  );
}

function Secrets({ whose, title, note }: { whose: Whose; title: string; note: string }) {
  const [dialog, setDialog] = useState<{ replacing?: string }>();
  const actions = (
    <Button icon={Plus} onClick={() => setDialog({})}>
      Add a secret
    </Button>
  );
  const row = ({ name, reference }: { name: string; reference: string }) => (
    <Row key={name} title={name} note={<code className="select-all">{reference}</code>}>
      <Button size="small" aria-label={`Replace ${name}`} onClick={() => setDialog({ replacing: name })}>
        Replace
      </Button>
      <ConfirmButton
        verb="Delete"
        what={name}
        isSmall
        act={() => api[whose].delete(name).then(() => refresh("secrets"))}
      >
        Calls that need it fail until it is stored again.
      </ConfirmButton>
    </Row>
  );
  return (
    <Section {...{ title, note, actions }}>
      <Loaded query={useSecrets(whose)}>
        {(secrets) => (secrets.length > 0 ? <ul className={LIST}>{secrets.map(row)}</ul> : <None>None yet.</None>)}
      </Loaded>
      {dialog && <SecretDialog whose={whose} {...dialog} onClose={() => setDialog(undefined)} />}
    </Section>
  );
}
