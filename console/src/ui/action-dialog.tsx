import { type ReactNode, useState } from "react";
import { Button } from "./button.tsx";
import { FormDialog } from "./dialog.tsx";

interface Mutation {
  mutate(): void;
  isPending: boolean;
  error: unknown;
}

interface Props {
  title: string;
  verb: string;
  action: Mutation;
  /** Adds a button that deletes the thing, after asking. */
  removal?: { action: Mutation; name: string; warning: string };
  onClose(): void;
  children: ReactNode;
}

/** A form that one mutation sends. */
export function ActionDialog({ title, verb, action, removal, onClose, children }: Props) {
  const [isRemoving, setRemoving] = useState(false);
  const asked = isRemoving ? removal : undefined;
  const mutation = asked?.action ?? action;
  const aside = removal && !asked && (
    <Button variant="danger" onClick={() => setRemoving(true)}>
      Delete…
    </Button>
  );
  return (
    <FormDialog
      title={asked ? `Delete ${asked.name}?` : title}
      submit={asked ? "Delete" : verb}
      danger={!!asked}
      onSubmit={() => mutation.mutate()}
      {...{ mutation, aside, onClose }}
    >
      {asked ? <p className="text-muted">{asked.warning}</p> : children}
    </FormDialog>
  );
}
