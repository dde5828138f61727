import { ChevronDown } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Part } from "./part.ts";
import { below } from "./problems.ts";

export const GRID = "grid gap-x-5 gap-y-3 sm:grid-cols-2";

interface Props {
  title: string;
  note?: ReactNode;
  children: ReactNode;
}

export function Section({ title, note, actions, children }: Props & { actions?: ReactNode }) {
  return (
    <section aria-label={title} className="flex flex-col gap-2">
      <div className="flex flex-wrap items-end justify-between gap-2">
        <div className="min-w-0 flex-[1_1_12rem]">
          <h2 className="font-semibold wrap-anywhere">{title}</h2>
          {note && <p className="text-xs text-muted wrap-anywhere">{note}</p>}
        </div>
        {actions && <div className="flex flex-wrap gap-2">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** A section of fields, two abreast. */
export function FieldGroup({ children, ...section }: Props) {
  return (
    <Section {...section}>
      <div className={`card p-4 ${GRID}`}>{children}</div>
    </Section>
  );
}

/** Fields that few people need. It is open if one of `keys` is set at first, or has a problem. */
export function Fold({ title, note, part, keys, children }: Props & { part: Part; keys: string[] }) {
  const [isOpen, setOpen] = useState(keys.some((key) => Object.hasOwn(part.object, key)));
  return (
    <details
      className="card group/fold overflow-hidden"
      open={isOpen || keys.some((key) => below(part.problems, key).length > 0)}
      onToggle={({ target, currentTarget }) => target === currentTarget && setOpen(currentTarget.open)}
      onInvalid={() => setOpen(true)}
    >
      <summary className="flex list-none items-center gap-3 px-4 py-2.5 -outline-offset-2 hover:bg-sunken/50">
        <span className="min-w-0 flex-1 font-semibold wrap-anywhere">
          {title}
          {note && <span className="block text-xs font-normal text-muted">{note}</span>}
        </span>
        <ChevronDown className="size-4 shrink-0 text-muted group-open/fold:rotate-180" />
      </summary>
      <div className={`border-t p-4 ${GRID}`}>{children}</div>
    </details>
  );
}
