import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { ErrorState } from "../ui/states.tsx";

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

export function FormDialog({ title, verb, action, removal, onClose, children }: Props) {
  const [isRemoving, setRemoving] = useState(false);
  const asked = isRemoving ? removal : undefined;
  const { mutate, isPending, error } = asked?.action ?? action;
  return (
    <Dialog title={asked ? `Delete ${asked.name}?` : title} onClose={onClose}>
      <form
        className="space-y-3"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        {asked ? <p className="text-muted">{asked.warning}</p> : children}
        <ErrorState error={error} />
        <Actions>
          {removal && !asked && (
            <Button variant="danger" className="mr-auto" onClick={() => setRemoving(true)}>
              Delete…
            </Button>
          )}
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant={asked ? "danger" : "primary"} busy={isPending}>
            {asked ? "Delete" : verb}
          </Button>
        </Actions>
      </form>
    </Dialog>
  );
}
