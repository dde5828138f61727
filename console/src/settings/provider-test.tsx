import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useModels } from "../agents/model-field.tsx";
import { api } from "../app/api.ts";
import { Section } from "../editor/section.tsx";
import { Button } from "../ui/button.tsx";
import { Field, Input } from "../ui/field.tsx";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";

export function ProviderTest({ name }: { name: string }) {
  const inUse = useModels().find((one) => one.startsWith(`${name}:`));
  const [typed, setTyped] = useState<string>();
  const model = typed ?? inUse?.slice(name.length + 1) ?? "";
  const { mutate, data, error, isPending } = useMutation({ mutationFn: () => api.providers.test(name, { model }) });
  return (
    <Section title="Test" note="Asks a model for one small tool call, with the settings as they were last saved.">
      <form
        className="card space-y-3 p-4"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <div className="flex items-end gap-2">
          <Field label="Model" className="flex-1">
            <Input required spellCheck={false} value={model} onChange={({ target }) => setTyped(target.value)} />
          </Field>
          <Button type="submit" className="mb-1" busy={isPending}>
            Test
          </Button>
        </div>
        <ErrorState error={error} />
        <div aria-live="polite" className="empty:hidden">
          {data && (
            <Notice tone={data.ok ? "good" : "bad"}>
              <Text>{data.problem ?? `${data.model} called a tool.`}</Text>
            </Notice>
          )}
        </div>
      </form>
    </Section>
  );
}
