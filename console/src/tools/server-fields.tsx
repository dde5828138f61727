import { useState } from "react";
import { ADMINS, useHasRole } from "../app/me.ts";
import { useTools } from "../app/tool-list.ts";
import { ChoiceField, JsonField, TextField } from "../editor/fields.tsx";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { HeadersField } from "../editor/secret-fields.tsx";
import { FieldGroup, GRID, Section } from "../editor/section.tsx";
import { objectIn, textIn, without } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Checkbox } from "../ui/field.tsx";
import { Text } from "../ui/text.tsx";
import { OAuthFields } from "./oauth-fields.tsx";
import { SAFETY_KEYS, SafetyFields } from "./safety-fields.tsx";

const TRUST = {
  trust_annotations: {
    label: "Believe what it says of its tools",
    hint: "A tool that it calls read-only then runs as a read. Otherwise each one is a write of medium risk.",
  },
  definite_errors: { label: "An error from it always means that nothing changed", hint: undefined },
};

export function ServerFields({ name, ...part }: Part & { name: string }) {
  const isAdmin = useHasRole(ADMINS);
  const trust = Object.entries(TRUST).filter(([key]) => isAdmin || part.object[key]);
  return (
    <>
      <FieldGroup title="Connection" note="A server that runs as a local program is named in the config file.">
        <TextField
          label="URL"
          placeholder="https://crm.example.com/mcp"
          className="col-span-full"
          suggestions={[]}
          {...fieldOf(part, "url")}
        />
        <ChoiceField
          label="Transport"
          placeholder="What the server turns out to speak"
          choices={[
            ["http", "Streamable HTTP"],
            ["sse", "HTTP+SSE"],
          ]}
          {...fieldOf(part, "type")}
        />
        <HeadersField part={partOf(part, "headers")} />
        <OAuthFields part={part} />
        {trust.map(([key, words]) => (
          <div key={key} className="col-span-full">
            <Checkbox
              {...words}
              checked={part.object[key] === true}
              onChange={({ target }) => fieldOf(part, key).onChange(target.checked || undefined)}
            />
          </div>
        ))}
      </FieldGroup>
      <Overrides server={name} part={partOf(part, "tools")} />
      <UnknownKeys part={part} known={["url", "type", "headers", "oauth", "tools", ...Object.keys(TRUST)]} />
    </>
  );
}

function Overrides({ server, part }: { server: string; part: Part }) {
  const prefix = `${server}.`;
  const offered = useTools().data?.tools.filter(({ name }) => name.startsWith(prefix)) ?? [];
  // An override that says nothing is not stored, but its fields stay in view.
  const [opened, setOpened] = useState(Object.keys(part.object));
  const names = [...new Set([...opened, ...Object.keys(part.object)])];
  const rest = offered.map(({ name }) => name.slice(prefix.length)).filter((name) => !names.includes(name));
  function remove(name: string): void {
    setOpened(names.filter((one) => one !== name));
    part.onChange(without(part.object, [name]));
  }
  return (
    <Section title="Overrides" note="Once it is connected, you can say more of a tool than the server does.">
      {names.map((name) => {
        const override = partOf(part, name);
        const schema = offered.find((tool) => tool.name === prefix + name)?.input_schema;
        return (
          <fieldset key={name} aria-label={`Override of ${name}`} className={`card min-w-0 p-4 ${GRID}`}>
            <div className="col-span-full flex items-center justify-between gap-2 font-semibold">
              <Text>{name}</Text>
              <Button size="small" onClick={() => remove(name)}>
                Remove
              </Button>
            </div>
            <SafetyFields
              part={override}
              usualEffect="No override"
              argumentNames={Object.keys(objectIn(schema?.properties))}
            />
            <TextField label="Description" placeholder="The server's" {...fieldOf(override, "description")} />
            <JsonField
              label="JSON Schema of its arguments"
              placeholder="The server's"
              {...fieldOf(override, "input_schema")}
            />
            <UnknownKeys part={override} known={[...SAFETY_KEYS, "description", "input_schema"]} />
          </fieldset>
        );
      })}
      {rest.length > 0 && (
        <ChoiceField
          label="Override a tool"
          className="card p-4"
          choices={rest.map((name) => [name, name])}
          value={undefined}
          onChange={(name) => setOpened([...names, textIn(name)])}
        />
      )}
    </Section>
  );
}
