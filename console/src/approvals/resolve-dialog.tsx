import { useState } from "react";
import { type Approval, api, type Json } from "../app/api.ts";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { Text } from "../ui/text.tsx";
import { Value } from "../ui/value.tsx";
import { COVERED_MARK } from "./card-parts.tsx";
import { useChange } from "./queries.ts";
import { About } from "./reply-dialogs.tsx";

export const WAYS = {
  happened: {
    label: "It happened",
    effect: "Choose this if you found it there. The run goes on as if the call had succeeded, and nothing is sent.",
    submit: "Mark as done",
    past: "Marked as done",
  },
  retry: {
    label: "Send it again",
    effect: "Choose this only if you are sure that it did not happen. If it did, it will happen twice.",
    submit: "Send once more",
    past: "Sent again",
  },
  abandon: {
    label: "Leave it",
    effect:
      "Choose this if you cannot tell, or no longer want it. Nothing is sent, and the agent is told that it may have happened.",
    submit: "Give up on it",
    past: "Given up",
  },
};
export type Way = keyof typeof WAYS;

interface Props {
  id: string;
  about: Pick<Approval, "preview" | "tool">;
  args: Json | undefined;
  outcome: Way;
  attempt: number;
  /** Whose approval a retry needs, if the reader's own is not enough. */
  needs: string | undefined;
  onClose(): void;
}

export function ResolveDialog({ id, about, args, outcome, attempt, needs, onClose }: Props) {
  const [found, setFound] = useState("");
  const { label, effect, submit } = WAYS[outcome];
  const asksOthers = outcome === "retry" && needs !== undefined;
  const comment = found.trim() || undefined;
  const resolve = useChange(() =>
    api.actions
      .resolve(id, { outcome, attempt, comment, result: outcome === "happened" ? comment : undefined })
      .then(onClose),
  );
  return (
    <FormDialog
      title={label}
      submit={asksOthers ? "Ask to send it again" : submit}
      danger={outcome === "retry"}
      mutation={resolve}
      onClose={onClose}
      onSubmit={() => resolve.mutate(undefined)}
    >
      <About approval={about} />
      {!about.preview && (
        <div className="rounded-lg bg-page px-3 py-2">
          <Value value={args} />
        </div>
      )}
      <p>{effect}</p>
      {asksOthers && (
        <p>
          <Text>{`Like the first attempt, it takes ${needs}. It waits in the inbox until then.`}</Text>
        </p>
      )}
      <Field
        label="What you found (optional)"
        hint={
          outcome === "happened"
            ? "Such as a reference number. The agent gets it as the result."
            : "It is kept on record."
        }
      >
        <Textarea value={found} onChange={({ target }) => setFound(target.value)} />
      </Field>
      {outcome === "retry" && COVERED_MARK}
    </FormDialog>
  );
}
