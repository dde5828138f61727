import { BudgetFields } from "../editor/budget-fields.tsx";
import { type Choice, ChoiceField, NumberField, TextField } from "../editor/fields.tsx";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { useRunners } from "../editor/queries.ts";
import { FieldGroup, Fold } from "../editor/section.tsx";
import { AgentPolicy } from "./agent-policy.tsx";
import { BuiltInFields, ModelOptions } from "./built-in-fields.tsx";
import { AGENT_KEYS, runnerOf } from "./config.ts";
import { RunnerFields } from "./runner-fields.tsx";

export function AgentFields(part: Part) {
  const runners = useRunners().data?.runners;
  const id = runnerOf(part.object);
  const choices = runners?.map(({ id, label, name, plugin }): Choice => [id, `${label ?? name} (${plugin})`]) ?? [];
  const runner = fieldOf(part, "runner");
  const dropsSettings = !id && part.object.runner_config !== undefined;
  return (
    <>
      <FieldGroup title="About">
        <TextField
          label="Description"
          hint="What it is for. Other agents see this, and its own model does not."
          className="col-span-full"
          {...fieldOf(part, "description")}
        />
        {(id || choices.length > 0) && (
          <ChoiceField
            label="Runs on"
            placeholder="The built-in loop"
            hint={dropsSettings ? "Saving it so drops the runners' settings." : "Plugins bring loops of their own."}
            className="col-span-full"
            choices={choices}
            value={id || undefined}
            error={runner.error}
            onChange={(chosen) => runner.onChange(chosen && { id: chosen })}
          />
        )}
      </FieldGroup>
      {id ? <RunnerFields key={id} {...{ id, runners, part }} /> : <BuiltInFields part={part} />}
      <div className="space-y-2">
        {!id && <ModelOptions part={part} />}
        <Fold
          title="Limits"
          note="For each run. At a budget it pauses and asks."
          part={part}
          keys={["max_steps", "budget"]}
        >
          <NumberField label="Most model calls" placeholder="The server's limit" {...fieldOf(part, "max_steps")} />
          <BudgetFields part={partOf(part, "budget")} />
        </Fold>
        <Fold title="Policy" note="It can tighten the workspace's, and never loosen it." part={part} keys={["policy"]}>
          <AgentPolicy {...partOf(part, "policy")} />
        </Fold>
      </div>
      <UnknownKeys part={part} known={AGENT_KEYS} />
    </>
  );
}
