import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { spellHidden } from "../ui/text.tsx";

interface Props {
  /** Such as "Revoke". */
  verb: string;
  what: string;
  /** Only an icon, for a row. */
  isSmall?: boolean;
  act(): Promise<unknown>;
  /** What follows from it. */
  children: ReactNode;
}

/** For what cannot be undone. */
export function ConfirmButton({ verb, what, isSmall, act, children }: Props) {
  const [isOpen, setOpen] = useState(false);
  const mutation = useMutation({ mutationFn: act, onSuccess: () => setOpen(false) });
  const title = `${verb} ${spellHidden(what)}`;
  function open(): void {
    mutation.reset();
    setOpen(true);
  }
  return (
    <>
      {isSmall ? (
        <Button variant="ghost" size="small" icon={Trash2} aria-label={title} onClick={open} />
      ) : (
        <Button variant="danger" icon={Trash2} className="self-start" onClick={open}>
          {title}
        </Button>
      )}
      {isOpen && (
        <FormDialog
          title={`${title}?`}
          submit={verb}
          danger
          mutation={mutation}
          onSubmit={() => mutation.mutate()}
          onClose={() => setOpen(false)}
        >
          <p className="whitespace-normal text-muted">{children}</p>
        </FormDialog>
      )}
    </>
  );
}
