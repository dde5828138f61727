import { Link } from "@tanstack/react-router";
import type { ToolFigures } from "../../../src/features/overview/contract.ts";
import { cx } from "../ui/cx.ts";
import { formatNumber } from "../ui/format.ts";
import { Empty } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { spellHidden } from "../ui/text.tsx";
import { Legend, type Series, stack } from "./chart.tsx";

const OUTCOMES: Series<ToolFigures>[] = [
  { name: "Approved", colour: "text-primary", value: ({ approved }) => approved },
  { name: "Edited", colour: "text-primary/45", value: ({ edited }) => edited },
  { name: "Rejected", colour: "text-bad", value: ({ rejected }) => rejected },
  { name: "Answered", colour: "text-warn", value: ({ answered }) => answered },
  { name: "Expired", colour: "text-line-strong", value: ({ expired }) => expired },
];

const settledOf = (tool: ToolFigures) => stack(OUTCOMES, tool).at(-1)?.end ?? 0;
export const settledIn = (tools: ToolFigures[]) => tools.reduce((sum, tool) => sum + settledOf(tool), 0);

/** Of the approvals that are settled, those that let the call go ahead. It says 100% only if all did. */
export function approvalRate(tools: ToolFigures[]): string {
  const settled = settledIn(tools);
  const allowed = tools.reduce((sum, { approved, edited }) => sum + approved + edited, 0);
  return settled === 0 ? "–" : `${Math.min(Math.round((100 * allowed) / settled), allowed < settled ? 99 : 100)}%`;
}

const COLUMNS: Column<ToolFigures>[] = [
  {
    header: "Tool",
    className: "min-w-32 wrap-anywhere",
    cell: ({ tool }) => (
      <Link to="/actions" search={{ tool }} className="font-medium after:absolute after:inset-0">
        {spellHidden(tool)}
      </Link>
    ),
  },
  {
    header: "Approval rate",
    className: "w-2/5",
    cell: (tool) => (
      <div className="flex items-center gap-2 tabular-nums">
        <span className="w-10 shrink-0">{approvalRate([tool])}</span>
        <svg
          aria-hidden="true"
          viewBox={`0 0 ${settledOf(tool) || 1} 1`}
          preserveAspectRatio="none"
          className="h-2 w-full min-w-0 rounded-full bg-sunken"
        >
          {stack(OUTCOMES, tool).map(({ name, colour, start, size }) => (
            <rect key={name} x={start} width={size} height={1} className={cx("fill-current", colour)} />
          ))}
        </svg>
      </div>
    ),
  },
  ...OUTCOMES.map(
    ({ name, value }): Column<ToolFigures> => ({
      header: name,
      align: "right",
      wideOnly: true,
      cell: (tool) => formatNumber(value(tool) ?? 0),
    }),
  ),
  { header: "Asked", align: "right", cell: (tool) => formatNumber(settledOf(tool) + tool.pending) },
];

export function ToolRates({ tools }: { tools: ToolFigures[] }) {
  const rows = tools.toSorted((one, other) => settledOf(other) - settledOf(one));
  return (
    <div className="space-y-2">
      <div className="flex flex-wrap items-baseline justify-between gap-x-4 gap-y-1">
        <h2 className="font-medium">Approval rate per tool</h2>
        {rows.length > 0 && <Legend series={OUTCOMES} />}
      </div>
      {rows.length === 0 ? (
        <Empty title="No approval was asked for in this period" />
      ) : (
        <Table label="Approval rate per tool" columns={COLUMNS} rows={rows} rowKey={({ tool }) => tool} />
      )}
    </div>
  );
}
