import { ListFilter } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { useSearchState } from "../app/address.ts";
import { Button } from "./button.tsx";
import { cx } from "./cx.ts";
import { Input, Select } from "./field.tsx";
import { spellHidden } from "./text.tsx";

export type Option = [value: string, label: string];

/** The values that the address gives these filters. */
export function useFilters<Name extends string>(names: readonly Name[]): Partial<Record<Name, string>> {
  const [search] = useSearchState();
  return Object.fromEntries(names.flatMap((name) => (search[name] ? [[name, search[name]]] : []))) as Partial<
    Record<Name, string>
  >;
}

/** On a phone the filters are folded, so that the list comes first. */
export function FilterBar({ names, children }: { names: readonly string[]; children: ReactNode }) {
  const [, change] = useSearchState();
  const [isOpen, setOpen] = useState(false);
  const inUse = Object.keys(useFilters(names));
  return (
    <search className="flex flex-wrap items-end gap-2">
      <Button icon={ListFilter} className="md:hidden" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        Filters{inUse.length > 0 && ` (${inUse.length})`}
      </Button>
      <div className={cx("grid w-full grid-cols-2 gap-2 max-md:order-last md:contents", !isOpen && "max-md:hidden")}>
        {children}
      </div>
      {inUse.length > 0 && (
        <Button variant="ghost" onClick={() => change(Object.fromEntries(inUse.map((name) => [name, undefined])))}>
          Clear
        </Button>
      )}
    </search>
  );
}

function Labelled({ label, children }: { label: string; children(id: string): ReactNode }) {
  const id = useId();
  return (
    <div className="min-w-0 md:max-w-44 md:flex-[1_1_7rem]">
      <label htmlFor={id} className="mb-1 block text-xs text-muted">
        {label}
      </label>
      {children(id)}
    </div>
  );
}

interface FilterProps {
  /** Its key in the address's query. */
  name: string;
  label: string;
}

/** A value in the address that is not among the options is offered too, so that no filter applies unseen. */
export function FilterSelect({ name, label, options, any = "Any" }: FilterProps & { options: Option[]; any?: string }) {
  const [search, change] = useSearchState();
  const chosen = search[name] ?? "";
  const known: Option[] = [["", any], ...options];
  const all: Option[] = known.some(([value]) => value === chosen) ? known : [...known, [chosen, chosen]];
  return (
    <Labelled label={label}>
      {(id) => (
        <Select id={id} value={chosen} onChange={({ target }) => change({ [name]: target.value })}>
          {all.map(([value, text]) => (
            <option key={value} value={value}>
              {spellHidden(text)}
            </option>
          ))}
        </Select>
      )}
    </Labelled>
  );
}

/** Text applies on Enter or on leaving the field, and a date as soon as it is whole. */
export function FilterInput({ name, label, type, options }: FilterProps & { type?: "date"; options?: Option[] }) {
  const [search, change] = useSearchState();
  const [typed, setTyped] = useState<string>();
  const apply = (text: string) => change({ [name]: options?.find(([, shown]) => shown === text)?.[0] ?? text });
  const applied = options?.find(([value]) => value === search[name])?.[1] ?? search[name] ?? "";
  function finish(): void {
    if (typed !== undefined) apply(typed.trim());
    setTyped(undefined);
  }
  return (
    <Labelled label={label}>
      {(id) => (
        <>
          <Input
            id={id}
            type={type}
            list={options && `${id}-options`}
            placeholder="Any"
            value={typed ?? applied}
            onChange={({ target: { value } }) => {
              setTyped(value);
              if (type === "date" ? /^[1-9]\d{3}-/.test(value) : options?.some(([, shown]) => shown === value))
                apply(value);
            }}
            onBlur={finish}
            onKeyDown={({ key }) => key === "Enter" && finish()}
          />
          <datalist id={`${id}-options`}>
            {options?.map(([value, shown]) => (
              <option key={value} value={shown} />
            ))}
          </datalist>
        </>
      )}
    </Labelled>
  );
}
