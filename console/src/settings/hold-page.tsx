import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { wordScope } from "../../../src/core/model/placed-hold.ts";
import { api, refresh } from "../app/api.ts";
import { useHold } from "../app/hold-banner.tsx";
import { useAgents } from "../app/lists.ts";
import { useNames } from "../app/me.ts";
import { useTools } from "../app/tool-list.ts";
import { Section } from "../editor/section.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Input, Select } from "../ui/field.tsx";
import { LIST, None, Row } from "../ui/list.tsx";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { SettingsPage } from "./settings-page.tsx";

export default function HoldPage() {
  const [query, nameOf] = [useHold(), useNames()];
  const [isPlacing, setPlacing] = useState(false);
  return (
    <SettingsPage tab="Hold">
      <Section
        title="Stop unasked writes"
        note="Under a hold, each write asks a person, whatever a rule, a grant or an earlier approval allowed. Reads go on. Lift a hold in its banner."
        actions={
          <Button variant="danger" onClick={() => setPlacing(true)}>
            Place a hold…
          </Button>
        }
      >
        <Loaded query={query}>
          {({ placed }) =>
            placed.length === 0 ? (
              <None>No admin has placed a hold.</None>
            ) : (
              <ul className={LIST}>
                {placed.map((hold) => (
                  <Row
                    key={hold.id}
                    title={<Text>{wordScope(hold)}</Text>}
                    note={
                      <>
                        Placed by <Text>{hold.placed_by ? nameOf(hold.placed_by) : "the server's key"}</Text>{" "}
                        <RelativeTime at={hold.placed_at} />
                      </>
                    }
                  />
                ))}
              </ul>
            )
          }
        </Loaded>
      </Section>
      {isPlacing && <PlaceDialog onClose={() => setPlacing(false)} />}
    </SettingsPage>
  );
}

const SCOPES = {
  agent: ["One agent's writes", "Agent", "Its sub-agents and cells are held too."],
  tool: ["One tool's writes", "Tool", "* stands for any text, as in crm.*"],
  app: ["One guarded app's writes", "App", undefined],
} as const;

function PlaceDialog({ onClose }: { onClose(): void }) {
  const [scope, setScope] = useState<keyof typeof SCOPES | "">("");
  const [name, setName] = useState("");
  const [reason, setReason] = useState("");
  const listId = useId();
  const known = { agent: useAgents().data, tool: useTools().data?.tools, app: [] };
  const mutation = useMutation({
    mutationFn: () => api.hold.place({ reason, ...(scope && { [scope]: name }) }),
    onSuccess: () => refresh("hold").then(onClose),
  });
  return (
    <FormDialog title="Place a hold" submit="Hold" danger onSubmit={() => mutation.mutate()} {...{ mutation, onClose }}>
      <Field label="What to hold">
        <Select
          value={scope}
          onChange={({ target }) => {
            setScope(target.value as typeof scope);
            setName("");
          }}
        >
          <option value="">All writes</option>
          {Object.entries(SCOPES).map(([value, [words]]) => (
            <option key={value} value={value}>
              {words}
            </option>
          ))}
        </Select>
      </Field>
      {scope && (
        <Field label={SCOPES[scope][1]} hint={SCOPES[scope][2]}>
          <Input
            required
            pattern=".*\S.*"
            list={listId}
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
          <datalist id={listId}>
            {known[scope]?.map((one) => (
              <option key={one.name} value={one.name} />
            ))}
          </datalist>
        </Field>
      )}
      <Field label="Reason" hint="Optional. Everyone sees it, and so does each approval.">
        <Input maxLength={500} value={reason} onChange={({ target }) => setReason(target.value)} />
      </Field>
    </FormDialog>
  );
}
