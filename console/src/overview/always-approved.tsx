import { Link } from "@tanstack/react-router";
import type { Overview } from "../../../src/features/overview/contract.ts";
import { ruleName } from "../policy/rule-name.ts";
import { formatNumber, formatTime } from "../ui/format.ts";
import { type Column, Table } from "../ui/table.tsx";
import { spellHidden } from "../ui/text.tsx";

const COLUMNS: Column<Overview["always_approved"][number]>[] = [
  { header: "Rule", className: "wrap-anywhere", cell: ({ rule_id }) => spellHidden(ruleName(rule_id)) },
  { header: "Tool", className: "wrap-anywhere", cell: ({ tool }) => spellHidden(tool) },
  { header: "Approved", align: "right", cell: ({ approved }) => formatNumber(approved) },
];

export function AlwaysApproved({
  overview: { since, always_approved, always_approved_since },
}: {
  overview: Overview;
}) {
  return (
    <div className="space-y-2">
      <h2 className="font-medium">Rules that are always approved</h2>
      <p className="text-xs text-muted">
        {always_approved.length === 0 ? "None" : "Each"} was approved 10 times or more with no rejection, edit or answer
        {always_approved_since !== since && `, since ${formatTime(always_approved_since)}`}.{" "}
        <Link to="/policy" className="underline">
          See the policy's suggestions
        </Link>
      </p>
      {always_approved.length > 0 && (
        <Table
          label="Rules that are always approved"
          columns={COLUMNS}
          rows={always_approved}
          rowKey={({ rule_id, tool }) => `${rule_id} ${tool}`}
        />
      )}
    </div>
  );
}
