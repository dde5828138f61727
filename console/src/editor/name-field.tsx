import { useEffect, useRef, useState } from "react";
import { Field, Input } from "../ui/field.tsx";

interface Props {
  label: string;
  name: string;
  taken: readonly string[];
  onRename(name: string): void;
  error?: string;
}

/** A name that others must not share. One that is empty or taken waits in the field, so nothing is merged by accident. */
export function NameField({ label, name, taken, onRename, error }: Props) {
  const [waiting, setWaiting] = useState<{ text: string; instead: string }>();
  const text = waiting?.instead === name ? waiting.text : name;
  const fault = text === name ? "" : text ? "That is already in use." : "This cannot be empty.";
  const ref = useRef<HTMLInputElement>(null);
  useEffect(() => ref.current?.setCustomValidity(fault), [fault]);
  function type(typed: string): void {
    const isFree = typed !== "" && !taken.includes(typed);
    setWaiting(isFree ? undefined : { text: typed, instead: name });
    if (isFree) onRename(typed);
  }
  return (
    <Field label={label} error={fault || error}>
      <Input
        ref={ref}
        value={text}
        spellCheck={false}
        autoCapitalize="off"
        autoComplete="off"
        onChange={({ target }) => type(target.value)}
      />
    </Field>
  );
}
