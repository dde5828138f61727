import type { JsonObject } from "../app/api.ts";
import { Comparison } from "../editor/comparison.tsx";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { Field, Select } from "../ui/field.tsx";
import { ErrorState, Loading } from "../ui/states.tsx";
import { Backtest, type Report } from "./backtest.tsx";

/** In days. 0 is all time. */
const PERIODS = new Map([
  [7, "The last 7 days"],
  [30, "The last 30 days"],
  [90, "The last 90 days"],
  [0, "All time"],
]);

interface Props {
  before: JsonObject;
  after: JsonObject;
  days: number;
  report: Report | undefined;
  error: unknown;
  isSaving: boolean;
  onDays(days: number): void;
  onSave(): void;
  onClose(): void;
}

export function ReviewDialog({ before, after, days, report, error, isSaving, onDays, onSave, onClose }: Props) {
  return (
    <Dialog title="Review before saving" onClose={onClose} wide>
      <div className="space-y-3">
        <Field label="Replay the calls of" className="max-w-56">
          <Select value={days} onChange={({ target }) => onDays(Number(target.value))}>
            {[...PERIODS].map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
          </Select>
        </Field>
        {report ? <Backtest report={report} /> : !error && <Loading />}
        <h3 className="font-medium">What changes</h3>
        <Comparison label="What changes" before={before} after={after} />
        <ErrorState error={error} />
        <Actions>
          <Button onClick={onClose}>Keep editing</Button>
          <Button variant="primary" disabled={!report} busy={isSaving} onClick={onSave}>
            Save the policy
          </Button>
        </Actions>
      </div>
    </Dialog>
  );
}
