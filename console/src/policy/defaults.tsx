import type { ReactNode } from "react";
import type { JsonObject } from "../app/api.ts";
import { type Choice, ChoiceField, DurationField, type FieldProps, LinesField } from "../editor/fields.tsx";
import { below, wordsOf } from "../editor/problems.ts";
import { GRID } from "../editor/section.tsx";
import { withValue } from "../editor/values.ts";
import type { Problems } from "../ui/problems.ts";

export const APPROVERS_HINT = "One on each line: an email, group:NAME, role:NAME or requester.";

const WRITE_POLICIES: Choice[] = [
  ["read_only", "Deny it"],
  ["confirm_all_writes", "Ask"],
  ["confirm_risky", "Ask if its risk is R2 or R3"],
  ["allow_all", "Allow it"],
];
const ON_EXPIRY: Choice[] = [
  ["cancel", "Always cancel the run"],
  ["reject", "Reject the call, and go on"],
];

interface Props {
  settings: JsonObject;
  file: JsonObject;
  problems: Problems;
  /** For an agent's policy, in which a setting that is left out has no default. */
  onlyTightens?: boolean;
  onChange?(settings: JsonObject): void;
}

export function Defaults({ settings, file, problems, onlyTightens, onChange }: Props) {
  function field(key: string, hint: string, draw: (props: Omit<FieldProps, "label">) => ReactNode) {
    const isFixed = file[key] !== undefined;
    return (
      <fieldset disabled={isFixed || !onChange} className="min-w-0">
        {draw({
          value: file[key] ?? settings[key],
          hint: isFixed ? "Set in the config file." : hint,
          error: wordsOf(below(problems, key)),
          onChange: (value) => onChange?.(withValue(settings, [key], value)),
          ...(onlyTightens && { placeholder: "As in the workspace", hint: hint === APPROVERS_HINT && hint }),
        })}
      </fieldset>
    );
  }
  return (
    <div className={onlyTightens ? GRID : `card p-4 ${GRID}`}>
      {field("write_policy", "Such a read is allowed, unless the model composed a URL in it.", (props) => (
        <ChoiceField
          label="A write that no rule matches"
          placeholder="Ask (default)"
          choices={WRITE_POLICIES}
          {...props}
        />
      ))}
      {field("default_approvers", APPROVERS_HINT, (props) => (
        <LinesField label="Default approvers" placeholder="Any approver, admin or owner" {...props} />
      ))}
      {field("approval_timeout_seconds", "Without this, 3 days.", (props) => (
        <DurationField label="An approval expires after" unit="days" {...props} />
      ))}
      {field("on_expiry", "By default an agent or a run may choose to go on.", (props) => (
        <ChoiceField label="When one expires" placeholder="Cancel the run (default)" choices={ON_EXPIRY} {...props} />
      ))}
      {field("max_grant_seconds", "Without this, a grant ends with its run.", (props) => (
        <DurationField label="A grant to an actor lasts at most" unit="hours" {...props} />
      ))}
    </div>
  );
}
