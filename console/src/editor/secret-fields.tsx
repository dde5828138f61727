import { useState } from "react";
import { createPortal } from "react-dom";
import { type Choice, ChoiceField, type FieldProps } from "./fields.tsx";
import type { Part } from "./part.ts";
import { useSecrets } from "./queries.ts";
import { SecretDialog } from "./secret-dialog.tsx";
import { TextMapField } from "./text-map-field.tsx";

/** Stores one without leaving the form. */
function AddSecret({ onStored }: { onStored?(reference: string): void }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className="link" onClick={() => setOpen(true)}>
        Add a secret
      </button>
      {isOpen &&
        createPortal(
          <SecretDialog whose="secrets" onStored={onStored} onClose={() => setOpen(false)} />,
          document.body,
        )}
    </>
  );
}

/** Holds a reference. The value itself goes only into the dialog, which stores it as a secret. */
export function SecretField({ hint, allowsOwn, ...props }: FieldProps & { allowsOwn?: boolean }) {
  const [shared, own] = [useSecrets("secrets").data ?? [], useSecrets("mySecrets").data ?? []];
  const choices = [
    ...shared.map(({ name, reference }): Choice => [reference, name]),
    ...(allowsOwn ? own : []).map(({ name, reference }): Choice => [reference, `Each member's own ${name}`]),
  ];
  const words = (
    <>
      {hint} <AddSecret onStored={props.onChange} />
    </>
  );
  return <ChoiceField {...props} placeholder="None" choices={choices} hint={words} />;
}

/** A dialog opens no second one, whose events it would take for its own. */
export function HeadersField({ part, isInDialog }: { part: Part; isInDialog?: boolean }) {
  const references = useSecrets("secrets").data?.map(({ reference }) => reference) ?? [];
  const hint = (
    <>Keep a credential as a secret, and name it here: Bearer secret://NAME. {!isInDialog && <AddSecret />}</>
  );
  return (
    <TextMapField
      label="Headers"
      noun="Header"
      {...{ hint, part }}
      names={["authorization"]}
      values={references.flatMap((reference) => [`Bearer ${reference}`, reference])}
    />
  );
}
