import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, type JsonObject, type Reply, refresh } from "../app/api.ts";
import { TextField } from "../editor/fields.tsx";
import { fieldOf, partOf } from "../editor/part.ts";
import { withFields } from "../editor/problems.ts";
import { HeadersField } from "../editor/secret-fields.tsx";
import { GRID } from "../editor/section.tsx";
import { textIn } from "../editor/values.ts";
import { Button, buttonClass } from "../ui/button.tsx";
import { Actions, Dialog, FormDialog } from "../ui/dialog.tsx";
import { Checkbox, Field, Textarea } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { problemsIn } from "../ui/problems.ts";
import { ErrorState } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";

type Input = Parameters<typeof api.tools.import>[0];

export function ImportDialog({ onClose }: { onClose(): void }) {
  const [input, setInput] = useState<JsonObject>({});
  const load = useMutation({
    mutationFn: (file: File) => file.text(),
    onSuccess(document) {
      store.reset();
      setInput((before) => ({ ...before, document }));
    },
  });
  const store = useMutation({
    mutationFn: () => api.tools.import(input as Input),
    onSuccess: () => void refresh("tools"),
  });
  if (store.data) return <Report report={store.data} onClose={onClose} />;
  const part = { object: input, problems: problemsIn(store.error), onChange: setInput };
  const [document, replace] = [fieldOf(part, "document"), fieldOf(part, "replace")];
  const { mutation } = withFields(store, ["document", "base_url", "prefix", "headers"]);
  return (
    <FormDialog title="Import from OpenAPI" submit="Import" wide onSubmit={store.mutate} {...{ mutation, onClose }}>
      <Field
        label="Document"
        hint="OpenAPI 3.0 or 3.1, as JSON or YAML. Each operation becomes a tool."
        error={document.error}
      >
        <Textarea
          required
          spellCheck={false}
          className="h-36 font-mono"
          value={textIn(document.value)}
          onChange={({ target }) => document.onChange(target.value)}
        />
      </Field>
      <label className={`${buttonClass({ size: "small" })} cursor-pointer outline-accent focus-within:outline-2`}>
        Choose a file…
        <input
          type="file"
          accept=".json,.yaml,.yml"
          className="sr-only"
          onChange={({ target }) => target.files?.[0] && load.mutate(target.files[0])}
        />
      </label>
      <ErrorState error={load.error} />
      <div className={GRID}>
        <TextField
          label="Base URL"
          placeholder="The document's first server"
          hint="The headers are sent there, so check it."
          suggestions={[]}
          {...fieldOf(part, "base_url")}
        />
        <TextField
          label="Prefix for the names"
          placeholder="Such as shop_"
          suggestions={[]}
          {...fieldOf(part, "prefix")}
        />
        <HeadersField part={partOf(part, "headers")} isInDialog />
      </div>
      <Checkbox
        label="Replace stored tools that have the same names"
        checked={replace.value === true}
        onChange={({ target }) => replace.onChange(target.checked)}
      />
    </FormDialog>
  );
}

function Report({ report, onClose }: { report: Reply<typeof api.tools.import>; onClose(): void }) {
  const { tools, skipped, warnings } = report;
  const lists = {
    Skipped: skipped.map(({ operation, reason }) => [operation, reason]),
    "Imported with a part left out": warnings.map(({ operation, reason }) => [operation, reason]),
    Imported: tools.map(({ name, operation, side_effect }) => [name, `${operation}, a ${side_effect}`]),
  };
  return (
    <Dialog title={`Imported ${plural(tools.length, "tool")}`} onClose={onClose} wide>
      {Object.entries(lists).map(
        ([title, rows]) =>
          rows.length > 0 && (
            <section key={title} aria-label={title} className="mb-3 space-y-1">
              <h3 className="font-medium">{title}</h3>
              <ul className="divide-y rounded-lg border">
                {rows.map(([what = "", note = ""]) => (
                  <li key={what + note} className="px-3 py-1.5">
                    <Text>{what}</Text>
                    <p className="text-xs text-muted">
                      <Text>{note}</Text>
                    </p>
                  </li>
                ))}
              </ul>
            </section>
          ),
      )}
      <Actions>
        <Button variant="primary" onClick={onClose}>
          Done
        </Button>
      </Actions>
    </Dialog>
  );
}
