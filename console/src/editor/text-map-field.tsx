import type { ReactNode } from "react";
import { EntriesField } from "./entries-field.tsx";
import { TextField } from "./fields.tsx";
import { fieldOf, type Part } from "./part.ts";
import { objectIn } from "./values.ts";

interface Props {
  label: string;
  noun: string;
  hint: ReactNode;
  part: Part;
  /** Names for new entries, and values to offer. */
  names?: string[];
  values?: string[];
}

/** Headers, or a query's parameters. */
export function TextMapField({ label, noun, hint, part, names, values = [] }: Props) {
  return (
    <div className="col-span-full">
      <EntriesField
        {...{ label, noun, hint }}
        blank=""
        suggestions={names}
        value={part.object}
        error={part.problems.find(({ path }) => !path)?.message}
        errorOf={(key) => fieldOf(part, key).error}
        onChange={(value) => part.onChange(objectIn(value))}
      >
        {(key, value, onChange) => (
          <TextField label={`Value of ${key}`} suggestions={values} {...{ value, onChange }} />
        )}
      </EntriesField>
    </div>
  );
}
