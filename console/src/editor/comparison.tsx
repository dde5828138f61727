import { type Json, OnceoverError } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { CodeEditor } from "./code-editor.tsx";
import { isSame } from "./values.ts";
import { writeText } from "./write-text.ts";

export function Comparison({ label, before, after }: { label: string; before: Json; after: Json }) {
  if (isSame(before, after)) return <p className="rounded-lg border p-6 text-center text-muted">They are the same.</p>;
  const [original, value] = [writeText(before, "yaml"), writeText(after, "yaml")];
  return (
    <div className="overflow-hidden rounded-lg border">
      <CodeEditor
        key={value}
        label={label}
        language="yaml"
        value={value}
        comparedWith={original}
        className="max-h-[45dvh]"
      />
    </div>
  );
}

/** Whether a save was refused because its `base_version` is no longer the current one. */
export const isStale = (error: unknown) =>
  error instanceof OnceoverError && error.code === "conflict" && "version" in error.details;

interface Props {
  theirs: Json;
  mine: Json;
  onClose(): void;
  onTakeTheirs(): void;
  onKeepMine(): void;
}

export function ConflictDialog({ theirs, mine, onClose, onTakeTheirs, onKeepMine }: Props) {
  return (
    <Dialog title="Someone else saved first" onClose={onClose} wide>
      <div className="space-y-3">
        <p className="text-muted">
          Yours was not saved. It would remove the lines that are struck out, and add the green ones.
        </p>
        <Comparison label="Theirs and yours" before={theirs} after={mine} />
        <Actions>
          <Button onClick={onClose}>Keep editing</Button>
          <Button onClick={onTakeTheirs}>Discard mine</Button>
          <Button variant="danger" onClick={onKeepMine}>
            Replace theirs
          </Button>
        </Actions>
      </div>
    </Dialog>
  );
}
