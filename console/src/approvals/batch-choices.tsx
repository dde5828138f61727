import type { UseMutationResult } from "@tanstack/react-query";
import { Check } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { focusCard } from "./card-parts.tsx";

export interface BatchChoice {
  decision: "approve" | "reject";
  comment?: string;
}

interface Props {
  ticked: number;
  pending: number;
  decide: UseMutationResult<void, Error, BatchChoice>;
  /** Shown unless the dialog is open, which has its own. */
  failure: ReactNode;
}

/** The buttons under a table of calls, which decide the ticked rows. */
export function BatchChoices({ ticked, pending, decide, failure }: Props) {
  const [reason, setReason] = useState<string>();
  const disabled = ticked === 0 || decide.isPending;
  const close = () => setReason(undefined);
  return (
    <>
      <div className="flex flex-wrap items-center gap-2">
        <Button
          variant="primary"
          icon={Check}
          aria-keyshortcuts="a"
          className="max-sm:flex-1"
          disabled={disabled}
          onClick={({ currentTarget }) => {
            focusCard(currentTarget);
            decide.mutate({ decision: "approve" });
          }}
        >
          Approve {plural(ticked, "call")}
        </Button>
        <Button
          variant="danger"
          aria-keyshortcuts="r"
          disabled={disabled}
          onClick={({ currentTarget }) => {
            focusCard(currentTarget);
            decide.reset();
            setReason("");
          }}
        >
          Reject {plural(ticked, "call")}
        </Button>
        {pending > ticked && (
          <p className="text-muted sm:ml-auto">{plural(pending - ticked, "unticked call")} will keep waiting.</p>
        )}
      </div>
      {reason === undefined ? (
        failure
      ) : (
        <FormDialog
          title={`Reject ${plural(ticked, "call")}`}
          submit="Reject"
          danger
          disabled={disabled}
          mutation={decide}
          onClose={close}
          onSubmit={() =>
            decide.mutate({ decision: "reject", comment: reason.trim() || undefined }, { onSuccess: close })
          }
        >
          <Field label="Reason (optional)" hint="The agent reads it, and may try another way.">
            <Textarea value={reason} onChange={({ target }) => setReason(target.value)} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
