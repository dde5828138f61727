import { Check, Copy } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";

interface Props {
  title: string;
  label: string;
  value: string;
  onClose(): void;
  children: ReactNode;
}

export function ShownOnce({ title, label, value, onClose, children }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);
  const [copy, setCopy] = useState<"done" | "refused">();
  async function copyIt(): Promise<void> {
    try {
      await navigator.clipboard.writeText(value);
      setCopy("done");
    } catch {
      // A page that is not served over HTTPS has no clipboard.
      field.current?.select();
      setCopy("refused");
    }
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="space-y-3">
        <p className="text-muted wrap-anywhere">{children}</p>
        <Field
          label={label}
          hint="It is shown only this once."
          error={copy === "refused" && "This browser did not let it be copied. It is selected: copy it yourself."}
        >
          <Textarea
            ref={field}
            readOnly
            rows={1}
            value={value}
            className="font-mono"
            onFocus={({ target }) => target.select()}
          />
        </Field>
        <Actions>
          <Button onClick={onClose}>Done</Button>
          <Button variant="primary" icon={copy === "done" ? Check : Copy} onClick={copyIt}>
            {copy === "done" ? "Copied" : "Copy"}
          </Button>
        </Actions>
      </div>
    </Dialog>
  );
}
