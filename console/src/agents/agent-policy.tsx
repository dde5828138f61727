import { Plus } from "lucide-react";
import { useState } from "react";
import type { Json } from "../app/api.ts";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part } from "../editor/part.ts";
import { below } from "../editor/problems.ts";
import { useToolNames } from "../editor/queries.ts";
import { listIn, objectIn, unlessEmpty } from "../editor/values.ts";
import { Defaults } from "../policy/defaults.tsx";
import { SETTING_KEYS } from "../policy/draft.ts";
import { RuleRow } from "../policy/rule-row.tsx";
import { Button } from "../ui/button.tsx";
import { LIST } from "../ui/list.tsx";

export function AgentPolicy(part: Part) {
  const { object, problems, onChange } = part;
  const tools = useToolNames();
  const rules = listIn(object.rules);
  const [added, setAdded] = useState<number>();
  // Rows are told apart by their places, so a removal makes them anew.
  const [removals, setRemovals] = useState(0);
  const change = (next: Json[]) => fieldOf(part, "rules").onChange(unlessEmpty(next));
  function add(): void {
    setAdded(rules.length);
    change([...rules, { then: "ask" }]);
  }
  function remove(index: number): void {
    setAdded(undefined);
    setRemovals(removals + 1);
    change(rules.toSpliced(index, 1));
  }
  return (
    <div className="col-span-full space-y-3">
      <Defaults settings={object} file={{}} onlyTightens {...{ problems, onChange }} />
      {rules.length > 0 && (
        <ul key={removals} className={LIST}>
          {[...rules.entries()].map(([index, rule]) => (
            <RuleRow
              key={index}
              rule={objectIn(rule)}
              editing={{
                problems: below(problems, `rules[${index}]`),
                tools,
                isNew: index === added,
                onChange: (changed) => change(rules.with(index, changed)),
                onRemove: () => remove(index),
              }}
            />
          ))}
        </ul>
      )}
      <Button icon={Plus} onClick={add}>
        Add a rule
      </Button>
      <UnknownKeys part={part} known={["rules", ...SETTING_KEYS]} />
    </div>
  );
}
