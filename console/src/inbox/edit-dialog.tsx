import { useState } from "react";
import { isJsonObject, type Json } from "../app/api.ts";
import { useToolsByName } from "../app/tool-list.ts";
import { isSame, ownValue } from "../editor/values.ts";
import { Dialog, FormDialog } from "../ui/dialog.tsx";
import { Field, Input } from "../ui/field.tsx";
import { problemsOf } from "../ui/problems.ts";
import { SchemaForm } from "../ui/schema-form.tsx";
import { Loaded } from "../ui/states.tsx";
import { KeyName, UnfoldAll, Value } from "../ui/value.tsx";
import { COVERED_MARK } from "./card-parts.tsx";
import type { DecisionProps } from "./queries.ts";
import { About } from "./reply-dialogs.tsx";

interface Change {
  path: string[];
  from: Json | undefined;
  to: Json | undefined;
}

function changesOf(from: Json | undefined, to: Json | undefined, path: string[] = []): Change[] {
  if (isJsonObject(from) && isJsonObject(to)) {
    return Object.keys({ ...from, ...to }).flatMap((key) =>
      changesOf(ownValue(from, key), ownValue(to, key), [...path, key]),
    );
  }
  if (Array.isArray(from) && Array.isArray(to) && from.length === to.length) {
    return from.flatMap((item, index) => changesOf(item, to[index], [...path, String(index + 1)]));
  }
  return (from === undefined) === (to === undefined) && isSame(from, to) ? [] : [{ path, from, to }];
}

function Changes({ changes }: { changes: Change[] }) {
  const side = (word: string, value: Json | undefined, look: string) => (
    <div className={`min-w-0 rounded-md px-2 py-1 ${look}`}>
      <p className="text-xs text-muted">{word}</p>
      <Value value={value} />
    </div>
  );
  return (
    <section aria-label="Your changes" className="space-y-2 border-t pt-3">
      <h3 className="font-medium">Your changes</h3>
      {changes.length === 0 && <p className="text-muted">None yet.</p>}
      {changes.map(({ path, from, to }) => (
        <div key={JSON.stringify(path)} className="grid grid-cols-2 gap-x-2 gap-y-1">
          <p className="col-span-2 text-xs font-medium">
            <KeyName name={path.join(".") || "arguments"} />
          </p>
          {side("Was", from, "bg-bad-soft")}
          {side("Will be", to, "bg-good-soft")}
        </div>
      ))}
    </section>
  );
}

export function EditDialog({ approval, decide, onClose }: DecisionProps) {
  const tools = useToolsByName();
  const [args, setArgs] = useState<Json | undefined>(approval.args);
  const [comment, setComment] = useState("");
  const changes = changesOf(approval.args, args);
  const title = "Edit this call";
  if (!tools.data) {
    return (
      <Dialog title={title} onClose={onClose}>
        <Loaded query={tools}>{() => null}</Loaded>
      </Dialog>
    );
  }
  const schema = tools.data.get(approval.tool ?? "")?.input_schema ?? { type: "object" };
  return (
    <FormDialog
      title={title}
      submit="Approve with changes"
      disabled={changes.length === 0 || args === undefined}
      mutation={decide}
      onClose={onClose}
      onSubmit={() => decide.mutate({ decision: "edit", args, comment: comment.trim() || undefined })}
    >
      <About approval={approval} lead="Before your changes" />
      <SchemaForm
        schema={schema}
        label="Arguments"
        value={args}
        onChange={setArgs}
        problems={problemsOf(decide.error)}
      />
      {/* A change may lie beyond a fold. */}
      <UnfoldAll value>
        <Changes changes={changes} />
      </UnfoldAll>
      <Field
        label="Note (optional)"
        hint="The policy judges the edited call afresh. Earlier approvals do not carry over."
      >
        <Input value={comment} onChange={({ target }) => setComment(target.value)} />
      </Field>
      {COVERED_MARK}
    </FormDialog>
  );
}
