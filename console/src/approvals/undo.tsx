import { useQuery } from "@tanstack/react-query";
import { Link, useNavigate } from "@tanstack/react-router";
import { Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type Run } from "../app/api.ts";
import { APPROVERS, STARTERS, useHasRole } from "../app/me.ts";
import { hasEnded } from "../runs/names.ts";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Input } from "../ui/field.tsx";
import { Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { useChange } from "./queries.ts";

export function ActionLink({ id, children }: { id: string; children: ReactNode }) {
  return (
    <Link to="/actions/$actionId" params={{ actionId: id }} className="underline">
      {children}
    </Link>
  );
}

/** On the card of an undo. A reason that names the first call tells of a change to its target. */
export function UndoOf({ id, reasons }: { id: string; reasons: string[] }) {
  const changes = reasons.filter((reason) => reason.includes(`changed since ${id}`));
  return (
    <Notice tone={changes.length > 0 ? "warn" : undefined}>
      This undoes <ActionLink id={id}>an earlier call</ActionLink>.{" "}
      <Text>{changes.join(" ").replaceAll(id, "then")}</Text>
    </Notice>
  );
}

const WORDS = {
  actions: ["Undo this action?", "The call that reverses it takes the gate, so it may wait for an approval."],
  runs: [
    "Undo this run?",
    "Its writes are reversed one by one, the latest first, and each may wait for an approval. Any that cannot be undone are listed.",
  ],
} as const;

/** Starts an undo, and opens its run. */
export function UndoButton({ of, id }: { of: keyof typeof WORDS; id: string }) {
  const [isAsking, setAsking] = useState(false);
  const [why, setWhy] = useState("");
  const navigate = useNavigate();
  const undo = useChange(async () => {
    const run = await api[of].undo(id, { why: why.trim() || undefined });
    await navigate({ to: "/runs/$runId", params: { runId: run.id } });
  });
  const [title, words] = WORDS[of];
  if (!useHasRole([...APPROVERS, ...STARTERS])) return null;
  return (
    <>
      <Button icon={Undo2} onClick={() => setAsking(true)}>
        {of === "runs" ? "Undo run" : "Undo"}
      </Button>
      {isAsking && (
        <FormDialog
          title={title}
          submit="Yes, undo it"
          mutation={undo}
          onClose={() => setAsking(false)}
          onSubmit={() => undo.mutate(undefined)}
        >
          <p>{words}</p>
          <Field label="Why (optional)" hint="Approvers are shown this.">
            <Input value={why} onChange={({ target }) => setWhy(target.value)} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}

/** Shown once a run has ended with a write that can be undone. */
export function UndoRunButton({ run }: { run: Run }) {
  const { data: canUndo } = useQuery({
    queryKey: ["actions", "undoable", run.id],
    enabled: hasEnded(run) && run.kind !== "undo",
    async queryFn({ signal }) {
      const filter = { side_effect: "write", status: "succeeded", limit: 1000 } as const;
      const { actions, next_cursor } = await api.runs.actions(run.id, filter, { signal });
      return next_cursor !== null || actions.some(({ can_undo, undoes }) => can_undo && !undoes);
    },
  });
  return canUndo ? <UndoButton of="runs" id={run.id} /> : null;
}
