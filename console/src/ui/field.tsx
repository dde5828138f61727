import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { cx } from "./cx.ts";

const ControlContext = createContext<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean }>({});

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  className?: string;
  /** One Input, Textarea or Select. */
  children: ReactNode;
}

export function Field({ label, hint, error, className, children }: FieldProps) {
  const id = useId();
  return (
    <div className={cx("min-w-0 space-y-1", className)}>
      <label htmlFor={id} className="block font-medium wrap-anywhere">
        {label}
      </label>
      <ControlContext value={{ id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(error) }}>
        {children}
      </ControlContext>
      <div id={`${id}-notes`} className="text-xs wrap-anywhere">
        {error && (
          <p role="alert" className="text-bad">
            {error}
          </p>
        )}
        {hint && <p className="text-muted">{hint}</p>}
      </div>
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">) {
  return <input {...use(ControlContext)} className={cx("control", className)} {...rest} />;
}

/** It grows with its text. */
export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  return (
    <textarea
      {...use(ControlContext)}
      className={cx(
        "control block field-sizing-content max-h-96 supports-[field-sizing:content]:resize-none",
        rest.rows !== 1 && "min-h-16",
        className,
      )}
      {...rest}
    />
  );
}

export function Select({ className, ...rest }: ComponentProps<"select">) {
  return <select {...use(ControlContext)} className={cx("control", className)} {...rest} />;
}

/** Give `type="radio"` for one of several. */
export function Checkbox({ label, hint, ...rest }: { label: ReactNode; hint?: ReactNode } & ComponentProps<"input">) {
  return (
    <label className="flex items-start gap-2 py-0.5">
      <input type="checkbox" className="mt-0.5 size-4 shrink-0" {...rest} />
      <span className="min-w-0">
        {label}
        {hint && <span className="block text-xs text-muted">{hint}</span>}
      </span>
    </label>
  );
}
