import { ArrowUp, Plus, X } from "lucide-react";
import type { Json, JsonObject } from "../app/api.ts";
import type { FieldProps } from "../editor/fields.tsx";
import { listIn, objectIn, textIn, unlessEmpty } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Select, Textarea } from "../ui/field.tsx";
import { humanize } from "../ui/format.ts";

const ROLES = ["system", "user", "assistant"];

/** A list of `{role, content}`. */
export function PromptField({ label, hint, error, value, onChange }: FieldProps) {
  const messages = listIn(value).map(objectIn);
  const change = (next: Json[]) => onChange(unlessEmpty(next));
  function row(message: JsonObject, index: number) {
    const which = `message ${index + 1}`;
    const edit = (changed: JsonObject) => change(messages.with(index, { ...message, ...changed }));
    const others = messages.toSpliced(index, 1);
    return (
      <div key={index} className="space-y-1.5 rounded-lg bg-sunken/60 p-2">
        <div className="flex items-center gap-1">
          <div className="mr-auto w-32">
            <Select
              aria-label={`Role of ${which}`}
              value={textIn(message.role)}
              onChange={({ target }) => edit({ role: target.value })}
            >
              {ROLES.map((role) => (
                <option key={role} value={role}>
                  {humanize(role)}
                </option>
              ))}
            </Select>
          </div>
          {index > 0 && (
            <Button
              variant="ghost"
              size="small"
              icon={ArrowUp}
              aria-label={`Move ${which} up`}
              onClick={() => change(others.toSpliced(index - 1, 0, message))}
            />
          )}
          <Button variant="ghost" size="small" icon={X} aria-label={`Remove ${which}`} onClick={() => change(others)} />
        </div>
        <Textarea
          aria-label={`Text of ${which}`}
          value={textIn(message.content)}
          onChange={({ target }) => edit({ content: target.value })}
        />
      </div>
    );
  }
  const role = messages.length > 0 ? "user" : "system";
  return (
    <fieldset className="col-span-full min-w-0 space-y-1.5">
      <legend className="font-medium wrap-anywhere">{label}</legend>
      {messages.map(row)}
      {error && (
        <p role="alert" className="text-xs text-bad wrap-anywhere">
          {error}
        </p>
      )}
      {hint && <p className="text-xs text-muted wrap-anywhere">{hint}</p>}
      <Button size="small" icon={Plus} onClick={() => change([...messages, { role, content: "" }])}>
        Add a message
      </Button>
    </fieldset>
  );
}
