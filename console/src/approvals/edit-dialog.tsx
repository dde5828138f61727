import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { stringifyJson } from "../../../src/lib/json.ts";
import { api, isJsonObject, type Json, type Reply } from "../app/api.ts";
import { useToolsByName } from "../app/tool-list.ts";
import { isSame, ownValue } from "../editor/values.ts";
import { Dialog, FormDialog } from "../ui/dialog.tsx";
import { Field, Input } from "../ui/field.tsx";
import { problemsOf } from "../ui/problems.ts";
import { SchemaForm } from "../ui/schema-form.tsx";
import { ErrorState, Loaded, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { KeyName, UnfoldAll, Value } from "../ui/value.tsx";
import { wordAsk } from "./background.tsx";
import { COVERED_MARK, RepeatWarning } from "./card-parts.tsx";
import { EvidenceView, UndoNote } from "./evidence.tsx";
import type { DecisionProps } from "./queries.ts";
import { About } from "./reply-dialogs.tsx";

const TYPING_PAUSE_MS = 250;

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

/** The edit as the server judges it, once the typing has paused. It never gives that of other arguments. */
function useEditPreview(id: string, args: Json | undefined) {
  return useQuery({
    queryKey: ["edit-preview", id, args === undefined ? null : stringifyJson(args)],
    async queryFn({ signal }) {
      await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
      signal.throwIfAborted();
      return api.approvals.preview(id, { args: args ?? null });
    },
    enabled: args !== undefined,
    // What is on the screen must not change under the button. The server asks again if it is out of date.
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
    retry: false,
  });
}

type Edited = { edit: Reply<typeof api.approvals.preview> };

/** Whom an edit waits for, if the editor's own vote is not enough. */
export function StillNeeds({ edit: { asks, is_enough } }: Edited) {
  const needs = asks.filter(({ votes, quorum }) => votes < quorum).map(wordAsk);
  return is_enough ? null : (
    <Notice>
      <Text>{`It will then wait for ${needs.join(", and ")}.`}</Text>
    </Notice>
  );
}

function NewCall({ edit }: Edited) {
  const { preview, preview_error, repeat_of, args } = edit;
  return (
    <>
      {preview && <About approval={{ preview, tool: null }} lead="After your changes" />}
      <EvidenceView of={edit} />
      {(edit.can_undo || edit.no_undo_reason) && <UndoNote of={edit} />}
      {preview_error && (
        <Notice tone="warn">
          <Text>{`The tool could not preview this call: ${preview_error}`}</Text>
        </Notice>
      )}
      {repeat_of && <RepeatWarning of={repeat_of} args={args} />}
      <StillNeeds edit={edit} />
    </>
  );
}

export function EditDialog({ approval, decide, onClose }: DecisionProps) {
  const tools = useToolsByName();
  const [args, setArgs] = useState<Json | undefined>(approval.args);
  const [comment, setComment] = useState("");
  const changes = changesOf(approval.args, args);
  const edit = useEditPreview(approval.id, changes.length > 0 ? args : undefined);
  const problems = problemsOf(edit.error ?? decide.error);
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
      disabled={changes.length === 0 || args === undefined || edit.isFetching}
      mutation={decide}
      onClose={onClose}
      onSubmit={() =>
        edit.data
          ? decide.mutate({ decision: "edit", args, preview: edit.data.preview, comment: comment.trim() || undefined })
          : void edit.refetch()
      }
    >
      <About approval={approval} lead="Before your changes" />
      <SchemaForm schema={schema} label="Arguments" value={args} onChange={setArgs} problems={problems} />
      {/* A change may lie beyond a fold. */}
      <UnfoldAll value>
        <Changes changes={changes} />
        <div aria-live="polite" className="space-y-2">
          {edit.isFetching && <p className="text-muted">Checking the edited call…</p>}
          {edit.data && <NewCall edit={edit.data} />}
          <ErrorState error={edit.error} />
        </div>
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
