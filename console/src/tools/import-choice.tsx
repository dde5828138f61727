import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Reply, refresh } from "../app/api.ts";
import { TextField } from "../editor/fields.tsx";
import { useSecrets } from "../editor/queries.ts";
import { GRID } from "../editor/section.tsx";
import { textIn } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog, FormDialog } from "../ui/dialog.tsx";
import { Checkbox, Input } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";

export type ImportInput = Parameters<typeof api.tools.import>[0];
type Preview = Reply<typeof api.tools.previewImport>;
type Offered = Preview["tools"][number];

/** Of a larger API, few people want every operation. */
const MOST_CHOSEN_AT_FIRST = 25;
const ROWS_AT_ONCE = 200;

interface Props {
  source: ImportInput;
  first: Preview;
  onBack(): void;
  onClose(): void;
}

/** The second step of an import: the credentials, the operations, and where each secret would go. */
export function ImportChoice({ source, first, onBack, onClose }: Props) {
  const [credentials, setCredentials] = useState<Record<string, string>>({});
  const [shown, setShown] = useState({ preview: first, credentials });
  const [chosen, setChosen] = useState(
    () => new Set(first.tools.length > MOST_CHOSEN_AT_FIRST ? [] : first.tools.map(({ operation }) => operation)),
  );
  const [replace, setReplace] = useState(false);
  const { preview } = shown;
  const tools = preview.tools.filter(({ operation }) => chosen.has(operation));
  const again = useMutation({
    mutationFn: async () => ({ preview: await api.tools.previewImport({ ...source, credentials }), credentials }),
    onSuccess: setShown,
  });
  const store = useMutation({
    mutationFn: () =>
      api.tools.import({ ...source, credentials, replace, operations: tools.map(({ operation }) => operation) }),
    onSuccess: () => void refresh("tools"),
  });
  const references = useSecrets("secrets").data?.map(({ reference }) => reference) ?? [];
  if (store.data) return <Report report={store.data} onClose={onClose} />;
  // Nothing is stored with a credential until the page has shown where it goes.
  const isStale = shown.credentials !== credentials;
  const taken = tools.filter(({ exists }) => exists).length;
  function setCredential(scheme: string, text: string): void {
    const { [scheme]: _before, ...others } = credentials;
    setCredentials(text ? { ...others, [scheme]: text } : others);
  }
  return (
    <FormDialog
      title="Choose what to import"
      submit={isStale ? "Preview again" : `Import ${plural(tools.length, "tool")}`}
      wide
      onSubmit={isStale ? again.mutate : store.mutate}
      mutation={isStale ? again : store}
      disabled={!isStale && (tools.length === 0 || (taken > 0 && !replace))}
      aside={<Button onClick={onBack}>Back</Button>}
      onClose={onClose}
    >
      <div className={GRID}>
        {preview.security_schemes
          .filter(({ is_supported }) => is_supported)
          .map(({ name, takes }) => (
            <TextField
              key={name}
              label={`Credential for ${spellHidden(name)}`}
              hint={spellHidden(`It takes ${takes}.`)}
              placeholder="secret://NAME"
              suggestions={references}
              value={Object.hasOwn(credentials, name) ? credentials[name] : undefined}
              onChange={(value) => setCredential(name, textIn(value))}
            />
          ))}
      </div>
      {!isStale && <Destinations tools={tools.length > 0 ? tools : preview.tools} />}
      <Operations offered={preview.tools} {...{ chosen, setChosen }} />
      {taken > 0 && (
        <Checkbox
          label={`Replace ${plural(taken, "stored tool")} of the same name`}
          checked={replace}
          onChange={({ target }) => setReplace(target.checked)}
        />
      )}
      <Remarks title="Warnings" remarks={preview.warnings.filter(({ operation }) => chosen.has(operation))} />
      <Remarks title="Cannot be imported" remarks={preview.skipped} />
    </FormDialog>
  );
}

function Destinations({ tools }: { tools: Offered[] }) {
  const sent = new Map<string, Set<string>>();
  for (const { url, secrets } of tools) {
    const { origin } = new URL(url);
    sent.set(origin, new Set([...(sent.get(origin) ?? []), ...secrets]));
  }
  return [...sent].map(([origin, secrets]) => (
    <Notice key={origin} tone={secrets.size > 0 ? "warn" : "neutral"}>
      <strong>{origin}</strong> gets {[...secrets].join(", ") || "no secret"}
      {secrets.size > 0 && origin.startsWith("http:") && ", unencrypted"}.
    </Notice>
  ));
}

interface OperationsProps {
  offered: Offered[];
  chosen: Set<string>;
  setChosen(chosen: Set<string>): void;
}

function Operations({ offered, chosen, setChosen }: OperationsProps) {
  const [sought, setSought] = useState("");
  const words = sought.trim().toLowerCase();
  const found = offered.filter(({ name, operation, summary, tags, side_effect }) =>
    [name, operation, summary, side_effect, ...tags].join(" ").toLowerCase().includes(words),
  );
  function choose(tools: Offered[], isChosen: boolean): void {
    const next = new Set(chosen);
    for (const { operation } of tools) next[isChosen ? "add" : "delete"](operation);
    setChosen(next);
  }
  return (
    <section aria-label="Operations" className="space-y-2">
      <div className="flex flex-wrap items-center gap-2">
        <Input
          type="search"
          aria-label="Find an operation"
          placeholder="Find an operation"
          className="basis-full sm:flex-1"
          value={sought}
          onChange={({ target }) => setSought(target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
        <Button onClick={() => choose(found, true)}>Choose all {found.length}</Button>
        <Button onClick={() => choose(found, false)}>Choose none</Button>
      </div>
      <ul className="max-h-72 divide-y overflow-y-auto rounded-lg border wrap-anywhere">
        {found.slice(0, ROWS_AT_ONCE).map((tool) => (
          <li key={tool.operation} className="px-3 py-1">
            <Checkbox
              label={`${tool.name}${tool.is_deprecated ? " (deprecated)" : ""}${tool.exists ? " (exists)" : ""}`}
              hint={spellHidden(`${tool.operation}, a ${tool.side_effect}. ${tool.summary}`)}
              checked={chosen.has(tool.operation)}
              onChange={({ target }) => choose([tool], target.checked)}
            />
          </li>
        ))}
        {found.length === 0 && <li className="px-3 py-2 text-muted">No operation matches that.</li>}
        {found.length > ROWS_AT_ONCE && (
          <li className="px-3 py-2 text-muted">Search to see the other {found.length - ROWS_AT_ONCE}.</li>
        )}
      </ul>
    </section>
  );
}

function Remarks({ title, remarks }: { title: string; remarks: Preview["skipped"] }) {
  if (remarks.length === 0) return null;
  return (
    <details className="space-y-1">
      <summary className="cursor-pointer font-medium">
        {title} ({remarks.length})
      </summary>
      <Rows rows={remarks.map(({ operation, reason }) => [operation, reason])} />
    </details>
  );
}

function Rows({ rows }: { rows: [what: string, note: string][] }) {
  return (
    <ul className="divide-y rounded-lg border">
      {rows.map(([what, note]) => (
        <li key={what + note} className="px-3 py-1.5">
          <Text>{what}</Text>
          <p className="text-xs text-muted">
            <Text>{note}</Text>
          </p>
        </li>
      ))}
    </ul>
  );
}

function Report({ report, onClose }: { report: Reply<typeof api.tools.import>; onClose(): void }) {
  const { tools, skipped } = report;
  return (
    <Dialog title={`Imported ${plural(tools.length, "tool")}`} onClose={onClose} wide>
      <Remarks title="Skipped" remarks={skipped} />
      <section aria-label="Imported">
        <Rows rows={tools.map(({ name, operation, side_effect }) => [name, `${operation}, a ${side_effect}`])} />
      </section>
      <Actions>
        <Button variant="primary" onClick={onClose}>
          Done
        </Button>
      </Actions>
    </Dialog>
  );
}
