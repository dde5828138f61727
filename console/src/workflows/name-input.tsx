import { Field, Input } from "../ui/field.tsx";

/** The name of a workflow or a project. */
export function NameInput({ label, value, onChange }: { label: string; value: string; onChange(value: string): void }) {
  return (
    <Field label={label}>
      <Input required maxLength={200} value={value} onChange={({ target }) => onChange(target.value)} />
    </Field>
  );
}
