import { NumberField } from "./fields.tsx";
import { fieldOf, type Part } from "./part.ts";

export const MEASURES = { cost_usd: "Cost in dollars", tokens: "Tokens", write_calls: "Write calls" };

export function BudgetFields({ part }: { part: Part }) {
  return Object.entries(MEASURES).map(([key, label]) => (
    <NumberField key={key} label={label} placeholder="No limit" {...fieldOf(part, key)} />
  ));
}
