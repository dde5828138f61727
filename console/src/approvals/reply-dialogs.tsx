import { useState } from "react";
import type { Json } from "../app/api.ts";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { problemsOf } from "../ui/problems.ts";
import { SchemaForm } from "../ui/schema-form.tsx";
import { FoldedText } from "../ui/value.tsx";
import type { DecisionProps, Reviewed } from "./queries.ts";

/** A dialog covers its card, so it says again what it is about. */
export function About({
  approval: { preview, tool },
  lead,
}: {
  approval: Pick<Reviewed, "preview" | "tool">;
  lead?: string;
}) {
  return (
    <p className="rounded-lg bg-page px-3 py-2">
      {lead && <span className="block text-xs text-muted">{lead}</span>}
      <FoldedText>{preview || `Call ${tool}`}</FoldedText>
    </p>
  );
}

export function RejectDialog({ approval, decide, onClose }: DecisionProps) {
  const [comment, setComment] = useState("");
  const [title, submit] = approval.budget
    ? ["Stop the run", "Stop the run"]
    : approval.kind === "question"
      ? ["Decline to answer", "Decline"]
      : [approval.kind === "plan" ? "Reject this plan" : "Reject this call", "Reject"];
  return (
    <FormDialog
      title={title}
      submit={submit}
      danger
      mutation={decide}
      onClose={onClose}
      onSubmit={() => decide.mutate({ decision: "reject", comment: comment.trim() || undefined })}
    >
      <About approval={approval} />
      <Field
        label="Reason (optional)"
        hint={!approval.budget && "The agent reads it, and may try another way."}
        error={problemsOf(decide.error).comment}
      >
        <Textarea value={comment} onChange={({ target }) => setComment(target.value)} />
      </Field>
    </FormDialog>
  );
}

export function RespondDialog({ approval, decide, onClose }: DecisionProps) {
  const { answer_schema: schema, kind } = approval;
  const [value, setValue] = useState<Json | undefined>(
    schema?.type === "object" ? {} : schema?.type === "array" ? [] : undefined,
  );
  const isCall = kind === "tool_call";
  return (
    <FormDialog
      title={isCall ? "Respond in the tool's place" : "Answer"}
      submit="Send"
      disabled={value === undefined}
      mutation={decide}
      onClose={onClose}
      onSubmit={() => decide.mutate({ decision: "respond", value })}
    >
      <About approval={approval} />
      {schema ? (
        <SchemaForm
          schema={schema}
          label="Your answer"
          value={value}
          onChange={setValue}
          problems={problemsOf(decide.error)}
        />
      ) : (
        <Field label="Your answer" hint={isCall && "The call is not made. The agent gets these words as its result."}>
          <Textarea onChange={({ target }) => setValue(target.value || undefined)} />
        </Field>
      )}
    </FormDialog>
  );
}
