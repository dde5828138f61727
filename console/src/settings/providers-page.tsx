import { DefinitionRow, NewLink } from "../editor/definition-list.tsx";
import { useProviders } from "../editor/queries.ts";
import { Section } from "../editor/section.tsx";
import { textIn } from "../editor/values.ts";
import { LIST, None } from "../ui/list.tsx";
import { Loaded } from "../ui/states.tsx";
import { PROVIDER_TYPES } from "./provider-types.ts";
import { SettingsPage } from "./settings-page.tsx";

export default function ProvidersPage() {
  const actions = (
    <NewLink to="/new/provider" isMain>
      New provider
    </NewLink>
  );
  return (
    <SettingsPage tab="Providers">
      <Section title="Where models come from" note="An agent names its model as provider:model." actions={actions}>
        <Loaded query={useProviders()}>
          {(providers) =>
            providers.length === 0 ? (
              <None>None yet. Until there is one, the model fake:Hello answers “Hello”.</None>
            ) : (
              <ul className={LIST}>
                {providers.map(({ name, source, config: { type, base_url } }) => (
                  <DefinitionRow
                    key={name}
                    to="/settings/providers/$name"
                    note={[PROVIDER_TYPES[textIn(type)] ?? type, base_url].filter(Boolean).join(" · ")}
                    {...{ name, source }}
                  />
                ))}
              </ul>
            )
          }
        </Loaded>
      </Section>
    </SettingsPage>
  );
}
