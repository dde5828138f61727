import { Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Json } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import type { FieldProps } from "./fields.tsx";
import { NameField } from "./name-field.tsx";
import { freeName, objectIn, withValue } from "./values.ts";

interface Props extends FieldProps {
  /** What a key is called, such as "Case". */
  noun: string;
  /** What a new entry holds. */
  blank: Json;
  /** Names for new entries, best first. */
  suggestions?: readonly string[];
  errorOf(key: string): string | undefined;
  children(key: string, value: Json, onChange: (value: Json | undefined) => void): ReactNode;
}

/** An object whose keys are the user's. */
export function EntriesField({
  label,
  value,
  onChange,
  hint,
  error,
  noun,
  blank,
  suggestions,
  errorOf,
  children,
}: Props) {
  const object = objectIn(value);
  // An object puts keys such as "1" first, which would move a row while its name is being typed.
  const [order, setOrder] = useState<string[]>([]);
  const keys = [...new Set([...order.filter((key) => Object.hasOwn(object, key)), ...Object.keys(object)])];
  function rename(from: string, to: string): void {
    setOrder(keys.map((key) => (key === from ? to : key)));
    onChange(Object.fromEntries(Object.entries(object).map(([key, inner]) => [key === from ? to : key, inner])));
  }
  const nextName = suggestions?.find((name) => !keys.includes(name)) ?? freeName(noun.toLowerCase(), keys);
  return (
    <fieldset className="min-w-0 space-y-1.5">
      <legend className="font-medium">{label}</legend>
      {hint && <p className="text-xs text-muted">{hint}</p>}
      {[...keys.entries()].map(([index, key]) => (
        <div key={index} className="relative rounded-lg bg-sunken/60 p-2 text-xs">
          <div className="grid grid-cols-2 gap-x-2 gap-y-1">
            <NameField label={`${noun} ${index + 1}`} name={key} taken={keys} onRename={(to) => rename(key, to)} />
            {children(key, object[key] ?? null, (inner) => onChange(withValue(object, [key], inner ?? blank)))}
          </div>
          {errorOf(key) && <p className="text-bad wrap-anywhere">{errorOf(key)}</p>}
          <button
            type="button"
            aria-label={`Remove ${noun.toLowerCase()} ${index + 1}`}
            className="absolute top-0.5 right-0.5 p-1 text-muted hover:text-ink"
            onClick={() => onChange(withValue(object, [key], undefined))}
          >
            <X className="size-4" />
          </button>
        </div>
      ))}
      {error && <p className="text-xs text-bad wrap-anywhere">{error}</p>}
      <Button size="small" icon={Plus} onClick={() => onChange({ ...object, [nextName]: blank })}>
        Add {noun.toLowerCase()}
      </Button>
    </fieldset>
  );
}
