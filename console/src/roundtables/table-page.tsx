import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { Play } from "lucide-react";
import { useState } from "react";
import { useParam } from "../app/address.ts";
import { api } from "../app/api.ts";
import { BUILDERS, STARTERS, useHasRole } from "../app/me.ts";
import { formatDuration } from "../runs/figures.ts";
import { RunsTable } from "../runs/runs-table.tsx";
import { ActionDialog } from "../ui/action-dialog.tsx";
import { BackLink } from "../ui/back-link.tsx";
import { Button } from "../ui/button.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { spellHidden } from "../ui/text.tsx";
import { Details, FoldedText } from "../ui/value.tsx";
import { MODES, type Roundtable, titleOf, WRITE_POLICIES } from "./table.ts";
import { TableDialog } from "./table-dialog.tsx";

const BACK = <BackLink to="/roundtables">Roundtables</BackLink>;

export default function TablePage() {
  const id = useParam("tableId");
  const query = useQuery({ queryKey: ["roundtables", "one", id], queryFn: () => api.roundtables.get(id) });
  if (query.data) return <TableView key={id} table={query.data} />;
  return (
    <Page title="Roundtable" above={BACK}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function TableView({ table }: { table: Roundtable }) {
  const { id, source, task_text, approval_timeout_seconds: timeout } = table;
  const [dialog, setDialog] = useState<"edit" | "start">();
  const [mayEdit, mayStart] = [useHasRole(BUILDERS), useHasRole(STARTERS)];
  const close = () => setDialog(undefined);
  const actions = (
    <>
      {mayEdit && source === "api" && <Button onClick={() => setDialog("edit")}>Edit</Button>}
      {mayStart && (
        <Button variant="primary" icon={Play} onClick={() => setDialog("start")}>
          Start
        </Button>
      )}
    </>
  );
  return (
    <Page
      title={spellHidden(titleOf(table))}
      above={BACK}
      actions={actions}
      description={source === "config" && "It is set in the config file."}
    >
      <div className="card p-4">
        <Details
          rows={[
            ["Task", task_text ? <FoldedText key="task">{task_text}</FoldedText> : "Given with each run"],
            ["Seats", table.seat_agent_ids.join(", ")],
            ["Turns", MODES[table.mode]],
            ["Manager", table.manager_agent_id],
            ["Most rounds", table.max_rounds],
            ["Writes", table.write_policy && WRITE_POLICIES[table.write_policy]],
            ["Approvals expire", timeout && `After ${formatDuration(timeout * 1000)}`],
          ]}
        />
      </div>
      <h2 className="font-semibold">Runs</h2>
      <Paged
        queryKey={["runs", "of-roundtable", id]}
        read={(cursor) => api.runs.list({ roundtable_id: id, limit: 20, cursor })}
        rowsOf={({ runs }) => runs}
        empty={<Empty title="It has not run yet" />}
      >
        {(runs) => <RunsTable runs={runs} to="/runs/$runId/rounds" />}
      </Paged>
      {dialog === "edit" && <TableDialog table={table} onClose={close} />}
      {dialog === "start" && <StartDialog table={table} onClose={close} />}
    </Page>
  );
}

function StartDialog({ table, onClose }: { table: Roundtable; onClose(): void }) {
  const [input, setInput] = useState("");
  const navigate = useNavigate();
  const start = useMutation({
    mutationFn: () => api.roundtables.run(table.id, { input: input.trim() || undefined }),
    onSuccess: ({ id }) => navigate({ to: "/runs/$runId/rounds", params: { runId: id } }),
  });
  return (
    <ActionDialog title={spellHidden(`Start ${titleOf(table)}`)} verb="Start the run" action={start} onClose={onClose}>
      <Field
        label={table.task_text ? "Add to the task (optional)" : "Task"}
        hint="This is a real run: its tools act, as the policy allows."
      >
        <Textarea required={!table.task_text} value={input} onChange={({ target }) => setInput(target.value)} />
      </Field>
    </ActionDialog>
  );
}
