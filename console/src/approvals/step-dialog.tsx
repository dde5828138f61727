import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { PlanStep, StepChange } from "../../../src/core/model/plan.ts";
import { api, isJsonObject, type Json } from "../app/api.ts";
import { useToolsByName } from "../app/tool-list.ts";
import { Dialog, FormDialog } from "../ui/dialog.tsx";
import { SchemaForm } from "../ui/schema-form.tsx";
import { Loaded } from "../ui/states.tsx";
import type { Reviewed } from "./queries.ts";
import { About } from "./reply-dialogs.tsx";
import type { PlanEdit } from "./use-plan-edit.ts";

interface Props {
  approval: Reviewed;
  step: PlanStep;
  edit: PlanEdit;
  onClose(): void;
}

const TITLE = "Edit this step";

/** Changes one step's arguments on the card. It decides nothing. */
export function StepDialog({ approval, step, edit, onClose }: Props) {
  const tools = useToolsByName();
  const [args, setArgs] = useState<Json | undefined>(step.args);
  // Arguments that are refused stay in the form, where they can be put right.
  const keep = useMutation({
    async mutationFn(change: StepChange) {
      const steps = edit.with(change);
      if (steps.length > 0) await api.approvals.preview(approval.id, { steps });
      edit.change(change);
    },
    onSuccess: onClose,
  });
  if (!tools.data) {
    return (
      <Dialog title={TITLE} onClose={onClose}>
        <Loaded query={tools}>{() => null}</Loaded>
      </Dialog>
    );
  }
  // A placeholder is text, even where the tool takes a number.
  const schema = (step.references.length === 0 && tools.data.get(step.tool)?.input_schema) || { type: "object" };
  return (
    <FormDialog
      title={TITLE}
      submit="Keep the change"
      disabled={!isJsonObject(args)}
      mutation={keep}
      onClose={onClose}
      onSubmit={() => isJsonObject(args) && keep.mutate({ id: step.id, args })}
    >
      <About approval={step} lead="Before your changes" />
      <SchemaForm schema={schema} label="Arguments" value={args} onChange={setArgs} />
      <p className="text-muted">
        The card then shows what the edited step would do. Nothing is sent until you approve.
      </p>
    </FormDialog>
  );
}
