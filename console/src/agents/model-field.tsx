import { useAgents } from "../app/lists.ts";
import { type FieldProps, TextField } from "../editor/fields.tsx";
import { useProviders } from "../editor/queries.ts";
import { textIn } from "../editor/values.ts";

/** The models that other agents use. No provider lists its own. */
export function useModels(): string[] {
  return [...new Set(useAgents().data?.flatMap(({ config }) => textIn(config.model) || []))];
}

export function ModelField(props: FieldProps) {
  const providers = useProviders().data?.map(({ name }) => name);
  const known = providers?.length ? `Providers: ${providers.join(", ")}.` : "Add a provider in Settings.";
  return (
    <TextField
      {...props}
      placeholder={props.placeholder ?? "provider:model"}
      hint={props.hint ?? `${providers ? known : ""} For a trial, fake:Hello answers “Hello”.`}
      suggestions={[...useModels(), ...(providers ?? []).map((name) => `${name}:`)]}
    />
  );
}
