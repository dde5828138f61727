import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Json } from "../app/api.ts";
import { objectIn, textIn } from "../editor/values.ts";
import { ActionDialog } from "../ui/action-dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { SchemaForm } from "../ui/schema-form.tsx";
import type { Found } from "./queries.ts";

/** Any other type of state is typed as JSON. */
const SCHEMAS = new Map<string, Json>([
  ["str", { type: "string" }],
  ["int", { type: "integer" }],
  ["float", { type: "number" }],
  ["bool", { type: "boolean" }],
]);

interface Props {
  workflow: Found;
  onStarted(runId: string): void;
  onClose(): void;
}

export function RunDialog({ workflow, onStarted, onClose }: Props) {
  const [message, setMessage] = useState("");
  const [state, setState] = useState<Json>();
  const start = useMutation({
    mutationFn: () =>
      api.runs.create({
        workflow_id: workflow.id,
        input: { ...objectIn(state), ...(message && { messages: message }) },
      }),
    onSuccess: ({ id }) => onStarted(id),
  });
  const keys = Object.entries(objectIn(objectIn(workflow.executable).state))
    .filter(([key]) => key !== "messages")
    .map(([key, slot]) => [key, SCHEMAS.get(textIn(objectIn(slot).type)) ?? {}]);
  return (
    <ActionDialog title={`Run ${workflow.name}`} verb="Start the run" action={start} onClose={onClose}>
      <Field label="Message" hint="This is a real run: its tools act, as the policy allows.">
        <Textarea value={message} onChange={({ target }) => setMessage(target.value)} />
      </Field>
      {keys.length > 0 && (
        <SchemaForm
          schema={{ type: "object", properties: Object.fromEntries(keys) }}
          value={state}
          onChange={setState}
        />
      )}
    </ActionDialog>
  );
}
