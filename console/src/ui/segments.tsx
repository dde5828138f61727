import { Button } from "./button.tsx";
import type { Option } from "./filters.tsx";

interface Props {
  label: string;
  options: Option[];
  value: string;
  onChange(value: string): void;
}

/** One of a few views. */
export function Segments({ label, options, value, onChange }: Props) {
  return (
    <fieldset aria-label={label} className="flex min-w-0 flex-wrap gap-0.5 rounded-lg border bg-surface p-0.5">
      {options.map(([one, text]) => (
        <Button
          key={one}
          variant="ghost"
          size="small"
          className="sm:px-2.5"
          aria-pressed={one === value}
          onClick={() => onChange(one)}
        >
          {text}
        </Button>
      ))}
    </fieldset>
  );
}
