import { X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button } from "./button.tsx";
import { cx } from "./cx.ts";
import { ErrorState } from "./states.tsx";

interface Props {
  title: ReactNode;
  onClose(): void;
  wide?: boolean;
  children: ReactNode;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, and gives it back. */
export function Dialog({ title, onClose, wide, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const hasOwnKey = useRef(false);
  // The key that opened it may still be held, and would type into it or send it.
  function dropHeldKey(event: KeyboardEvent): void {
    hasOwnKey.current ||= !event.repeat;
    if (hasOwnKey.current) return;
    event.preventDefault();
    event.stopPropagation();
  }
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      aria-labelledby={titleId}
      onClose={onClose}
      onKeyDownCapture={dropHeldKey}
      className={cx(
        "card m-auto w-[calc(100%-1.5rem)] p-5 text-left text-ink shadow-xl backdrop:bg-[#0008]",
        wide ? "max-w-3xl" : "max-w-lg",
      )}
    >
      <div className="mb-4 flex items-start justify-between gap-4">
        <h2 id={titleId} className="min-w-0 text-base font-semibold wrap-anywhere">
          {title}
        </h2>
        <Button variant="ghost" size="small" icon={X} aria-label="Close" onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}

/** The row of buttons at the end of a form or a dialog. */
export function Actions({ children }: { children: ReactNode }) {
  return <div className="flex flex-wrap justify-end gap-2 pt-2">{children}</div>;
}

export function submitOnCtrlEnter({ key, ctrlKey, metaKey, currentTarget }: KeyboardEvent<HTMLFormElement>): void {
  if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.requestSubmit();
}

interface FormDialogProps extends Props {
  /** The words on the main button. */
  submit: string;
  onSubmit(): void;
  /** From `useMutation`. Its error is shown, and what was typed stays. */
  mutation: { isPending: boolean; error: unknown };
  danger?: boolean;
  disabled?: boolean;
  /** At the start of the row of buttons. */
  aside?: ReactNode;
}

export function FormDialog({
  submit,
  onSubmit,
  mutation,
  danger,
  disabled,
  aside,
  children,
  ...dialog
}: FormDialogProps) {
  return (
    <Dialog {...dialog}>
      <form
        className="space-y-3"
        onSubmit={(event) => {
          event.preventDefault();
          if (!mutation.isPending && !disabled) onSubmit();
        }}
        onKeyDown={submitOnCtrlEnter}
      >
        {children}
        <ErrorState error={mutation.error} />
        <Actions>
          {aside && <div className="mr-auto">{aside}</div>}
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} busy={mutation.isPending} disabled={disabled}>
            {submit}
          </Button>
        </Actions>
      </form>
    </Dialog>
  );
}
