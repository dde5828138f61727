import { useAgents } from "../app/lists.ts";
import { type Choice, ChoiceField, JsonField, NumberField, TextField } from "../editor/fields.tsx";
import { NamesField } from "../editor/names-field.tsx";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { useToolNames } from "../editor/queries.ts";
import { FieldGroup, Fold } from "../editor/section.tsx";
import { Checkbox } from "../ui/field.tsx";
import { MODEL_KEYS } from "./config.ts";
import { ModelField, useModels } from "./model-field.tsx";

export const PATTERN_HINT = "* stands for any characters, as in crm.*";
const PLANS = { label: "It may hand in a plan", hint: "Several calls, which people approve at once." };
export const ASKS = { label: "It may ask the user questions", hint: "The run waits for the answer." };

const MODES: Choice[] = [
  ["direct", "One by one"],
  ["code", "From code that it writes"],
];
const LANGUAGES: Choice[] = [
  ["javascript", "JavaScript"],
  ["python", "Python"],
];
const NUMBERS = {
  temperature: "Temperature",
  max_output_tokens: "Most output tokens",
  top_p: "Top p",
  top_k: "Top k",
  presence_penalty: "Presence penalty",
  frequency_penalty: "Frequency penalty",
  seed: "Seed",
};

export function BuiltInFields({ part }: { part: Part }) {
  const tools = useToolNames();
  const agents = useAgents().data?.map(({ name }) => name);
  const asks = fieldOf(part, "ask_user");
  const plans = fieldOf(part, "plans");
  const wide = { className: "col-span-full" };
  return (
    <>
      <FieldGroup title="Model and instructions">
        <ModelField label="Model" {...wide} {...fieldOf(part, "model")} />
        <TextField
          label="Instructions"
          hint="The system prompt."
          className="col-span-full [&_textarea]:min-h-28"
          {...fieldOf(part, "instructions")}
        />
      </FieldGroup>
      <FieldGroup title="What it can use">
        <NamesField label="Tools" hint={PATTERN_HINT} suggestions={tools} {...wide} {...fieldOf(part, "tools")} />
        <NamesField
          label="Except these tools"
          placeholder="None"
          suggestions={tools}
          {...fieldOf(part, "excluded_tools")}
        />
        <NamesField
          label="Sub-agents"
          placeholder="None"
          hint="It can hand tasks to these."
          suggestions={agents}
          {...fieldOf(part, "agents")}
        />
        <ChoiceField
          label="It calls tools"
          placeholder="One by one (default)"
          hint="Each call meets the policy either way."
          choices={MODES}
          {...fieldOf(part, "tool_mode")}
        />
        {part.object.tool_mode === "code" && (
          <ChoiceField
            label="Language of the code"
            placeholder="JavaScript (default)"
            choices={LANGUAGES}
            {...fieldOf(part, "code_language")}
          />
        )}
        <div {...wide}>
          <Checkbox
            {...ASKS}
            checked={asks.value === true}
            onChange={({ target }) => asks.onChange(target.checked || undefined)}
          />
        </div>
        <div {...wide}>
          <Checkbox
            {...PLANS}
            checked={plans.value === true}
            onChange={({ target }) => plans.onChange(target.checked || undefined)}
          />
        </div>
      </FieldGroup>
    </>
  );
}

export function ModelOptions({ part }: { part: Part }) {
  const params = partOf(part, "model_params");
  return (
    <Fold title="Model options" note="Fallbacks, sampling and structured output." part={part} keys={MODEL_KEYS}>
      <NamesField
        label="Fallback models"
        placeholder="None"
        hint="Tried in order when the model fails."
        className="col-span-full"
        suggestions={useModels()}
        {...fieldOf(part, "fallback_models")}
      />
      <NumberField
        label="Context size in tokens"
        placeholder="By provider"
        hint="Near it, older turns are summarised."
        {...fieldOf(part, "context_tokens")}
      />
      {Object.entries(NUMBERS).map(([key, label]) => (
        <NumberField key={key} label={label} {...fieldOf(params, key)} />
      ))}
      <JsonField label="Stop sequences" placeholder={'["\\nEND"]'} {...fieldOf(params, "stop_sequences")} />
      <JsonField label="Provider options" hint="By provider." {...fieldOf(params, "provider_options")} />
      <JsonField
        label="Output schema"
        hint="A JSON Schema that its answer must fit."
        className="col-span-full"
        {...fieldOf(part, "output_schema")}
      />
      <UnknownKeys part={params} known={[...Object.keys(NUMBERS), "stop_sequences", "provider_options"]} />
    </Fold>
  );
}
