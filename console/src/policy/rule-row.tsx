import { ChevronDown, Trash2 } from "lucide-react";
import { useState } from "react";
import { wordPeriod } from "../../../src/core/model/grounds.ts";
import type { JsonObject } from "../app/api.ts";
import {
  type Choice,
  ChoiceField,
  DurationField,
  LinesField,
  NumberField,
  TextField,
  YES_OR_NO,
} from "../editor/fields.tsx";
import { OtherKeys } from "../editor/other-keys.tsx";
import { fieldOf, partOf } from "../editor/part.ts";
import { besides, wordsOf } from "../editor/problems.ts";
import { GRID } from "../editor/section.tsx";
import { listIn, objectIn, textIn, without } from "../editor/values.ts";
import { Badge, type Tone } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { formatNumber, humanize, plural } from "../ui/format.ts";
import type { Problems } from "../ui/problems.ts";
import { Text } from "../ui/text.tsx";
import { Value } from "../ui/value.tsx";
import { APPROVERS_HINT } from "./defaults.tsx";
import { RULE_KEYS } from "./draft.ts";

const TONES: Record<string, Tone> = { allow: "good", ask: "warn", deny: "bad" };
const VERDICTS: Choice[] = [
  ["allow", "Allow it"],
  ["ask", "Ask people"],
  ["deny", "Deny it"],
];
const CONDITION_HINT =
  "Such as args.amount > 100. It can read args, context, actor, agent, origin, risk_level and repeat, and call seen, source, pathWithin and commands.";

interface Editing {
  /** With paths that start at the rule. */
  problems: Problems;
  tools: string[];
  isNew: boolean;
  onChange(rule: JsonObject): void;
  onRemove(): void;
}

/** A rule in one line, which opens to its form, or to its other keys if it cannot be edited. */
export function RuleRow({ rule, editing }: { rule: JsonObject; editing?: Editing }) {
  const [isOpen, setOpen] = useState(editing?.isNew ?? false);
  const rest = without(rule, ["then", "tool", "when"]);
  const approvers = rule.then === "ask" ? listIn(rule.approvers).join(", ") : "";
  const later = rule.then === "ask" ? listIn(objectIn(rule.escalate).approvers).join(", ") : "";
  const notes = [
    rule.limit && limitNote(objectIn(rule.limit), rule.then === "allow"),
    rule.reason,
    approvers && `Asks ${rule.quorum ? `${rule.quorum} of ` : ""}${approvers}`,
    later && `Escalates to ${later}`,
  ].filter(Boolean);
  return (
    <li>
      <details
        className="group"
        open={isOpen || !!editing?.problems.length}
        onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
        onInvalid={() => setOpen(true)}
      >
        <summary className="flex list-none items-start gap-3 px-4 py-2.5 -outline-offset-2 hover:bg-sunken/50">
          <span className="w-12 shrink-0">
            <Badge tone={TONES[textIn(rule.then)]}>{humanize(textIn(rule.then))}</Badge>
          </span>
          <span className="min-w-0 flex-1">
            <span className="font-medium">
              <Text>{textIn(rule.tool) || "Every tool"}</Text>
            </span>
            {rule.when && (
              <>
                <span className="text-muted"> when </span>
                <code className="text-[0.8125rem]">
                  <Text>{textIn(rule.when)}</Text>
                </code>
              </>
            )}
            {notes.length > 0 && (
              <span className="block text-xs text-muted">
                <Text>{notes.join(" · ")}</Text>
              </span>
            )}
          </span>
          <ChevronDown className="mt-0.5 size-4 shrink-0 text-muted group-open:rotate-180" />
        </summary>
        <div className="px-4 pt-1 pb-4">
          {editing ? (
            <RuleForm rule={rule} {...editing} />
          ) : Object.keys(rest).length > 0 ? (
            <Value value={rest} />
          ) : (
            <p className="text-muted">It says nothing more.</p>
          )}
        </div>
      </details>
    </li>
  );
}

function limitNote({ sum, per, seconds, max }: JsonObject, allows: boolean): string {
  if (typeof seconds !== "number" || typeof max !== "number") return "";
  const amount = sum === undefined ? plural(max, "call") : `${formatNumber(max)} of ${sum}`;
  return `${allows ? "Up to" : "Past"} ${amount}${per ? ` for each ${per}` : ""} in any ${wordPeriod(seconds)}`;
}

function RuleForm({ rule, problems, tools, onChange, onRemove }: Editing & { rule: JsonObject }) {
  const part = { object: rule, problems, onChange };
  const escalation = partOf(part, "escalate");
  const limit = partOf(part, "limit");
  const at = (key: string) => fieldOf(part, key);
  return (
    <div className={GRID}>
      <TextField
        label="Tool"
        placeholder="Every tool"
        hint="* stands for any characters."
        suggestions={tools}
        {...at("tool")}
      />
      <ChoiceField label="Verdict" choices={VERDICTS} {...at("then")} />
      <TextField
        label="Condition"
        placeholder="Always"
        hint={CONDITION_HINT}
        isCode
        className="col-span-full"
        {...at("when")}
      />
      <NumberField
        label="Limit"
        placeholder="None"
        hint={rule.then === "allow" ? "It allows only while the total fits." : "It applies only past this total."}
        {...fieldOf(limit, "max")}
      />
      {rule.limit !== undefined && (
        <>
          <DurationField label="In any" unit="hours" {...fieldOf(limit, "seconds")} />
          <TextField
            label="Each call adds"
            placeholder="1"
            hint="Such as args.amount."
            isCode
            {...fieldOf(limit, "sum")}
          />
          <TextField
            label="A total for each"
            placeholder="The whole workspace"
            hint="Such as args.customer."
            isCode
            {...fieldOf(limit, "per")}
          />
        </>
      )}
      <TextField label="Reason" hint="Why it asks or denies." {...at("reason")} />
      <TextField label="Name" hint="Each call that it decides records this." {...at("id")} />
      {rule.then === "ask" && (
        <>
          <LinesField
            label="Approvers"
            placeholder="The default approvers"
            hint={APPROVERS_HINT}
            {...at("approvers")}
          />
          <NumberField label="How many must approve" placeholder="1" {...at("quorum")} />
          <ChoiceField
            label="The requester may approve"
            placeholder="Yes (default)"
            choices={YES_OR_NO}
            {...at("allow_self")}
          />
          <DurationField label="Expires after" placeholder="The default" unit="hours" {...at("timeout_seconds")} />
          <DurationField
            label="A grant lasts at most"
            placeholder="The default"
            unit="hours"
            {...at("max_grant_seconds")}
          />
          <TextField
            label="Channel"
            hint="The one that is told, by its name in the config file."
            suggestions={[]}
            {...at("channel")}
          />
          <DurationField
            label="Escalate after"
            placeholder="Never"
            hint="If nobody has decided by then."
            unit="hours"
            {...fieldOf(escalation, "after_seconds")}
          />
          <LinesField
            label="Escalate to"
            hint="From then on these may decide too. One on each line."
            {...fieldOf(escalation, "approvers")}
          />
        </>
      )}
      <OtherKeys object={rule} known={RULE_KEYS} error={wordsOf(besides(problems, RULE_KEYS))} onChange={onChange} />
      <div className="col-span-full">
        <Button variant="danger" size="small" icon={Trash2} onClick={onRemove}>
          Remove this rule
        </Button>
      </div>
    </div>
  );
}
