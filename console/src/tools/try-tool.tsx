import { useMutation } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { Play } from "lucide-react";
import { useState } from "react";
import type { ToolSpec } from "../../../src/core/model/tool.ts";
import { api, type Json } from "../app/api.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { useTools } from "../app/tool-list.ts";
import { objectIn } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { SchemaForm } from "../ui/schema-form.tsx";
import { Notice } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { Value } from "../ui/value.tsx";

const WAIT_SECONDS = 30;

/** A button that calls a read tool. The call is a run like any other, so policy judges it and the journal has it. */
export function TryTool({ name }: { name: string }) {
  const [isOpen, setOpen] = useState(false);
  const spec = useTools().data?.tools.find((tool) => tool.name === name);
  if (!useHasRole(BUILDERS) || spec?.side_effect !== "read") return null;
  return (
    <>
      <Button icon={Play} onClick={() => setOpen(true)}>
        Test
      </Button>
      {isOpen && <TryDialog spec={spec} onClose={() => setOpen(false)} />}
    </>
  );
}

function TryDialog({ spec, onClose }: { spec: ToolSpec; onClose(): void }) {
  const [args, setArgs] = useState<Json>();
  const call = useMutation({
    async mutationFn() {
      const run = await api.runs.create({ tool: spec.name, args: objectIn(args), wait: WAIT_SECONDS });
      const [listed] = (await api.runs.actions(run.id)).actions;
      // A list leaves a large result out.
      return { run, action: listed?.omitted ? await api.actions.get(listed.id) : listed };
    },
  });
  const { run, action } = call.data ?? {};
  const error = action?.error ?? run?.error;
  return (
    <FormDialog
      title={`Test ${spellHidden(spec.name)}`}
      submit="Call it"
      wide
      onSubmit={call.mutate}
      mutation={call}
      onClose={onClose}
    >
      <p className="text-muted">This is a real call of the tool as it is saved, and the policy applies.</p>
      {Object.keys(objectIn(spec.input_schema.properties)).length > 0 && (
        <SchemaForm schema={spec.input_schema} value={args} onChange={setArgs} />
      )}
      {run && (
        <section aria-label="Outcome" className="space-y-2">
          <Notice tone={error ? "bad" : action?.status === "succeeded" ? "good" : "neutral"}>
            <Text>{error?.message ?? `The call's status is ${action?.status ?? run.status}.`}</Text>{" "}
            <Link to="/runs/$id" params={{ id: run.id }} className="link">
              Open the run
            </Link>
          </Notice>
          {action?.status === "succeeded" && <Value value={action.result ?? null} />}
        </section>
      )}
    </FormDialog>
  );
}
