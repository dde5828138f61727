import { useMutation } from "@tanstack/react-query";
import { type ComponentProps, useState } from "react";
import { isDocumentName, mainDocumentIn } from "../../../src/lib/openapi-folder.ts";
import { api, type JsonObject } from "../app/api.ts";
import { TextField } from "../editor/fields.tsx";
import { fieldOf, partOf } from "../editor/part.ts";
import { withFields } from "../editor/problems.ts";
import { HeadersField } from "../editor/secret-fields.tsx";
import { GRID } from "../editor/section.tsx";
import { objectIn, textIn, without } from "../editor/values.ts";
import { buttonClass } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { problemsIn } from "../ui/problems.ts";
import { ErrorState } from "../ui/states.tsx";
import { ImportChoice, type ImportInput } from "./import-choice.tsx";

/** A longer document would make the page crawl if it were put in the field. */
const LONGEST_SHOWN = 200_000;

/** The first step of an import, which stores nothing. */
export function ImportDialog({ onClose }: { onClose(): void }) {
  const [input, setInput] = useState<JsonObject>({});
  const preview = useMutation({ mutationFn: () => api.tools.previewImport(input as ImportInput) });
  const load = useMutation({
    mutationFn: readSource,
    onSuccess(source) {
      preview.reset();
      setInput((before) => ({ ...without(before, ["files"]), ...source }));
    },
  });
  if (preview.data?.tools.length) {
    return <ImportChoice source={input as ImportInput} first={preview.data} onBack={preview.reset} onClose={onClose} />;
  }
  const part = { object: input, problems: problemsIn(preview.error), onChange: setInput };
  const document = fieldOf(part, "document");
  const text = textIn(document.value);
  const isLong = text.length > LONGEST_SHOWN;
  const others = Object.keys(objectIn(input.files)).length - 1;
  const { mutation } = withFields(preview, ["document", "base_url", "prefix", "headers"]);
  const nothing = preview.data && `It has no operation that can be imported. ${preview.data.skipped[0]?.reason ?? ""}`;
  return (
    <FormDialog title="Import from OpenAPI" submit="Preview" wide onSubmit={preview.mutate} {...{ mutation, onClose }}>
      <Field
        label="Document"
        hint={others > 0 ? `With ${plural(others, "other file")}.` : "OpenAPI 3 or Swagger 2, as JSON or YAML."}
        error={document.error ?? nothing}
      >
        <Textarea
          required={!isLong}
          spellCheck={false}
          className="h-36 font-mono"
          placeholder={isLong ? "The document is loaded, and too long to show." : undefined}
          value={isLong ? "" : text}
          onChange={({ target }) => document.onChange(target.value)}
        />
      </Field>
      <div className="flex flex-wrap gap-2">
        <Chooser label="Choose a file…" accept=".json,.yaml,.yml" onChosen={load.mutate} />
        <Chooser label="Choose a folder…" {...{ webkitdirectory: "" }} onChosen={load.mutate} />
      </div>
      <ErrorState error={load.error} />
      <div className={GRID}>
        <TextField
          label="Base URL"
          placeholder="The document's first server"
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
    </FormDialog>
  );
}

function Chooser({
  label,
  onChosen,
  ...rest
}: { label: string; onChosen(files: File[]): void } & ComponentProps<"input">) {
  return (
    <label className={`${buttonClass({ size: "small" })} cursor-pointer outline-accent focus-within:outline-2`}>
      {label}
      <input
        type="file"
        className="sr-only"
        onChange={({ target }) => target.files?.length && onChosen([...target.files])}
        {...rest}
      />
    </label>
  );
}

async function readSource(chosen: File[]): Promise<JsonObject> {
  if (chosen[0] && !chosen[0].webkitRelativePath) return { document: await chosen[0].text() };
  const texts = new Map<string, string>();
  for (const file of chosen) {
    const path = file.webkitRelativePath.replace(/^[^/]*\//, "");
    if (isDocumentName(path)) texts.set(path, await file.text());
  }
  const main = await mainDocumentIn([...texts.keys()], async (path) => texts.get(path) ?? "");
  // The main document is among the files too, since the others may refer back to it.
  const files = [...texts].map(([path, text]) => [pathFrom(main, path), text]);
  return { document: texts.get(main) ?? "", files: Object.fromEntries(files) };
}

/** The way from one file's folder to another file. */
function pathFrom(file: string, other: string): string {
  const [from, to] = [file.split("/").slice(0, -1), other.split("/")];
  while (from.length > 0 && from[0] === to[0]) for (const steps of [from, to]) steps.shift();
  return [...from.map(() => ".."), ...to].join("/");
}
