import { useState } from "react";
import { createPortal } from "react-dom";
import { type Choice, ChoiceField, type FieldProps } from "./fields.tsx";
import type { Part } from "./part.ts";
import { useSecrets } from "./queries.ts";
import { SecretDialog } from "./secret-dialog.tsx";
import { TextMapField } from "./text-map-field.tsx";

/** Holds a reference. The value itself goes only into the dialog, which stores it as a secret. */
export function SecretField({ hint, allowsOwn, ...props }: FieldProps & { allowsOwn?: boolean }) {
  const [shared, own] = [useSecrets("secrets").data ?? [], useSecrets("mySecrets").data ?? []];
  const [isAdding, setAdding] = useState(false);
  const choices = [
    ...shared.map(({ name, reference }): Choice => [reference, name]),
    ...(allowsOwn ? own : []).map(({ name, reference }): Choice => [reference, `Each member's own ${name}`]),
  ];
  const adder = (
    <button type="button" className="link" onClick={() => setAdding(true)}>
      Add a secret
    </button>
  );
  return (
    <>
      <ChoiceField
        {...props}
        placeholder="None"
        choices={choices}
        hint={
          <>
            {hint} {adder}
          </>
        }
      />
      {isAdding &&
        createPortal(
          <SecretDialog whose="secrets" onStored={props.onChange} onClose={() => setAdding(false)} />,
          document.body,
        )}
    </>
  );
}

export function HeadersField({ part }: { part: Part }) {
  const references = useSecrets("secrets").data?.map(({ reference }) => reference) ?? [];
  return (
    <TextMapField
      label="Headers"
      noun="Header"
      hint="Keep a credential in Settings, under Secrets, and name it here: Bearer secret://NAME."
      part={part}
      names={["authorization"]}
      values={references.flatMap((reference) => [`Bearer ${reference}`, reference])}
    />
  );
}
