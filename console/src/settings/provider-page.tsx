import { api } from "../app/api.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import type { Kind } from "../editor/definition.ts";
import { DefinitionPage } from "../editor/definition-page.tsx";
import { ChoiceField, TextField } from "../editor/fields.tsx";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { HeadersField, SecretField } from "../editor/secret-fields.tsx";
import { FieldGroup } from "../editor/section.tsx";
import { ProviderTest } from "./provider-test.tsx";
import { PROVIDER_TYPES } from "./provider-types.ts";

function ProviderFields(part: Part) {
  const isCompatible = part.object.type === "openai-compatible";
  return (
    <FieldGroup title="Connection">
      <ChoiceField label="Type" choices={Object.entries(PROVIDER_TYPES)} {...fieldOf(part, "type")} />
      <SecretField label="API key" {...fieldOf(part, "api_key")} />
      <TextField
        label="Base URL"
        placeholder={isCompatible ? "https://models.example.com/v1" : "The vendor's own"}
        hint="A private address must be among the config file's allowed_hosts."
        className="col-span-full"
        suggestions={[]}
        {...fieldOf(part, "base_url")}
      />
      <HeadersField part={partOf(part, "headers")} />
      <UnknownKeys part={part} known={["type", "api_key", "base_url", "headers"]} />
    </FieldGroup>
  );
}

const PROVIDER: Kind = {
  noun: "provider",
  api: api.providers,
  roots: ["providers"],
  list: { to: "/settings/providers", label: "Providers" },
  path: "/settings/providers/$name",
  nameHint: "Letters, digits, dashes and underscores. It is the part of a model's name before the colon.",
  deletion: "Agents whose models come from it will fail until they are changed. Its secret stays.",
  blank: {},
  Fields: ProviderFields,
};

export default function ProviderPage() {
  const canTest = useHasRole(BUILDERS);
  return (
    <DefinitionPage kind={PROVIDER}>
      {({ name }, form) => (
        <div className="space-y-6">
          {form}
          {canTest && <ProviderTest key={name} name={name} />}
        </div>
      )}
    </DefinitionPage>
  );
}
